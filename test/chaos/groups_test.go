//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/history"
)

// live is one life of a member. An unruly one leaves or vanishes after a while.
func (g group) live(ctx context.Context, w *worker) error {
	alive, vanish := context.WithCancel(w.t.Context())
	defer vanish()
	options := w.options(kgo.WithContext(alive), kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(plain),
		kgo.DisableAutoCommit(), kgo.SessionTimeout(timeout), kgo.RebalanceTimeout(timeout),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, gained map[string][]int32) {
			for _, index := range gained[plain] {
				if claim := g.claim(w, client, history.Partition{Topic: plain, Index: index}); claim.Epoch > 0 {
					w.history.Assigned(claim)
				}
			}
		}))
	if g.serverSide {
		options = append(options, kgo.ServerSideBalancer())
	}
	client, step, err := g.join(w, options)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ; err == nil && ctx.Err() == nil; time.Sleep(workInterval) {
		if w.misbehaves() {
			if w.history.Remark("%s ends", w.name); rand.IntN(2) == 0 {
				vanish()
			}
			return nil
		}
		err = step(ctx)
	}
	return err
}

func (g group) join(w *worker, options []kgo.Opt) (_ *kgo.Client, step func(context.Context) error, _ error) {
	if !g.loop {
		client, err := kgo.NewClient(append(options, kgo.BlockRebalanceOnPoll())...)
		return client, func(ctx context.Context) error { return g.commitPolled(ctx, w, client) }, err
	}
	log := &clientLog{load: w.load}
	session, err := kgo.NewGroupTransactSession(append(slices.Concat(options, w.transactionOptions()), kgo.WithLogger(log))...)
	if err != nil {
		return nil, nil, err
	}
	return session.Client(), func(ctx context.Context) error { return g.process(ctx, w, session, log) }, nil
}

func (g group) claim(w *worker, client *kgo.Client, p history.Partition) history.Claim {
	_, epoch := client.GroupMetadata()
	return history.Claim{Group: g.name, Member: w.name, Epoch: epoch, Partition: p}
}

// commitPolled holds rebalances back until it has committed, so that it commits only what it owns.
func (g group) commitPolled(ctx context.Context, w *worker, client *kgo.Client) error {
	defer client.AllowRebalance()
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil || fetches.Empty() {
		return err
	}
	var commits []history.Commit
	for p, records := range byPartition(fetches) {
		commits = append(commits, w.history.Commit(g.claim(w, client, p), records[len(records)-1].Offset+1))
	}
	began := time.Now()
	if err := client.CommitRecords(ctx, fetches.Records()...); err != nil {
		w.stumble(err)
		return w.checkRepeats(began)
	}
	for _, commit := range commits {
		commit.Acknowledged()
	}
	w.commits.Add(1)
	return w.checkRepeats(began)
}

// process writes a result to the ledger for each record that it polls.
func (g group) process(ctx context.Context, w *worker, session *kgo.GroupTransactSession, log *clientLog) error {
	fetches := session.PollFetches(ctx)
	if err := fetches.Err(); err != nil || fetches.Empty() {
		return err
	}
	began, t := time.Now(), w.history.Begin(w.name)
	if err := session.Begin(); err != nil {
		return err
	}
	results := slices.Repeat([]history.Partition{anyOf(ledger)}, fetches.NumRecords())
	if err := w.write(session.Client(), t, results...); err != nil {
		return err
	}
	if rand.IntN(10) == 0 {
		t.Aborted()
		_, err := session.End(ctx, kgo.TryAbort)
		return errors.Join(err, w.checkTransaction(began))
	}
	var commits []history.Commit
	for p, inputs := range byPartition(fetches) {
		commits = append(commits, t.Process(g.claim(w, session.Client(), p), inputs))
	}
	t.Committing()
	ending := time.Now()
	committed, err := session.End(ctx, kgo.TryCommit)
	if committed {
		for _, commit := range commits {
			commit.Acknowledged()
		}
		t.Committed()
		w.commits.Add(1)
	} else if err == nil {
		if unexplained := log.explainAbort(g, ending); unexplained != nil {
			w.stumble(unexplained)
		}
	}
	return errors.Join(err, w.checkTransaction(began))
}
