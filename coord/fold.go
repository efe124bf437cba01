package coord

import (
	"context"
	"fmt"
	"time"
)

// Fold is a loaded machine with its timers. It does no I/O and reads no clock, so a test can drive it by hand.
type Fold struct {
	// End is the offset of the next record.
	End int64

	machine Machine
	log     func(Entry)
	start   func(work func(context.Context))
	timers  timers

	step       Step
	producerID int64
	failure    error
}

// NewFold takes a machine that has replayed a log up to an offset, and where its records and its work should go.
func NewFold(machine Machine, end int64, log func(Entry), start func(work func(context.Context))) *Fold {
	return &Fold{End: end, machine: machine, log: log, start: start}
}

// Run gives the machine a step, whose records belong to a producer's transaction unless the id is -1. After an error
// the machine's state is unknown, and the step's records must not be stored.
func (f *Fold) Run(step Step, producerID int64, op func(*Step)) error {
	f.step, f.producerID = step, producerID
	f.step.fold = f
	op(&f.step)
	f.step = Step{} // or an idle machine would keep an old image alive
	return f.failure
}

func (f *Fold) write(key, value []byte) {
	entry := Entry{Key: key, Value: value, Offset: f.End, ProducerID: f.producerID}
	f.End++
	f.log(entry)
	if err := f.machine.Replay(entry); err != nil && f.failure == nil {
		f.failure = fmt.Errorf("the coordinator cannot replay a record of its own: %w", err)
	}
}

// NextTimer is when the next timer is due, if any is set.
func (f *Fold) NextTimer() (at time.Time, set bool) {
	if f.timers.Len() == 0 {
		return at, false
	}
	return f.timers.all[0].at, true
}

// FireTimer is an op for Run. It fires the next timer, if that is due.
func (f *Fold) FireTimer(s *Step) {
	if at, set := f.NextTimer(); set && !at.After(s.Now) {
		due := f.timers.all[0]
		f.timers.cancel(due)
		due.fire(s)
	}
}
