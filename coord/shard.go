package coord

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// Steps that queue behind each other share a batch, up to these limits.
	maxSharedSteps, maxSharedBytes = 64, 512 << 10
	// maxBatchBytes is the most that one step may write. The machines' own limits keep them below it.
	maxBatchBytes = 128 << 20
	// retryPause is between looks at a partition that has too few replicas in sync.
	retryPause = 100 * time.Millisecond
)

var errBug = errors.New("a bug in the broker")

// shard is one load of a partition into a machine. Its memory is the log's end, committed or not, so it is dropped
// as soon as the two may differ. Steps run on their callers' goroutines.
type shard[M Machine] struct {
	*tenure[M]
	runtime *Runtime[M]
	alive   context.Context
	drop    context.CancelCauseFunc
	loaded  chan struct{}
	alarm   *time.Timer
	workers sync.WaitGroup

	told      sync.Mutex
	reshaped  map[string]bool
	hasTopics chan struct{}

	queued  atomic.Int32 // steps that wait for mu
	mu      sync.Mutex
	machine M
	fold    *Fold
	pending batch.Builder
	shared  int // steps since the last flush
	alarmAt time.Time
	taken   int64 // of the room
}

func newShard[M Machine](ctx context.Context, r *Runtime[M], t *tenure[M]) *shard[M] {
	s := &shard[M]{tenure: t, runtime: r, loaded: make(chan struct{}), hasTopics: make(chan struct{}, 1)}
	s.alive, s.drop = context.WithCancelCause(ctx)
	return s
}

func (s *shard[M]) isLoaded() bool {
	select {
	case <-s.loaded:
		return true
	default:
		return false
	}
}

// checkWritable refuses a write that could not be committed, since every later answer would have to wait for it.
func (s *shard[M]) checkWritable() error {
	if s.partition.UnderMinISR() {
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

func (s *shard[M]) do(ctx context.Context, op func(M, *Step)) error {
	end, err := s.step(func(step *Step) { op(s.machine, step) })
	if err != nil {
		return err
	}
	return s.awaitCommit(ctx, end)
}

// step returns the offset that must be committed before anyone hears of it.
func (s *shard[M]) step(op func(*Step)) (end int64, err error) {
	return s.exclusively(func() error {
		s.runStep(-1, op)
		return nil
	})
}

func (s *shard[M]) stepInTransaction(producer batch.Producer, verified *segstore.Verification, op func(*Step)) (int64, error) {
	return s.exclusively(func() error {
		// Nobody else writes to the partition, so what is checked now still holds at the append.
		err := s.partition.Log().CheckTransaction(producer, verified, s.epoch)
		if err == nil {
			s.flush(nil, nil)
			s.runStep(producer.ID, op)
			s.flush(&producer, verified)
		}
		return err
	})
}

func (s *shard[M]) endTransaction(leaderEpoch int32, marker batch.Marker) (int64, error) {
	return s.exclusively(func() error {
		if err := s.partition.CheckEpoch(leaderEpoch); err != nil {
			return err
		}
		if s.flush(nil, nil); s.alive.Err() != nil {
			return nil
		}
		appended, err := s.partition.AppendMarker(s.epoch, marker)
		if err == nil && appended.End > s.fold.End { // or else it was a late copy
			s.fold.End = appended.End
			s.machine.EndTransaction(marker.ID, marker.Commit)
		}
		return err
	})
}

// exclusively runs a change of the machine. The last of the callers that have queued up writes for all of them.
func (s *shard[M]) exclusively(change func() error) (end int64, err error) {
	s.queued.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued.Add(-1)
	if s.alive.Err() != nil {
		return 0, kerr.NotCoordinator
	}
	defer func() { // one group's request must not take the broker down, least of all from a timer at every start
		if fault := recover(); fault != nil {
			end, err = 0, kerr.NotCoordinator
			s.drop(fmt.Errorf("%w: %v\n%s", errBug, fault, debug.Stack()))
		}
	}()
	err = change()
	if s.shared++; s.queued.Load() == 0 || s.shared >= maxSharedSteps || s.pending.Size() >= maxSharedBytes {
		s.flush(nil, nil)
	}
	s.setAlarm()
	s.take(s.runtime.options.Footprint(s.machine))
	return s.fold.End, err
}

func (s *shard[M]) take(footprint int64) {
	s.runtime.options.Room.Take(footprint - s.taken)
	s.taken = footprint
}

func (s *shard[M]) runStep(producerID int64, op func(*Step)) {
	v, now := s.runtime.view.Load(), time.Now()
	step := Step{
		Now: now, ExpiryTime: s.partition.Log().ExpiryTime(), Image: v.image, Settings: v.settings, LeaderEpoch: s.epoch,
		Room: s.runtime.options.Room, InDoubt: s.partition.InDoubt(now),
	}
	if err := s.fold.Run(step, producerID, op); err != nil {
		s.drop(err)
	} else if size := s.pending.Size(); size > maxBatchBytes {
		s.drop(fmt.Errorf("a step has written %d bytes, and the limit is %d", size, maxBatchBytes))
	}
}

func (s *shard[M]) flush(producer *batch.Producer, verified *segstore.Verification) {
	if s.shared = 0; s.pending.Size() == 0 || s.alive.Err() != nil {
		return
	}
	a := &segstore.Append{Batch: s.pending.Finish(producer, time.Now().UnixMilli()), Verified: verified}
	if err := s.partition.Write(s.epoch, a); err != nil {
		s.drop(err)
	} else if a.End != s.fold.End {
		s.drop(fmt.Errorf("the log ends at offset %d, and the coordinator's state at %d", a.End, s.fold.End))
	}
}

// setAlarm leaves the timer alone while deadlines move later, as those of sessions do.
func (s *shard[M]) setAlarm() {
	if at, set := s.fold.NextTimer(); set && (s.alarmAt.IsZero() || at.Before(s.alarmAt)) {
		s.alarmAt = at
		s.alarm.Reset(time.Until(at))
	}
}

func (s *shard[M]) awaitCommit(ctx context.Context, end int64) error {
	committed, err := s.partition.IsCommitted(s.epoch, end)
	if !committed && err == nil {
		ctx, cancel := context.WithTimeout(ctx, s.runtime.view.Load().settings.Broker.Groups.CommitTimeout)
		defer cancel()
		defer context.AfterFunc(s.alive, cancel)()
		err = s.partition.AwaitCommitted(ctx, s.epoch, end)
	}
	switch {
	// This is asked last: after a failed write, the next shard's records take the same offsets.
	case s.alive.Err() != nil || s.partition.CheckLeader(s.epoch) != nil:
		return kerr.NotCoordinator
	case err != nil:
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// start is called within a step, which the empty one of its goroutine therefore follows.
func (s *shard[M]) start(work func(context.Context)) {
	s.workers.Go(func() {
		end, err := s.step(func(*Step) {})
		for err == nil && s.awaitCommit(s.alive, end) != nil {
			if !await.Sleep(s.alive, retryPause) {
				return
			}
		}
		if err == nil {
			work(s.alive)
		}
	})
}
