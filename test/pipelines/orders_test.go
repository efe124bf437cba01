package pipelines_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// orderPatience allows for JVMs that take minutes to start on a busy machine.
	orderPatience = 4 * broker.Patience
	// orderBacklog is how many orders may lack their results.
	orderBacklog = 500
)

// An orderFlow feeds numbered orders to a pipeline, and follows its output with read_committed. Each key of an output
// topic must get just the values that are expected of it, in their order.
type orderFlow struct {
	broker.Cluster
	// place gives the pipeline one order, and calls expect for what must come of it.
	place func(order int)
	// describe gives the parts of an output that are compared.
	describe func(*kgo.Record) (key, value string)
	// programs are the pipeline's processes, which must keep running.
	programs []*broker.Process

	t       *testing.T
	client  *kgo.Client
	admin   *kadm.Client
	outputs []string
	pace    *time.Ticker

	placed            int
	expected, pending orderResults
}

type (
	orderResults map[orderKey][]orderResult
	orderKey     struct{ topic, key string }
	orderResult  struct {
		order int
		value string
	}
)

func startOrderFlow(t *testing.T, outputs ...string) *orderFlow {
	c := broker.StartCluster(t, "group.initial.rebalance.delay.ms=0", "default.replication.factor=3",
		"min.insync.replicas=2", "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3",
		"auto.create.topics.enable=false")
	client := broker.Client(t, c.Seeds(), kgo.ConsumeTopics(outputs...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second), kgo.UnknownTopicRetries(-1))
	return &orderFlow{
		Cluster: c, t: t, client: client, admin: kadm.NewClient(client), outputs: outputs,
		describe: func(r *kgo.Record) (string, string) { return string(r.Key), string(r.Value) },
		pace:     time.NewTicker(20 * time.Millisecond), expected: orderResults{}, pending: orderResults{},
	}
}

// start starts one of the pipeline's programs. A test that fails shows its log.
func (f *orderFlow) start(command broker.Command) *broker.Process {
	program := command.Start(f.t)
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("process %d printed:\n%s", program.ID(), program.Stdout())
		}
	})
	f.programs = append(f.programs, program)
	return program
}

func (f *orderFlow) kill(program *broker.Process) {
	program.Kill()
	f.programs = slices.DeleteFunc(f.programs, func(other *broker.Process) bool { return other == program })
}

func (f *orderFlow) expect(topic, key, value string) {
	k, result := orderKey{topic, key}, orderResult{f.placed, value}
	f.expected[k], f.pending[k] = append(f.expected[k], result), append(f.pending[k], result)
}

// strike takes a record off the results that are due.
func (f *orderFlow) strike(due orderResults, record *kgo.Record) {
	f.t.Helper()
	key, value := f.describe(record)
	k := orderKey{record.Topic, key}
	if len(due[k]) == 0 || due[k][0].value != value {
		f.t.Fatalf("%s-%d has %s: %s at offset %d; of that key's results %v, the last %d were due",
			record.Topic, record.Partition, key, value, record.Offset, f.expected[k], len(due[k]))
	}
	if due[k] = due[k][1:]; len(due[k]) == 0 {
		delete(due, k)
	}
}

// done is the first order that still lacks a result.
func (f *orderFlow) done() int {
	first := f.placed
	for _, results := range f.pending {
		first = min(first, results[0].order)
	}
	return first
}

// await checks the output that arrives until something is reached.
func (f *orderFlow) await(what string, reached func() bool) {
	f.t.Helper()
	began := time.Now()
	for range f.pace.C {
		if slices.ContainsFunc(f.programs, (*broker.Process).Exited) {
			f.t.Fatalf("a program of the pipeline ended before %s", what)
		}
		for record := range f.client.PollFetches(nil).RecordsAll() { //nolint:staticcheck // nil asks for what is buffered
			f.strike(f.pending, record)
		}
		if reached() {
			break
		}
		if time.Since(began) > orderPatience {
			f.t.Fatalf("waited %v for %s, with %d of %d orders done", orderPatience, what, f.done(), f.placed)
		}
	}
	f.t.Logf("waited %v for %s", time.Since(began).Round(time.Millisecond), what)
}

// feedUntil is await with orders coming in.
func (f *orderFlow) feedUntil(what string, reached func() bool) {
	f.t.Helper()
	f.await(what, func() bool {
		if f.placed < f.done()+orderBacklog {
			f.place(f.placed)
			f.placed++
		}
		return reached()
	})
}

// awaitProgress returns once all orders so far have their results, and enough later ones to reach every partition.
func (f *orderFlow) awaitProgress(event string) {
	f.t.Helper()
	goal := f.placed + 50
	f.feedUntil("results after "+event, func() bool { return f.done() >= goal })
}

// awaitTransaction returns the coordinator of a transaction that is open now, so that a kill meets unfinished work.
func (f *orderFlow) awaitTransaction(idPattern string) (coordinator int32) {
	f.t.Helper()
	f.feedUntil("an open transaction", func() bool {
		open, err := f.admin.ListTransactionsByTxPattern(broker.Context(f.t), nil, []string{"Ongoing"}, idPattern)
		open.Each(func(transaction kadm.ListedTransaction) { coordinator = transaction.Coordinator })
		return err == nil && len(open) > 0
	})
	return coordinator
}

// killBroker wants the results of old and new orders while the broker is away, and again once it is back.
func (f *orderFlow) killBroker(id int32, role string) {
	f.t.Helper()
	f.Nodes[id].Kill()
	f.t.Logf("killed broker %d, %s, with %d of %d orders done", id, role, f.done(), f.placed)
	f.awaitProgress(fmt.Sprint("the death of broker ", id))
	f.Nodes[id].Start()
	f.AwaitFullReplicas()
	f.awaitProgress(fmt.Sprint("the return of broker ", id))
}

// verify lets the pipeline run dry, and then reads its output again from the start, up to the last marker.
func (f *orderFlow) verify() {
	f.t.Helper()
	f.await("the last results", func() bool { return len(f.pending) == 0 })
	due, count := maps.Clone(f.expected), 0
	for _, topic := range f.outputs {
		for _, record := range broker.ReadCommitted(f.t, f.Seeds(), topic) {
			f.strike(due, record)
			count++
		}
	}
	if len(due) > 0 {
		f.t.Fatalf("a second read lacks %v", due)
	}
	f.t.Logf("%d orders gave %d results", f.placed, count)
}

func (f *orderFlow) createTopics(topics ...string) {
	f.t.Helper()
	created, err := f.admin.CreateTopics(broker.Context(f.t), 3, 3, nil, topics...)
	broker.Must(f.t, errors.Join(err, created.Error()))
}
