package coord

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/batch"
)

// outagePause is how far all timers move when one falls due while nothing can be committed. Members cannot renew their
// sessions then, and must not be expelled for it.
const outagePause = 2 * time.Second

// run loads the shard and gives it the steps that no request causes. It returns why the shard was dropped.
func (s *shard[M]) run() error {
	s.alarm = time.NewTimer(0)
	defer s.alarm.Stop()
	if err := s.load(); err != nil {
		s.drop(err)
	} else if _, err := s.step(s.machine.Begin); err == nil {
		close(s.loaded)
	}
	for s.alive.Err() == nil {
		select {
		case <-s.alive.Done():
		case <-s.alarm.C:
			s.fireTimer()
		case <-s.hasTopics:
			s.follow()
		}
	}
	s.mu.Lock() // the step under way may still start work
	s.machine, s.fold = *new(M), nil
	s.take(0)
	s.mu.Unlock()
	s.workers.Wait()
	return context.Cause(s.alive)
}

// load replays the log to its end, not to its high watermark: all of it will be committed before the first answer.
func (s *shard[M]) load() error {
	began, log := time.Now(), s.partition.Log()
	s.machine = s.runtime.options.New(s.index)
	end, err := log.Scan(log.Base(), log.End(), func(b batch.View) error {
		if err := s.replay(b, log.Start()); err != nil {
			return fmt.Errorf("the batch at offset %d: %w", b.BaseOffset(), err)
		}
		return s.alive.Err()
	})
	if err != nil {
		return err
	}
	s.fold = NewFold(s.machine, end, func(e Entry) { s.pending.Add(e.Key, e.Value) }, s.start)
	s.runtime.options.Logger.Debug("A coordinator has loaded a partition",
		"topic", s.runtime.options.Topic, "partition", s.index, "took", time.Since(began))
	return s.partition.CheckLeader(s.epoch)
}

func (s *shard[M]) replay(b batch.View, start int64) error {
	if b.IsControl() {
		if marker, ok := b.Marker(); ok {
			s.machine.EndTransaction(marker.ID, marker.Commit)
		}
		return nil
	}
	producerID := int64(-1)
	if b.IsTransactional() {
		producerID = b.ProducerID()
	}
	return b.Entries(func(offset int64, key, value []byte) error {
		if offset < start {
			return nil
		}
		return s.machine.Replay(Entry{key, value, offset, producerID})
	})
}

// fireTimer gives one timer its step. If more are due, the alarm goes off again at once.
func (s *shard[M]) fireTimer() {
	_, _ = s.step(func(step *Step) { // a failure drops the shard
		s.alarmAt = time.Time{}
		if at, set := s.fold.NextTimer(); set && !at.After(step.Now) && s.checkWritable() != nil {
			s.fold.timers.postpone(step.Now.Sub(at) + outagePause)
		}
		s.fold.FireTimer(step)
	})
}

// tell has the machine follow some topics soon.
func (s *shard[M]) tell(topics []string) {
	s.told.Lock()
	defer s.told.Unlock()
	if s.reshaped == nil {
		s.reshaped = make(map[string]bool, len(topics))
	}
	for _, name := range topics {
		s.reshaped[name] = true
	}
	await.Signal(s.hasTopics)
}

func (s *shard[M]) follow() {
	s.told.Lock()
	topics := s.reshaped
	s.reshaped = nil
	s.told.Unlock()
	if len(topics) > 0 {
		_, _ = s.step(func(step *Step) { s.machine.Follow(step, topics) }) // a failure drops the shard
	}
}
