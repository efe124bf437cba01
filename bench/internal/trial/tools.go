package trial

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/bench/internal/child"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/batch"
)

const toolTimeout = 10 * time.Minute

// runTools runs our tool and Kafka's with the same arguments. Warming takes only ours, which is quicker.
func (r round) runTools(ctx context.Context, topic string) error {
	ours := report.OurToolOnKlamm
	if r.side.subject == report.Rival {
		ours = report.OurToolOnRival
	}
	err := r.runTool(ctx, ours, []string{filepath.Join(r.Tools, r.Tool)}, topic)
	if err != nil || r.KafkaTools == nil || r.outcome == nil {
		return err
	}
	class := map[string]string{
		workload.ProducerPerf: "ProducerPerformance", workload.ConsumerPerf: "ConsumerPerformance",
		workload.E2ELatency: "EndToEndLatency",
	}[r.Tool]
	return r.runTool(ctx, r.side.subject, r.KafkaTools.Tool("org.apache.kafka.tools."+class), topic)
}

func (r round) runTool(ctx context.Context, subject report.Subject, program []string, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	brokerCPU := func() time.Duration { return 0 }
	if r.side.cluster != nil {
		brokerCPU = r.side.cluster.CPU
	}
	return r.timed(ctx, int64(r.ToolRecords)*int64(r.RecordBytes*r.Replicas), func() error {
		before := brokerCPU()
		output, err := child.Output(ctx, slices.Concat(program, r.toolArguments(topic))...)
		used := brokerCPU() - before
		if err != nil {
			return err
		}
		sample, err := readTool(r.Tool, output, r.ToolRecords)
		if err != nil {
			return err
		}
		sample[report.CPUPerRecord] = micros(used) / float64(r.ToolRecords)
		r.add(subject, r.withMemory(sample))
		return nil
	})
}

func (r round) toolArguments(topic string) []string {
	line := []string{"--bootstrap-server", strings.Join(r.side.target(r.Case).Bootstrap, ","), "--topic", topic,
		"--num-records", strconv.Itoa(r.ToolRecords)}
	if r.ClientConfig != "" {
		line = append(line, "--command-config", r.ClientConfig)
	}
	size, acks := strconv.Itoa(r.RecordBytes), map[int]string{1: "1", -1: "all"}[r.Acks]
	switch r.Tool {
	case workload.ConsumerPerf:
		return append(line, "--group", "compare-"+rand.Text(), "--fetch-size", strconv.Itoa(r.FetchBytes))
	case workload.E2ELatency:
		return append(line, "--record-size", size, "--producer-acks", acks)
	}
	codec := "none"
	if r.Codec != batch.None {
		codec = r.Codec.String()
	}
	// The buffer is that of LinkedIn's benchmark.
	return append(line, "--record-size", size, "--throughput", "-1", "--command-property", "buffer.memory=67108864",
		"acks="+acks, fmt.Sprint("batch.size=", r.BatchBytes), fmt.Sprint("enable.idempotence=", r.Idempotent),
		"compression.type="+codec, fmt.Sprint("max.in.flight.requests.per.connection=", r.InFlight))
}

// readTool reads the last result in a tool's output. Java may print a decimal comma.
func readTool(tool, output string, records int) (report.Sample, error) {
	const count, millis = "count", 1000
	format := map[string]struct {
		line    string
		figures []report.Figure
	}{
		workload.ProducerPerf: {
			`# records sent, # records/sec \(# MB/sec\), # ms avg .* # ms 50th, .* # ms 99th, # ms 99\.9th`,
			[]report.Figure{count, report.Records, report.Mebibytes, report.Mean, report.P50, report.P99, report.P999},
		},
		// The last two columns leave out the time of joining the group.
		workload.ConsumerPerf: {`#, \S+, \S+, \S+, #, #$`, []report.Figure{count, report.Mebibytes, report.Records}},
		workload.E2ELatency: {
			`Avg latency: # ms\s+Percentiles: 50th = #, 99th = #, 99\.9th = #`,
			[]report.Figure{report.Mean, report.P50, report.P99, report.P999},
		},
	}[tool]
	matches := regexp.MustCompile("(?m)"+strings.ReplaceAll(format.line, "#", `(\d+(?:[.,]\d+)?)`)).
		FindAllStringSubmatch(output, -1)
	if matches == nil {
		return nil, fmt.Errorf("%s printed no result:\n%s", tool, child.Tail(output))
	}
	sample := report.Sample{}
	for i, figure := range format.figures {
		sample[figure], _ = strconv.ParseFloat(strings.Replace(matches[len(matches)-1][i+1], ",", ".", 1), 64)
		if strings.HasSuffix(string(figure), "_us") {
			sample[figure] *= millis
		}
	}
	if moved, told := sample[count]; told && moved < float64(records) {
		return nil, fmt.Errorf("%s moved %.0f of %d records:\n%s", tool, moved, records, child.Tail(output))
	}
	delete(sample, count)
	// Kafka's lines round down to milliseconds, so our tools add one in microseconds.
	ownLine := regexp.MustCompile(`(?m)^Latency in microseconds: .* p50=(\d+) .* p99=(\d+) p99\.9=(\d+)`)
	if exact := ownLine.FindStringSubmatch(output); exact != nil {
		for i, figure := range []report.Figure{report.P50, report.P99, report.P999} {
			sample[figure], _ = strconv.ParseFloat(exact[i+1], 64)
		}
	}
	return sample, nil
}
