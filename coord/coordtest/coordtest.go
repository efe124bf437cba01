// Package coordtest drives a coordinator's machine with a manual clock and a log in memory.
package coordtest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"time"
	"unsafe"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

// T is a test, of package testing or of rapid.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Driver stands in for the runtime. Every step commits at once.
type Driver[M coord.Machine] struct {
	Machine     M
	Now         time.Time
	Image       *meta.Image
	Settings    *config.Settings
	LeaderEpoch int32
	InDoubt     bool
	// Log holds a marker as an entry with no key, whose value is nil for an abort.
	Log []coord.Entry

	t          T
	newMachine func() M
	fold       *coord.Fold
	started    []func(context.Context)
	jumped     time.Duration
	room       *headroom.Room
}

// New loads a machine from an empty log, in a cluster with no topics. Settings are written key=value.
func New[M coord.Machine](t T, newMachine func() M, settings ...string) *Driver[M] {
	t.Helper()
	now := time.Now() // for its monotonic reading
	now = now.Add(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Sub(now))
	d := &Driver[M]{t: t, newMachine: newMachine, Now: now, Image: new(meta.Image)}
	var err error
	d.Settings, err = config.Load(config.Input{Overrides: settings})
	d.check(err)
	d.Apply(meta.FoundCluster("test"))
	if highest := meta.Supported().Max; d.Image.Level < highest {
		d.Apply(meta.RaiseLevel(highest))
	}
	d.Reload()
	return d
}

func (d *Driver[M]) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// Do gives the machine a step.
func (d *Driver[M]) Do(op func(*coord.Step)) { d.DoInTransaction(-1, op) }

// DoInTransaction is Do with its records in a producer's transaction.
func (d *Driver[M]) DoInTransaction(producerID int64, op func(*coord.Step)) {
	d.t.Helper()
	step := coord.Step{
		Now: d.Now, ExpiryTime: d.Now.Round(0).Add(-max(0, d.jumped)), Image: d.Image, Settings: d.Settings, LeaderEpoch: d.LeaderEpoch,
		Room: d.room, InDoubt: d.InDoubt,
	}
	d.check(d.fold.Run(step, producerID, op))
}

// EndTransaction writes a marker.
func (d *Driver[M]) EndTransaction(producerID int64, committed bool) {
	marker := coord.Entry{Offset: d.fold.End, ProducerID: producerID}
	if d.fold.End++; committed {
		marker.Value = []byte("commit")
	}
	d.Log = append(d.Log, marker)
	d.Machine.EndTransaction(producerID, committed)
}

// Advance moves the clock, and fires the timers that fall due, each at its own time.
func (d *Driver[M]) Advance(by time.Duration) {
	until := d.Now.Add(by)
	for at, set := d.fold.NextTimer(); set && !at.After(until); at, set = d.fold.NextTimer() {
		d.Now = d.Now.Add(max(0, at.Sub(d.Now)))
		d.Do(d.fold.FireTimer)
	}
	d.Now = until
}

// Jump sets the wall clock by whole seconds, and leaves the monotonic one alone. Expiry does not follow it ahead.
func (d *Driver[M]) Jump(by time.Duration) {
	d.t.Helper()
	// Package time has no call for that. Beside a monotonic reading, the seconds are in its first word from bit 30 on.
	before := d.Now
	*(*int64)(unsafe.Pointer(&d.Now)) += int64(by/time.Second) << 30
	if d.jumped += by; d.Now.Sub(before) != 0 || d.Now.Round(0).Sub(before) != by {
		d.t.Fatal("cannot part the wall clock from the monotonic one in ", before)
	}
}

// Reload is a failover: a new machine loads the log under the next leader epoch.
func (d *Driver[M]) Reload() {
	d.t.Helper()
	var end int64
	if d.fold != nil {
		end = d.fold.End
	}
	d.Machine, d.started = d.newMachine(), nil
	d.LeaderEpoch++
	for _, entry := range d.Log {
		if end = max(end, entry.Offset+1); entry.Key == nil {
			d.Machine.EndTransaction(entry.ProducerID, entry.Value != nil)
		} else {
			d.check(d.Machine.Replay(entry))
		}
	}
	d.fold = coord.NewFold(d.Machine, end, func(entry coord.Entry) {
		entry.Key, entry.Value = bytes.Clone(entry.Key), bytes.Clone(entry.Value)
		d.Log = append(d.Log, entry)
	}, func(work func(context.Context)) { d.started = append(d.started, work) })
	d.Do(d.Machine.Begin)
}

// Compact cleans the log as far as it can be, which is up to the first open transaction. It keeps the last committed
// record of each key, unless that is a tombstone.
func (d *Driver[M]) Compact() {
	stable, aborted := len(d.Log), map[int64]bool{}
	outcomes := map[int64]bool{} // of each producer's next marker
	for i, entry := range slices.Backward(d.Log) {
		switch committed, ended := outcomes[entry.ProducerID]; {
		case entry.Key == nil:
			outcomes[entry.ProducerID] = entry.Value != nil
		case entry.ProducerID >= 0 && !ended:
			stable = i
		case entry.ProducerID >= 0 && !committed:
			aborted[entry.Offset] = true
		}
	}
	var kept []coord.Entry
	seen := map[string]bool{}
	for _, entry := range slices.Backward(d.Log[:stable]) {
		if entry.Key == nil || aborted[entry.Offset] || seen[string(entry.Key)] {
			continue
		}
		if seen[string(entry.Key)], entry.ProducerID = true, -1; entry.Value != nil {
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	d.Log = append(kept, d.Log[stable:]...)
}

// Started returns the work that steps have started since the last call.
func (d *Driver[M]) Started() (work []func(context.Context)) {
	work, d.started = d.started, nil
	return work
}

// FillRoom has other machines take a share of the broker's memory, for the steps from now on.
func (d *Driver[M]) FillRoom(percent int64) {
	const memory = 1 << 30
	d.room = headroom.New(memory, slog.New(slog.DiscardHandler))
	d.room.Take(memory * percent / 100)
}

// Follow tells the machine that topics have changed. The methods that change the image do not.
func (d *Driver[M]) Follow(topics ...string) {
	changed := map[string]bool{}
	for _, name := range topics {
		changed[name] = true
	}
	d.Do(func(s *coord.Step) { d.Machine.Follow(s, changed) })
}

// Apply changes the image.
func (d *Driver[M]) Apply(records ...*record.Record) {
	d.t.Helper()
	builder := meta.NewBuilder(d.Image)
	d.check(builder.Replay(records...))
	d.Image = builder.Image()
}

// AddTopic creates a topic, or grows it to a number of partitions.
func (d *Driver[M]) AddTopic(name string, partitions int) *meta.Topic {
	d.t.Helper()
	all := slices.Repeat([]meta.Partition{{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}, MinISR: 1}}, partitions)
	if known := d.Image.Topic(name); known != nil {
		d.Apply(meta.AddPartitions(known.ID, all[len(known.Partitions):]))
	} else {
		d.Apply(meta.CreateTopic(&meta.Topic{ID: uuid.New(), Name: name, Partitions: all})...)
	}
	return d.Image.Topic(name)
}

// RemoveTopic deletes a topic.
func (d *Driver[M]) RemoveTopic(name string) { d.Apply(meta.RemoveTopic(d.Image.Topic(name).ID)) }
