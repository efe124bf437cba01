package lag_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/coord/lag"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
	"github.com/klamm-io/klamm/internal/uuid"
)

type visitor = func(group string, topicID uuid.UUID, topic string, partition int32, offset int64)

type handler = func(context.Context, []peer.Positions) ([]peer.Backlog, error)

// meterAmong returns a meter on broker 0, and a topic with a partition on each of some other brokers. A nil one is of
// the release that takes no calls.
func meterAmong(t *testing.T, committed func(visitor), leaders ...handler) (*lag.Meter, *meta.Topic) {
	var network peertest.Network
	hostOf := func(id int32) (*peer.Host, *peer.Switchboard) {
		host := peer.NewHost(&network, id, slog.New(slog.DiscardHandler))
		host.SetClusterID("ours")
		board := peer.NewSwitchboard(host)
		t.Cleanup(board.Close)
		return host, board
	}
	topic, records := &meta.Topic{ID: uuid.New(), Name: "t"}, []*record.Record{meta.FoundCluster("ours")}
	for i, handle := range leaders {
		id := int32(i + 1)
		host, board := hostOf(id)
		endpoint := meta.Endpoint{Listener: "INNER", Host: "inner", Port: id}
		network.Serve(t.Context(), endpoint.Address(), host, func(ctx context.Context) peer.Services {
			if handle == nil {
				return nil
			}
			peer.FindBacklogs.Handle(board, handle)
			return peer.Services{peer.ForBrokerCalls: func(socket net.Conn) { board.Serve(ctx, socket) }}
		})
		records = append(records,
			meta.SetBroker(&meta.Broker{ID: id, PeerListener: "INNER", Endpoints: []meta.Endpoint{endpoint}}))
		topic.Partitions = append(topic.Partitions,
			meta.Partition{Leader: id, Replicas: []int32{id}, ISR: []int32{id}, MinISR: 1})
	}
	builder := meta.NewBuilder(new(meta.Image))
	if err := builder.Replay(append(records, meta.CreateTopic(topic)...)...); err != nil {
		t.Fatal(err)
	}
	_, board := hostOf(0)
	return lag.New(lag.Options{Committed: committed, Image: builder.Image, Brokers: board}), topic
}

func TestScrapesShareOneRoundThatNoLeaderCanHoldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		slow := func(context.Context, []peer.Positions) ([]peer.Backlog, error) {
			calls.Add(1)
			written := time.Now().UnixMilli()
			time.Sleep(time.Second)
			return []peer.Backlog{{End: 10, Timestamps: []int64{written}}}, nil
		}
		silent := func(ctx context.Context, _ []peer.Positions) ([]peer.Backlog, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		deposed := func(context.Context, []peer.Positions) ([]peer.Backlog, error) {
			return []peer.Backlog{{End: peer.NotKnown}}, nil
		}
		var meter *lag.Meter
		var topic *meta.Topic
		meter, topic = meterAmong(t, func(visit visitor) {
			for partition := range int32(6) { // the last is not in the image yet
				visit("a", topic.ID, topic.Name, partition, 3)
				visit("b", topic.ID, topic.Name, partition, 3)
			}
		}, slow, slow, silent, deposed, nil)

		began := time.Now()
		var scrapes sync.WaitGroup
		for range 5 {
			scrapes.Go(func() {
				var got []int64
				for _, offset := range meter.Measure().Groups[1].Offsets {
					got = append(got, offset.Records, offset.Millis)
				}
				if want := append([]int64{7, 1000, 7, 1000}, slices.Repeat([]int64{lag.Unknown}, 8)...); !slices.Equal(got, want) {
					t.Errorf("the lags are %v, want %v", got, want)
				}
			})
		}
		scrapes.Wait()
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("the scrapes took %s", took)
		}
		if time.Sleep(time.Hour); calls.Load() != 2 {
			t.Errorf("two leaders had %d calls", calls.Load())
		}
	})
}

func TestGroupsPastTheLimitsAreLeftOutWholeAndCounted(t *testing.T) {
	for name, c := range map[string]struct{ idBytes, partitions int }{"offsets": {1, 100_000}, "names": {30_000, 500}} {
		t.Run(name, func(t *testing.T) {
			meter, _ := meterAmong(t, func(visit visitor) {
				for _, letter := range []string{"c", "a", "b"} {
					id := strings.Repeat(letter, c.idBytes)
					for partition := range int32(c.partitions) {
						visit(id, uuid.UUID{}, "t", partition, 0)
					}
				}
				visit("d", uuid.UUID{}, "t", 0, 0)
			}, nil)
			report, shown := meter.Measure(), ""
			for _, group := range report.Groups {
				shown += fmt.Sprintf("%.1s:%d ", group.ID, len(group.Offsets))
			}
			if want := fmt.Sprintf("a:%d b:%[1]d d:1 ", c.partitions); shown != want || report.OverLimit != c.partitions {
				t.Errorf("the report has %sand leaves out %d", shown, report.OverLimit)
			}
		})
	}
}
