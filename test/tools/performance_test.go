package tools_test

import (
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func producerPerformance(r rig) {
	produce := func(topic, flags string) string {
		r.T.Helper()
		r.create(topic, "")
		return r.Ask("producer-perf-test", "--topic "+topic+" "+flags)
	}
	printed := produce("sized", "--num-records 5000 --record-size 100 --throughput -1 --warmup-records 1000 --print-metrics")
	broker.Contains(r.T, printed, "5000 records sent", "4000 steady state records sent")
	r.equal("errors", r.find(printed, `producer-metrics:record-error-total:\S+ +: (\S+)`), "0.000")
	sized := r.stored("sized")
	r.equal("records", len(sized), 5000)
	r.equal("size", len(strings.TrimPrefix(sized[0], "null=")), 100)

	printed = produce("counted", "--num-records 4 --payload-monotonic --throughput 1000 "+
		"--key-distribution range --record-key-range 3 --command-property acks=1 linger.ms=0")
	broker.Contains(r.T, printed, "4 records sent")
	r.equal("records", r.stored("counted"), "[0=0 1=1 2=2 0=3]")

	printed = produce("transacted", "--num-records 50 --throughput 500 --transactional-id perf --transaction-duration-ms 10 "+
		"--payload-delimiter ; --payload-file "+r.file("same;same"))
	broker.Contains(r.T, printed, "50 records sent")
	r.equal("records", strings.Join(r.stored("transacted"), ""), strings.Repeat("null=same", 50))
	r.until("transactions", "list --transactional-id-pattern perf", `perf\s.*CompleteCommit`)
}

func consumerPerformance(r rig) {
	const tool, patient = "consumer-perf-test", " --timeout 60000"
	r.create("measured", "")
	r.fill("measured", 0, 3000)
	for group, flags := range map[string]string{
		"perf-classic":  "--topic measured --fetch-size 1000 --print-metrics",
		"perf-consumer": "--include meas.* --hide-header --command-property group.protocol=consumer",
	} {
		printed := r.Ask(tool, "--num-records 3000 --group "+group+" "+flags+patient)
		r.equal(flags, r.find(printed, `(?m)^\d{4}-(?:[^,]+, ){4}(\d+),`), 3000)
		r.equal("committed by "+group, r.committed(group, "measured"), 3000)
	}
	detailed := r.Ask(tool, "--topic measured --num-records 3000 --group perf-detailed --show-detailed-stats"+patient)
	broker.Contains(r.T, detailed, "time, threadId, data.consumed.in.MB")
	r.equal("committed", r.committed("perf-detailed", "measured"), 3000)
	printed := r.Ask(tool, "--topic measured --num-records 1 --from-latest --timeout 1000")
	r.equal("records from the latest", r.find(printed, `(?m)^\d{4}-(?:[^,]+, ){4}(\d+),`), 0)
}

// endToEndLatency relies on the tool, which fails unless it reads just the record that it has sent.
func endToEndLatency(r rig) {
	const tool = "e2e-latency"
	broker.Contains(r.T, r.Ask(tool, "--topic ping --num-records 20 --producer-acks all --record-size 10 "+
		"--record-key-size 4 --num-headers 2 --record-header-key-size 3 --record-header-size -1"),
		`Topic "ping" does not exist. Will create`, "Avg latency: ", "Percentiles: 50th = ")
	broker.Contains(r.T, r.Run(tool, fmt.Sprint(r.Address, " ping 30 1 10")), "Avg latency: ")
	r.Shows("get-offsets", "--topic ping", "ping:0:50")
}
