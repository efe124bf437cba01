// Package coord runs coordinators. A coordinator is a fold over one partition of a compacted internal topic: the
// broker that leads the partition replays it into a Machine, which then decides requests by writing more records.
// It is a part of the broker, not a library.
package coord

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
)

// Entry is a record of an internal topic.
type Entry struct {
	// Key and Value are valid only during the call that shows them. A nil Value is a tombstone.
	Key, Value []byte
	Offset     int64
	// ProducerID is that of the record's transaction, or -1.
	ProducerID int64
}

// Machine is the state of one partition. It is never called concurrently, and does no I/O.
type Machine interface {
	// Replay is the only way in which durable state changes: while loading, and at once inside Step.Write.
	Replay(Entry) error
	// EndTransaction replays a marker.
	EndTransaction(producerID int64, committed bool)
	// Begin follows the load. It sets timers, and takes up what the last coordinator left unfinished.
	Begin(*Step)
	// Follow names the topics that have been created, grown or deleted.
	Follow(s *Step, topics map[string]bool)
}

// Step is one turn of a machine, whose records are stored all or none. It is valid only during that turn.
type Step struct {
	// Now is for timers and for stamping records. What is deleted or aborted for its stamp's age goes by ExpiryTime.
	Now         time.Time
	ExpiryTime  time.Time
	Image       *meta.Image
	Settings    *config.Settings
	LeaderEpoch int32
	Room        *headroom.Room
	// InDoubt says that another broker may have taken over, and gone on. Only a write that commits would disprove that.
	InDoubt bool

	fold *Fold
}

// Write logs a record and replays it. There is no undo: if it cannot be stored, the machine is dropped and loaded anew.
func (s *Step) Write(key, value []byte) { s.fold.write(key, value) }

// Schedule sets a timer, or moves it.
func (s *Step) Schedule(t *Timer, after time.Duration, fire func(*Step)) {
	s.fold.timers.set(t, s.Now.Add(after), fire)
}

// Cancel stops a timer, if it is set.
func (s *Step) Cancel(t *Timer) { s.fold.timers.cancel(t) }

// Go runs work on a goroutine once the step has committed. The context ends when the machine is dropped.
func (s *Step) Go(work func(context.Context)) { s.fold.start(work) }

// Reply is the answer to a request that waits for a later step.
type Reply[T any] struct {
	value    T
	resolved bool
	done     chan struct{}
}

// NewReply returns a reply that has yet to be resolved.
func NewReply[T any]() *Reply[T] { return &Reply[T]{done: make(chan struct{})} }

// Resolve gives the answer, unless one has been given. The caller gets it once the step has committed.
func (r *Reply[T]) Resolve(_ *Step, value T) {
	if !r.resolved {
		r.value, r.resolved = value, true
		close(r.done)
	}
}

// Value returns the answer, if there is one yet.
func (r *Reply[T]) Value() (value T, resolved bool) { return r.value, r.resolved }
