package perf

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const defaultTransactionMillis = 3000

type producerFlags struct {
	common
	throughput        float64
	recordSize        int64
	payloadFile       string
	payloadDelimiter  string
	payloadMonotonic  bool
	keyRange          int64
	keyDistribution   string
	seed              int64
	warmup            int64
	intervalMillis    int64
	printMetrics      bool
	transactionalID   string
	transactionMillis int64
}

// ProducerCommand returns producer-perf.
func ProducerCommand() *cobra.Command {
	p := &producerFlags{}
	cmd := &cobra.Command{
		Use:   "producer-perf",
		Short: "Measure how fast a cluster takes records, like kafka-producer-perf-test",
		Example: `  producer-perf --bootstrap-server 127.0.0.1:9092 --topic test --num-records 5000000 \
    --record-size 100 --throughput -1 --command-property acks=1 batch.size=65536`,
		RunE: p.run,
	}
	p.register(cmd)
	f := cmd.Flags()
	f.Float64Var(&p.throughput, "throughput", 0, "the most `RECORDS` a second; -1 for no cap")
	f.Int64Var(&p.recordSize, "record-size", 0, "send random capital letters, this many `BYTES` a record")
	f.StringVar(&p.payloadFile, "payload-file", "", "send pieces of this `FILE`, picked at random")
	f.StringVar(&p.payloadDelimiter, "payload-delimiter", `\n`, "the regular `EXPRESSION` between the file's pieces")
	f.BoolVar(&p.payloadMonotonic, "payload-monotonic", false, "send the numbers 0, 1, 2 and so on")
	f.StringVar(&p.keyDistribution, "key-distribution", "none", "`KIND` of keys: none, range (in turn) or random")
	f.Int64Var(&p.keyRange, "record-key-range", 0, "keys are the numbers below this `COUNT`")
	f.Int64Var(&p.seed, "random-seed", 0, "the `SEED` of random keys and payloads")
	f.Int64Var(&p.warmup, "warmup-records", 0, "also report the steady state that follows this `COUNT` of records")
	f.Int64Var(&p.intervalMillis, "reporting-interval", 5000, "`MILLISECONDS` between progress lines")
	f.BoolVar(&p.printMetrics, "print-metrics", false, "print the client's metrics at the end")
	f.StringVar(&p.transactionalID, "transactional-id", "", "send in transactions, under this `ID`")
	f.Int64Var(&p.transactionMillis, "transaction-duration-ms", defaultTransactionMillis,
		"send in transactions, each committed after these `MILLISECONDS`")
	oldSpelling(cmd, "producer-props", "command-property")
	oldSpelling(cmd, "producer.config", "command-config")
	cmd.MarkFlagsOneRequired("record-size", "payload-file", "payload-monotonic")
	cmd.MarkFlagsMutuallyExclusive("record-size", "payload-file", "payload-monotonic")
	return cmd
}

func (p *producerFlags) check(cmd *cobra.Command) error {
	if !(p.throughput < 0 || p.throughput >= 0.001) && cmd.Flags().Changed("throughput") {
		return fmt.Errorf("--throughput is %v; use 0.001 or more, or -1 for no cap", p.throughput)
	}
	return cmp.Or(
		require(cmd, "topic", "num-records", "throughput"),
		within("num-records", p.records, 1, math.MaxInt64),
		within("warmup-records", p.warmup, 0, p.records-1),
		within("reporting-interval", p.intervalMillis, 1, maxMillis),
		within("transaction-duration-ms", p.transactionMillis, 1, maxMillis),
	)
}

func (p *producerFlags) run(cmd *cobra.Command, args []string) error {
	config, err := p.config(cmd, args, "perf-producer-client")
	if err = cmp.Or(p.check(cmd), err); err != nil {
		return err
	}
	load := &producerLoad{flags: p}
	if load.key, err = keyField(strings.ToLower(p.keyDistribution), p.keyRange, seeded(^p.seed)); err != nil {
		return err
	}
	if load.value, config.LargestRecord, err = p.valueField(p.text(cmd)); err != nil {
		return err
	}
	config.LargestRecord += maxDigits
	config.Role = client.Produces
	if load.transactional = p.settleTransactionalID(cmd, config.Properties); load.transactional {
		config.Role |= client.Transacts
	}
	requests := newTraffic(kmsg.Produce)
	if load.cluster, err = client.Connect(cmd.Context(), config, kgo.WithHooks(requests)); err != nil {
		return err
	}
	defer load.cluster.Close()
	if err := load.prepare(cmd.Context()); err != nil {
		return err
	}

	result, err := load.run(cmd.Context(), p.text(cmd))
	if p.printMetrics {
		result.Metrics = requests.metrics()
	}
	result.ending = endedBy(err)
	text := result.text() + result.Metrics.table("producer-metrics", config.Properties["client.id"])
	return p.finish(cmd, result, text, err)
}

// valueField returns the values to send, and the size of the largest.
func (p *producerFlags) valueField(out io.Writer) (value field, largest int, err error) {
	random := seeded(p.seed)
	if p.payloadMonotonic {
		return indexField, maxDigits, nil
	}
	if p.payloadFile == "" {
		if err := within("record-size", p.recordSize, 1, maxRecordBytes); err != nil {
			return nil, 0, err
		}
		return letterField(random, int(p.recordSize), p.records), int(p.recordSize), nil
	}
	payloads, err := readPayloads(p.payloadFile, p.payloadDelimiter)
	if err != nil {
		return nil, 0, err
	}
	for _, payload := range payloads {
		largest = max(largest, len(payload))
	}
	if largest > maxRecordBytes {
		return nil, 0, errors.New("--payload-file has a payload above the limit of 96 MiB; check --payload-delimiter")
	}
	fmt.Fprintf(out, "Reading payloads from: %s\nNumber of records read: %d\n", p.payloadFile, len(payloads))
	return func(int64, []byte) []byte { return payloads[random.IntN(len(payloads))] }, largest, nil
}

// settleTransactionalID puts the id among the properties, and reports whether there is one.
func (p *producerFlags) settleTransactionalID(cmd *cobra.Command, properties client.Properties) bool {
	if p.transactionalID != "" {
		properties["transactional.id"] = p.transactionalID
	}
	if cmd.Flags().Changed("transaction-duration-ms") {
		properties.Default("transactional.id", "performance-producer-"+rand.Text())
	}
	return properties["transactional.id"] != ""
}
