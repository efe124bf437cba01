package perf

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	maxHeaders = 100_000
	// headerOverhead covers the two lengths that frame a header.
	headerOverhead = 10
)

type endToEndFlags struct {
	common
	acks                                    string
	recordSize, keySize                     int64
	headers, headerKeySize, headerValueSize int64
}

// EndToEndCommand returns e2e-latency.
func EndToEndCommand() *cobra.Command {
	e := &endToEndFlags{}
	cmd := &cobra.Command{
		Use:   "e2e-latency",
		Short: "Measure the time from producer to consumer, one record at a time, like kafka-e2e-latency",
		Example: `  e2e-latency --bootstrap-server 127.0.0.1:9092 --topic ping --num-records 10000 \
    --producer-acks all --record-size 100
  e2e-latency 127.0.0.1:9092 ping 10000 all 100 [client.properties]`,
		RunE: e.run,
	}
	e.register(cmd)
	f := cmd.Flags()
	f.StringVar(&e.acks, "producer-acks", "", "`REPLICAS` that must have a record before it is acknowledged: 1 or all")
	f.Int64Var(&e.recordSize, "record-size", 0, "`BYTES` of each value")
	f.Int64Var(&e.keySize, "record-key-size", 0, "`BYTES` of each key; 0 for none")
	f.Int64Var(&e.headers, "num-headers", 0, "`COUNT` of headers on each record")
	f.Int64Var(&e.headerKeySize, "record-header-key-size", 0, "`BYTES` of each header's key")
	f.Int64Var(&e.headerValueSize, "record-header-size", 0, "`BYTES` of each header's value; -1 for null")
	return cmd
}

// takePositional turns the old form of the arguments into flags, and returns the arguments that are left.
func takePositional(cmd *cobra.Command, args []string) ([]string, error) {
	if len(args) == 0 || cmd.Flags().Changed("topic") {
		return args, nil
	}
	names := []string{"bootstrap-server", "topic", "num-records", "producer-acks", "record-size", "command-config"}
	if len(args) < len(names)-1 || len(args) > len(names) {
		return nil, fmt.Errorf("got %d arguments; give flags (see --help), or in this order: %s, the last if needed",
			len(args), strings.Join(names, " "))
	}
	for i, arg := range args {
		if err := cmd.Flags().Set(names[i], arg); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (e *endToEndFlags) check(cmd *cobra.Command) error {
	err := cmp.Or(
		require(cmd, "topic", "num-records", "producer-acks", "record-size"),
		within("num-records", e.records, 1, math.MaxInt64),
		within("record-size", e.recordSize, 0, maxRecordBytes),
		within("record-key-size", e.keySize, 0, maxRecordBytes),
		within("num-headers", e.headers, 0, maxHeaders),
		within("record-header-key-size", e.headerKeySize, 0, maxRecordBytes),
		within("record-header-size", e.headerValueSize, -1, maxRecordBytes),
	)
	switch {
	case err != nil:
		return err
	case e.acks != "1" && e.acks != "all":
		return fmt.Errorf("--producer-acks is %q; use 1 or all", e.acks)
	case e.wholeSize() > maxRecordBytes:
		return fmt.Errorf("a record with its key and headers has %d bytes, above the limit of %d",
			e.wholeSize(), maxRecordBytes)
	}
	return nil
}

func (e *endToEndFlags) wholeSize() int64 {
	return e.recordSize + e.keySize + e.headers*(headerOverhead+e.headerKeySize+e.headerValueSize)
}

// template returns a record with all but its value.
func (e *endToEndFlags) template() kgo.Record {
	random := seeded(1)
	record := kgo.Record{Topic: e.topic}
	if e.keySize > 0 {
		record.Key = randomLetters(random, int(e.keySize))
	}
	for range e.headers {
		header := kgo.RecordHeader{Key: string(randomLetters(random, int(e.headerKeySize)))}
		if e.headerValueSize >= 0 {
			header.Value = randomLetters(random, int(e.headerValueSize))
		}
		record.Headers = append(record.Headers, header)
	}
	return record
}

type endToEndResult struct {
	Records int64       `json:"records"`
	Latency percentiles `json:"latency_us"`
	ending
}

func (e *endToEndFlags) run(cmd *cobra.Command, args []string) error {
	args, err := takePositional(cmd, args)
	if err != nil {
		return err
	}
	config, err := e.config(cmd, args, "e2e-latency")
	if err = cmp.Or(e.check(cmd), err); err != nil {
		return err
	}
	config.Role, config.LargestRecord = client.Produces|client.Consumes, int(e.wholeSize())
	if linger := config.Properties["linger.ms"]; linger != "" && linger != "0" {
		fmt.Fprintln(config.Warnings, `warning: the property "linger.ms" has no effect here`)
	}
	config.Properties["acks"], config.Properties["linger.ms"] = e.acks, "0"
	cluster, err := client.Connect(cmd.Context(), config)
	if err != nil {
		return err
	}
	defer cluster.Close()
	trips := &roundTrips{cluster: cluster, out: e.text(cmd), template: e.template(), latencies: newDistribution()}
	if err := trips.prepare(cmd.Context()); err != nil {
		return err
	}

	err = trips.run(cmd.Context(), e.records, letterField(seeded(0), int(e.recordSize), e.records))
	l := trips.latencies.percentiles()
	text := l.line("Latency") + fmt.Sprintf("Avg latency: %.4f ms\nPercentiles: 50th = %d, 99th = %d, 99.9th = %d\n",
		l.Mean/1000, l.P50/1000, l.P99/1000, l.P999/1000)
	return e.finish(cmd, endToEndResult{trips.latencies.records, l, endedBy(err)}, text, err)
}
