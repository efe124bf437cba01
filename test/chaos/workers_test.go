//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	membersPerGroup = 2
	// workInterval is the rest between two commits or transactions of one worker.
	workInterval = 100 * time.Millisecond
	// An unruly worker ends its life after one in this many of them.
	lifeSpan = 100
)

type group struct {
	name string
	// serverSide is the consumer protocol, and loop says that its members commit in transactions, with results.
	serverSide, loop bool
}

var groups = []group{
	{"classic", false, false}, {"consumer", true, false}, {"classic-loop", false, true}, {"consumer-loop", true, true},
}

func groupNames() []string {
	names := []string{streamsGroup}
	for _, g := range groups {
		names = append(names, g.name)
	}
	return names
}

// worker is an application that is started again whenever it ends: a member, a transactional producer, or both.
type worker struct {
	*load
	name string
	next history.Value
	// explicit keeps it to the old protocol of transactions, with AddPartitionsToTxn.
	explicit bool
	commits  atomic.Int64
	// hungUp is when its client last closed a connection, in Unix nanoseconds.
	hungUp atomic.Int64
}

func (l *load) startWorkers(ctx context.Context) {
	start := func(name string, explicit bool, live func(context.Context, *worker) error) {
		w := &worker{load: l, name: name, explicit: explicit}
		w.next.Producer = int32(producers + len(l.workers))
		l.workers = append(l.workers, w)
		l.working.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(workInterval) {
				if err := live(ctx, w); err != nil && ctx.Err() == nil {
					w.stumble(err)
				}
			}
		})
	}
	start("the explicit producer", true, transact)
	start("the implicit producer", false, transact)
	for _, g := range groups {
		for i := range membersPerGroup {
			start(fmt.Sprint(g.name, "-", i), g.loop && !g.serverSide, g.live)
		}
	}
	for i := range membersPerGroup {
		start(fmt.Sprint(streamsGroup, "-", i), false, stream)
	}
}

var errRepeated = errors.New("a request may have been repeated, and its first copy may be late")

func (w *worker) stumble(err error) {
	if w.history.Remark("%s fails: %v", w.name, err); w.strict.Load() {
		w.fail(fmt.Errorf("%s: %w", w.name, err))
	}
}

func (w *worker) misbehaves() bool { return w.unruly.Load() && rand.IntN(lifeSpan) == 0 }

// OnBrokerDisconnect is a hook of franz-go.
func (w *worker) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) {
	w.hungUp.Store(time.Now().UnixNano())
}

// checkRepeats ends a life in which a request may have been sent twice, since the kernel goes on sending the first copy
// after a cut. No broker can tell a late commit from a new one, unless the member or the producer has a new epoch.
func (w *worker) checkRepeats(began time.Time) error {
	if w.unruly.Load() && (time.Since(began) >= answerTimeout || w.hungUp.Load() > began.UnixNano()) {
		return errRepeated
	}
	return nil
}

// checkTransaction is checkRepeats for the old protocol. The new one has an epoch for each transaction.
func (w *worker) checkTransaction(began time.Time) error {
	if w.explicit {
		return w.checkRepeats(began)
	}
	return nil
}

func (w *worker) options(own ...kgo.Opt) []kgo.Opt {
	return w.cluster.options(append(own, kgo.WithHooks(w))...)
}

func (w *worker) transactionOptions() []kgo.Opt {
	options := []kgo.Opt{kgo.TransactionalID(w.name), kgo.TransactionTimeout(timeout)}
	if w.explicit {
		options = append(options, kgo.MaxVersions(kversion.V3_9_0()))
	}
	return options
}

// write sends one value to each of some partitions, and waits for all.
func (w *worker) write(client *kgo.Client, t history.Transaction, targets ...history.Partition) (err error) {
	results := make(chan error, len(targets))
	for _, p := range targets {
		value, record := w.newRecord(p, w.next)
		w.next.Number++
		t.Send(p, value)
		client.Produce(w.t.Context(), record, func(record *kgo.Record, err error) {
			if err == nil {
				w.history.Acknowledged(p, record.Offset, value)
			}
			results <- err
		})
	}
	for range targets {
		err = errors.Join(err, <-results)
	}
	return err
}

func anyOf(topic string) history.Partition {
	return history.Partition{Topic: topic, Index: rand.Int32N(partitions)}
}

// transact is one life of a transactional producer.
func transact(ctx context.Context, w *worker) error {
	client, err := kgo.NewClient(w.options(w.transactionOptions()...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ; ctx.Err() == nil; time.Sleep(workInterval) {
		began, t := time.Now(), w.history.Begin(w.name)
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		if err := w.write(client, t, anyOf(ledger), anyOf(ledger), anyOf(compacted)); err != nil {
			return err
		}
		if w.misbehaves() {
			if rand.IntN(3) > 0 {
				return w.beFenced(ctx, client, t)
			}
			w.history.Remark("%s stalls", w.name)
			time.Sleep(timeout - time.Second + rand.N(2*time.Second))
		}
		if err := errors.Join(w.end(ctx, client, t, rand.IntN(4) > 0), w.checkTransaction(began)); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) end(ctx context.Context, client *kgo.Client, t history.Transaction, commit bool) error {
	if !commit {
		t.Aborted()
		return client.EndTransaction(ctx, kgo.TryAbort)
	}
	t.Committing()
	err := client.EndTransaction(ctx, kgo.TryCommit)
	if err == nil {
		t.Committed()
		w.commits.Add(1)
	}
	return err
}

// beFenced starts a successor, and then tries to commit as the zombie.
func (w *worker) beFenced(ctx context.Context, zombie *kgo.Client, t history.Transaction) error {
	successor, err := kgo.NewClient(w.options(w.transactionOptions()...)...)
	if err != nil {
		return err
	}
	defer successor.Close()
	if _, _, err := successor.ProducerID(ctx); err != nil {
		return err
	}
	t.Aborted()
	return w.end(ctx, zombie, t, true)
}
