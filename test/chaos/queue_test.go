//go:build linux

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/internal/history/queueworker"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	queueMembers = 3
	lockTime     = 2 * time.Second
	// drainInterval keeps the last member, which joins under a new id after each error, from filling the group.
	drainInterval = 20 * time.Millisecond
)

// queued is what the share group reads.
var queued = history.Partition{Topic: plain}

// queueMember counts the records that it gets.
type queueMember struct {
	queueworker.Worker
	received atomic.Int64
}

func (l *load) newQueueMember(ctx context.Context, name string) *queueMember {
	client, finder, leader := l.client(memberOptions()...), l.watcher(), int32(-1)
	exchange := func(to kmsg.Requestor, request kmsg.Request, read func(kmsg.Response) error) error {
		response, err := to.Request(ctx, request)
		if err != nil {
			return err
		}
		return read(response)
	}
	m := &queueMember{}
	m.Worker = queueworker.Worker{
		Name: name, Partition: queued, History: l.history, Random: rand.New(rand.NewPCG(rand.Uint64(), 0)),
		Seen: func(record history.Record) {
			l.delivered.Store(record.Offset, true)
			m.received.Add(1)
		},
		// Left to route a lone heartbeat, franz-go keeps to a coordinator that has answered NOT_COORDINATOR.
		ToCoordinator: func(request kmsg.Request, read func(kmsg.Response) error) error {
			coordinator, err := findCoordinator(ctx, client, queueworker.Group)
			if err != nil {
				return err
			}
			return exchange(coordinator, request, read)
		},
		ToLeader: func(request kmsg.Request, read func(kmsg.Response) error) (err error) {
			if leader < 0 {
				state, described := describe(ctx, finder)[queued]
				if leader = state.Leader; !described || leader < 0 {
					leader = -1
					return kerr.LeaderNotAvailable
				}
			}
			if err = exchange(client.Broker(int(leader)), request, read); err != nil {
				leader = -1
			}
			return err
		},
	}
	return m
}

func (l *load) startQueue(ctx context.Context) {
	l.history.Queued(queued)
	for i := range queueMembers {
		m := l.newQueueMember(ctx, fmt.Sprint("queue member ", i))
		l.queue = append(l.queue, m)
		l.working.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(workInterval) {
				l.fail(m.Step())
				if unruly := l.unruly.Load() && rand.IntN(50) == 0; unruly && rand.IntN(2) == 0 {
					m.Vanish()
				} else if unruly {
					time.Sleep(lockTime)
				}
			}
		})
	}
}

// drainQueue gives the share group time to get the partition's last records. The history judges what it does not get.
func (l *load) drainQueue(ctx context.Context, reader *kgo.Client) {
	var end int64
	l.await("the end of "+queued.String(), func() (err error) {
		end, err = listOffset(ctx, reader, queued.Topic, describe(ctx, reader)[queued], latest, readCommitted)
		return err
	})
	m, next := l.newQueueMember(ctx, "the last member"), int64(0)
	for deadline := time.Now().Add(broker.Patience); next < end && time.Now().Before(deadline); {
		if _, seen := l.delivered.Load(next); seen {
			next++
		} else {
			l.fail(m.Step())
			time.Sleep(drainInterval)
		}
	}
}

func (c *cluster) configureQueue() {
	response, err := queueworker.Configure().RequestWith(broker.Context(c.t), c.client())
	broker.Must(c.t, err)
	broker.Must(c.t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}
