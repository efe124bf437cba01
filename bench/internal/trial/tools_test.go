package trial

import (
	"maps"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/workload"
)

const (
	progressLine = "12 records sent, 6.0 records/sec (0.01 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n"
	exactLine    = "Latency in microseconds: mean=250.0 p50=210 p95=400 p99=1200 p99.9=3100 p99.99=3100 max=3100\n"
	producerLine = "1000 records sent, 500,5 records/sec (4,77 MB/sec), 2,50 ms avg latency, 9,00 ms max latency, " +
		"2 ms 50th, 3 ms 95th, 4 ms 99th, 8 ms 99.9th."
	consumerLines = "start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, " +
		"rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec\n" +
		"2026-01-02 10:00:00:000, 2026-01-02 10:00:02:000, " +
		"9.5000, 4.7500, 1000, 500.0000, 1000, 1000, 9.5000, 1000.0000"
	latencyLines = "Avg latency: 0.2500 ms\nPercentiles: 50th = 0, 99th = 1, 99.9th = 3"
)

func TestToolsAreRead(t *testing.T) {
	for _, test := range []struct {
		tool, output string
		want         report.Sample
	}{
		{workload.ProducerPerf, progressLine + producerLine, report.Sample{
			report.Records: 500.5, report.Mebibytes: 4.77,
			report.Mean: 2500, report.P50: 2000, report.P99: 4000, report.P999: 8000,
		}},
		{workload.ConsumerPerf, consumerLines, report.Sample{report.Records: 1000, report.Mebibytes: 9.5}},
		{workload.E2ELatency, exactLine + latencyLines, report.Sample{
			report.Mean: 250, report.P50: 210, report.P99: 1200, report.P999: 3100,
		}},
	} {
		if got, err := readTool(test.tool, test.output, 1000); err != nil || !maps.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v", test.tool, got, err)
		}
	}
}

func TestToolThatFellShortHasFailed(t *testing.T) {
	for output, want := range map[string]string{consumerLines: "moved 1000 of 1001", "Exception": "printed no result"} {
		if _, err := readTool(workload.ConsumerPerf, output, 1001); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
