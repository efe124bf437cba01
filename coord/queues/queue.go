package queues

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord/internal/inflight"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// errReload ends a queue whose place another may take at once. Any other end is a refusal to tell the client.
var errReload = wire.Errorf(kerr.NotLeaderForPartition,
	"The partition's leader or the group's offsets have changed, which ends every lock.")

type queueKey struct {
	peer.PartitionID
	group string
}

func (k queueKey) share() peer.SharePartition {
	return peer.SharePartition{PartitionID: k.PartitionID, Group: []byte(k.group)}
}

// queue lives for one load of its state, under one leader epoch. Its memory runs ahead of what is saved, and there is
// no undo: replies wait for the save.
type queue struct {
	queueKey
	service   *Service
	topic     string
	partition *replica.Partition
	epoch     int32
	alive     context.Context
	kill      context.CancelCauseFunc
	waiting   line

	mu       sync.Mutex // never held while waiting for another broker
	users    int        // sessions
	window   *inflight.Window
	state    peer.ShareState // as last loaded or sent
	cached   groupSettings
	watcher  replica.Watcher
	watch    replica.Watch
	expiry   *time.Timer
	expiryAt time.Time
	burying  bool
	// downloading says that the next records are on their way from the object store.
	downloading bool
	saver       saver
}

// use returns the queue of a partition that this broker leads, which may have yet to load. The caller must leave it.
func (s *Service) use(key queueKey) (*queue, error) {
	topic, partition, err := s.leader(key.PartitionID)
	if err != nil {
		return nil, err
	}
	for s.stopping.Err() == nil {
		s.mu.Lock()
		q, known := s.queues[key]
		if !known {
			q = &queue{queueKey: key, service: s, topic: topic.Name, partition: partition, epoch: partition.LeaderEpoch()}
			q.alive, q.kill = context.WithCancelCause(s.stopping)
			q.watcher.Wake, s.queues[key] = q.waiting.wakeFirst, q
		}
		s.mu.Unlock()
		if err := q.enter(!known); err == nil {
			return q, nil
		} else if !known {
			return nil, err
		}
	}
	return nil, kerr.NotLeaderForPartition
}

func (s *Service) leader(id peer.PartitionID) (*replica.Topic, *replica.Partition, error) {
	topic := s.options.Replicas.TopicByID(&id.Topic)
	switch partition := topic.Replica(id.Partition); {
	case topic == nil:
		return nil, nil, kerr.UnknownTopicID
	case !topic.Has(id.Partition):
		return nil, nil, kerr.UnknownTopicOrPartition
	case partition == nil:
		return nil, nil, kerr.NotLeaderForPartition
	default:
		return topic, partition, partition.CheckLeader(-1)
	}
}

func (q *queue) enter(first bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.check(); err != nil {
		return err
	}
	if q.users++; first {
		q.watcher.Follow(&q.watch, q.partition)
		q.service.spawn(q.load)
	} else if q.window != nil {
		q.demandSave() // which fails if the group's offsets have been reset since the load
	}
	return nil
}

// leave follows use. With a member, it also releases what that one holds, and returns the save of that if there is one.
func (q *queue) leave(member string) (save *round) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.users--; q.check() != nil {
		return nil
	}
	if member != "" && q.window != nil && q.window.ReleaseAll(member, q.rules()) > 0 {
		save = q.demandSave()
	}
	q.settle()
	return save
}

// The methods below are for the holder of mu.

// check ends the queue if its partition's leadership has, and returns why it has ended.
func (q *queue) check() error {
	if q.alive.Err() != nil || q.partition.CheckLeader(q.epoch) != nil {
		q.end(errReload)
	}
	return q.ended()
}

// ended may be called without mu.
func (q *queue) ended() error {
	if q.service.stopping.Err() != nil {
		return errReload
	}
	return context.Cause(q.alive)
}

func (q *queue) end(cause error) {
	q.kill(cause)
	if q.watcher.Follow(&q.watch, nil); q.expiry != nil {
		q.expiry.Stop()
	}
	q.service.mu.Lock()
	if q.service.queues[q.queueKey] == q {
		delete(q.service.queues, q.queueKey)
	}
	q.service.mu.Unlock()
	q.waiting.wakeAll()
}

func (q *queue) settings() *config.ShareGroup { return q.cached.current(q.service, q.group) }

func (q *queue) rules() inflight.Rules {
	settings := q.settings()
	return inflight.Rules{
		DeliveryLimit: settings.DeliveryLimit, MaxRecords: settings.MaxLocks, DeadLetters: settings.DeadLetterTopic != "",
	}
}

// deliverable returns the offsets between which the next delivery lies, if there can be one now. Any later change of
// the partition wakes a fetch.
func (q *queue) deliverable() (next, limit int64, ok bool) {
	if changed := len(q.watcher.Collect()) > 0; changed {
		q.downloading = false
	}
	if q.window == nil || q.saver.failing || q.downloading {
		return 0, 0, false
	}
	if limit = q.partition.HighWatermark(); q.settings().ReadCommitted {
		limit = q.partition.Log().StableBelow(limit)
	}
	next, ok = q.window.Next(q.rules())
	return next, limit, ok && next < limit
}

// settle follows every change. It starts what the change calls for, and ends a queue that nobody needs.
func (q *queue) settle() {
	var locked bool
	if q.window != nil {
		var at time.Time
		if at, locked = q.window.NextExpiry(); locked {
			q.expireBy(at)
		}
		if !q.burying && q.window.HasDeadLetters() {
			q.burying = true
			q.service.spawn(q.bury)
		}
	}
	if _, _, ok := q.deliverable(); ok {
		q.waiting.wakeFirst()
	}
	if q.users == 0 && !locked && !q.burying && !q.saver.running {
		q.end(errReload)
	}
}

// expireBy leaves the timer alone while deadlines move later, as they do in a busy queue.
func (q *queue) expireBy(at time.Time) {
	switch {
	case q.expiry == nil:
		q.expiry = time.AfterFunc(time.Until(at), q.expire)
	case q.expiryAt.IsZero() || at.Before(q.expiryAt):
		q.expiry.Reset(time.Until(at))
	default:
		return
	}
	q.expiryAt = at
}

func (q *queue) expire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.expiryAt = (time.Time{}); q.check() != nil {
		return
	}
	if expired := q.window.Expire(time.Now(), q.rules()); expired > 0 {
		q.service.counts.expired.Add(expired)
		q.demandSave()
	}
	q.settle()
}
