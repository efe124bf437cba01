package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/history"
)

// errOver is a transaction's failure that the producer has dealt with, and that a further attempt may not meet.
var errOver = errors.New("the transaction is over")

// transactional lists the partitions that transactions write to, the ledger's first.
func transactional() []history.Partition { return append(partitionsOf(partitions, ledger), compacted) }

// transact ends transactions in every way. After the load it must commit one more, and leaves the last one open.
func (t *transactor) transact(load context.Context) error {
	endings := slices.Concat(
		slices.Repeat([]func() error{t.commit}, 10),
		slices.Repeat([]func() error{t.abort, t.abortAndWriteLate}, 3),
		[]func() error{t.outlast, t.beFenced, t.beFenced},
	)
	for load.Err() == nil {
		targets := []history.Partition{t.anyLedger()}
		for range t.random.IntN(3) {
			targets = append(targets, pick(t.random, append(transactional(), compacted)...))
		}
		if err := t.run(targets, pick(t.random, endings...)); isFinal(err) {
			return err
		}
		t.world.stall(between(t.random, 0, 3*pace))
	}
	if err := eventually(func() error { return t.run(transactional(), t.commit) }); err != nil {
		return err
	}
	return eventually(func() error { return t.run(transactional(), func() error { return nil }) })
}

// anyLedger is in every transaction, since only a partition that keeps its records shows whether one has committed.
func (t *transactor) anyLedger() history.Partition {
	return history.Partition{Topic: ledger, Index: t.random.Int32N(partitions)}
}

// run is one transaction. Its error is final only if nothing excuses it.
func (t *transactor) run(targets []history.Partition, ending func() error) error {
	err := t.prepare()
	if err == nil {
		t.begin()
		err = t.write(targets...)
	}
	if err == nil {
		t.deliverLate()
		time.Sleep(between(t.random, 0, pace))
		err = ending()
	}
	if err == nil {
		return nil
	}
	t.stale = true
	t.world.history.Remark("%s gives up: %v", t.name, err)
	if isFencing(err) || isDismissal(err) {
		return fmt.Errorf("%s: %w: %s", t.name, errOver, err.Error())
	}
	return fmt.Errorf("%s: %w", t.name, err)
}

func (t *transactor) deliverLate() {
	for _, deliver := range t.late {
		if t.random.IntN(3) == 0 {
			deliver()
		}
	}
	t.late = nil
}

// outlast asks to commit at about the time when the coordinator aborts.
func (t *transactor) outlast() error {
	t.world.stall(between(t.random, transactionTimeout-time.Second, transactionTimeout+time.Second))
	return t.commit()
}

// abortAndWriteLate holds a write back until its transaction is over. In the old protocol it must arrive before the
// next one begins, from which no broker could tell it.
func (t *transactor) abortAndWriteLate() error {
	p := pick(t.random, transactional()...)
	if err := t.add(p); err != nil {
		return err
	}
	write := t.newWrite(p)
	if err := t.abort(); err != nil {
		return err
	}
	if t.implicit {
		t.late = append(t.late, func() { _ = write() }) // only its effects matter
		return nil
	}
	time.Sleep(between(t.random, 0, pace))
	if err := write(); !isFencing(err) {
		return err
	}
	return nil
}

// beFenced starts a successor, and goes on for a while as the zombie.
func (t *transactor) beFenced() error {
	zombie := *t
	if err := t.renew(true); err != nil {
		return err
	}
	t.current.Aborted()
	err := zombie.write(pick(t.random, transactional()...))
	if t.next = zombie.next; err == nil || isFencing(err) {
		err = zombie.end(true)
	}
	if isFencing(err) {
		return nil
	}
	return err
}
