package replica

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

func TestMessagesKeepTheirLayout(t *testing.T) {
	kinds := []kind{
		kindGreet, kindSubscribe, kindAcknowledge, kindUnsubscribe, kindPing, kindRecords, kindDiverged, kindRestart, kindRefused,
	}
	equal(t, "kinds", kinds, []kind{1, 2, 3, 4, 5, 6, 7, 8, 9})
	m := message{kindSubscribe, 0x0a0b, 3, position{start: 4, synced: 5, end: 1 << 32}}
	s := subject{peer.PartitionID{Topic: uuid.UUID{0: 0xaa, 15: 0xbb}, Partition: 6}, -1}
	data := s.appendTo(m.appendTo(nil))
	equal(t, "bytes", hex.EncodeToString(data), "02"+"00000a0b"+"00000003"+"0000000000000004"+"0000000000000005"+
		"0000000100000000"+"aa0000000000000000000000000000bb"+"00000006"+"ffffffff")
	gotMessage, size := readMessage(data)
	equal(t, "read back", []any{gotMessage, readSubject(data[messageBytes:]), size}, []any{m, s, len(data)})
}

func subscribeAs(b *broker, slot uint32, at position, lastEpoch int32) []byte {
	greeting := message{kind: kindGreet, number: b.run.ID, position: position{end: b.run.Epoch}}.appendTo(nil)
	return subject{peer.PartitionID{Topic: topicID}, lastEpoch}.appendTo(message{kindSubscribe, slot, 0, at}.appendTo(greeting))
}

// FuzzStream gives the same bytes to both ends of a stream. Neither may crash or hang, or harm the leader's log.
func FuzzStream(f *testing.F) {
	follower := &broker{Manager: &Manager{run: peer.Run{ID: 3, Epoch: 3}}}
	f.Add(message{kindAcknowledge, 1, 0, position{-5, 1 << 60, 1 << 60}}.appendTo(subscribeAs(follower, 1, position{}, -1)))
	f.Add(subscribeAs(follower, 1, position{end: -7}, 0))
	f.Add(append(message{kind: kindRecords, slot: 1, number: 70}.appendTo(nil), make([]byte, 70)...))
	f.Add(message{kind: kindRecords, slot: 1, number: 1<<31 - 1}.appendTo(nil))
	f.Add(message{kindDiverged, 1, -9, position{end: -3}}.appendTo(nil))
	f.Add(message{kindRestart, 1, 0, position{end: 1 << 62}}.appendTo(nil))
	next := batch.View(batchtest.Batch{ProducerID: 1, Transactional: true, Records: batchtest.Values("c")}.Bytes())
	next.SetBaseOffset(2)
	next.SetLeaderEpoch(0)
	f.Add(append(message{kindRecords, 1, int32(len(next)), position{end: 3}}.appendTo(nil), next...))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = batchtest.Resealed(data)
		bubble(t, func(r *rig, b1, b2, _ *broker) {
			b1.put("a", "b")
			socket := b1.connect()
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			_, _ = socket.Write(data) // the leader may hang up
			synctest.Wait()
			r.must(socket.Close())

			f := b2.partition().following.Load()
			line, err := netio.NewLine(nil, replay{socket, bytes.NewReader(data)}, nil)
			r.must(err)
			in := newIntake(f.link, line)
			in.slots[1] = f
			equal(r, "the follower hangs up", in.receive(t.Context()) != nil, true)
			equal(r, "the leader's log", b1.content(), "a b")
			equal(r, "the leader's high watermark", b1.partition().HighWatermark(), 2)
		})
	})
}

func TestADisplacedSubscriptionIsMadeAgain(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, _ *broker) {
		late := b1.connect()
		_, err := late.Write(subscribeAs(b2, 1, position{}, -1))
		r.must(err)
		synctest.Wait()
		r.must(late.Close())
		r.run(time.Second)
		b1.put("a")
	})
}

func TestASubscriptionOfAnEarlierEpochCommitsNothing(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b3.cut()
		b1.write("a")
		r.elect(1, 2, 3)
		late := b1.connect()
		_, err := late.Write(subscribeAs(b3, 1, position{end: 1}, 0))
		r.must(err)
		r.run(time.Second)
		equal(r, "high watermark", b1.partition().HighWatermark(), 0)
		r.must(late.Close())
	})
}

func TestASilentStreamIsDialledAgain(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, _ *broker) {
		b2.cut()
		r.run(2 * silenceLimit)
		b2.heal()
		r.run(2 * maxPause)
		b1.put("a")
		equal(r, "proposals", len(r.proposals), 0)
	})
}

func TestAStreamThatNeverTakesItsFirstByteIsDialledAgain(t *testing.T) {
	scenario(t, func(r *rig, _, _, b3 *broker) {
		b3.swallows.Store(true)
		r.shrink(1, 2)
		r.run(silenceLimit - time.Second)
		r.wantISR(1, 2)
		r.run(2 * time.Second)
		r.wantISR(1, 2, 3)
	})
}

func TestBatchesOfAnySizeCrossSegmentsAndWakeReaders(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		r.configure("segment.bytes", "2097152")
		b3.cut()
		watchers := []*Watcher{{Wake: func() {}}, {Wake: func() {}}}
		watchers[0].Follow(new(Watch), b1.partition())
		watchers[1].Follow(new(Watch), b2.partition())
		for i, size := range []int{1, copyBelowBytes, pushBytes + 1, intakeReadBytes, pushBytes, 1} {
			b1.write(padded(string(rune('a'+i)), size))
		}
		equal(r, "marks before the commit", len(watchers[0].Collect())+len(watchers[1].Collect()), 0)
		b3.heal()
		r.wantLogs("a b c d e f")
		equal(r, "marks after it", len(watchers[0].Collect())+len(watchers[1].Collect()), 2)
	})
}

func (b *broker) deleteBefore(offset int64) (lowWatermark int64, err error) {
	deletion, err := b.partition().DeleteBefore(context.Background(), offset)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(b.rig.Context(), time.Second)
	defer cancel()
	return deletion.Await(ctx)
}

func TestADeletionIsDurableOnTheISRBeforeItIsAnswered(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a", "b", "c")
		b3.cut()
		b1.write("d")
		_, err := b1.deleteBefore(4)
		r.wantErr("past the high watermark", err, segstore.ErrOutOfRange)
		_, err = b1.deleteBefore(1)
		r.wantErr("with a member away", err, kerr.RequestTimedOut)
		b3.heal()
		start, err := b1.deleteBefore(2)
		r.must(err)
		equal(r, "low watermark", start, 2)
		b3 = r.start(3, b3.crash())
		b3.cut()
		r.shrink(1)
		equal(r, "start after a power cut", b3.log().Start(), 2)
	})
}

func TestADeletionWaitsForEligibleReplicasOutsideTheISR(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a", "b")
		b2.crash()
		b3.crash()
		r.shrink(1)
		_, err := b1.deleteBefore(1)
		r.wantErr("under the minimum ISR", err, kerr.RequestTimedOut)
	})
}

func TestAFollowerBehindTheLeadersStartBeginsAfresh(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		left := b3.crash()
		r.shrink(1, 2)
		b1.put("b", "c")
		_, err := b1.deleteBefore(-1)
		r.must(err)
		b1.put("d", "e")
		_, err = b1.deleteBefore(4)
		r.must(err)
		r.start(3, left)
		r.wantLogs("e")
		r.wantISR(1, 2, 3)
	})
}

func TestAnEmptyMemberOfTheISRKeepsItsOffset(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a", "b")
		b3.crash()
		b2.cut()
		r.shrink(1, 2)
		_, err := b1.deleteBefore(2)
		r.wantErr("deleting", err, kerr.RequestTimedOut)
		b3 = r.start(3, memdisk.New())
		r.run(time.Second)
		r.wantISR(1, 2, 3)
		b1.crash()
		r.elect(2, 3)
		equal(r, "start and end", []int64{b3.log().Start(), b3.log().End()}, []int64{2, 2})
		b2.put("c")
	})
}

func TestThrottlesHoldOnlyReplicasOutsideTheISR(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		t.Run(side, func(t *testing.T) {
			scenario(t, func(r *rig, b1, _, b3 *broker) {
				r.configure(side+".replication.throttled.replicas", "*")
				b3.crash()
				r.shrink(1, 2)
				b1.put(slices.Repeat([]string{padded("x", 600<<10)}, 8)...)
				b3 = r.start(3, memdisk.New())
				r.run(2 * time.Second)
				if end := b3.log().End(); end < 3 || end > 5 {
					r.Fatalf("%d of 8 batches have arrived after half of the time", end)
				}
				r.run(4 * time.Second)
				r.wantISR(1, 2, 3)
				b1.put(slices.Repeat([]string{padded("x", 600<<10)}, 3)...)
			}, side+".replication.throttled.rate=1048576")
		})
	}
}

func TestConsumersAreSentOnlyToFollowersThatCanServeThem(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		equal(r, "the follower's high watermark", b2.partition().HighWatermark(), 1)
		b3.cut()
		r.shrink(1, 2)
		nearest := b1.partition().Nearest
		equal(r, "by rack", []int32{nearest("rack1", 0), nearest("rack2", 1), nearest("rack3", 0), nearest("", 0)}, []int32{-1, 2, -1, -1})
		equal(r, "past the follower's end", nearest("rack2", 2), -1)
		r.must(b2.partition().CheckReadable(0, 1))
		r.wantErr("past the follower's end", b2.partition().CheckReadable(0, 2), kerr.NotLeaderForPartition)
		r.wantErr("outside the ISR", b3.partition().CheckReadable(0, 0), kerr.NotLeaderForPartition)
		r.wantErr("a later epoch", b2.partition().CheckReadable(1, 0), kerr.UnknownLeaderEpoch)
	}, "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector")
}

// files lists what is left of partitions in a broker's directory, by the ends of the names.
func (b *broker) files() (ends []string) {
	names, err := b.disk.List("/a")
	b.rig.must(err)
	for _, end := range []string{"-0", ".stray", ".deleted"} {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, end) }) {
			ends = append(ends, end)
		}
	}
	return ends
}

func TestFilesAreDeletedOnlyOnACommittedRemoval(t *testing.T) {
	without3 := func(leaderEpoch int32) func(*rig) {
		return func(r *rig) {
			r.change(func(p *meta.Partition) { p.Replicas, p.ISR, p.LeaderEpoch = []int32{1, 2}, []int32{1, 2}, leaderEpoch })
		}
	}
	for name, test := range map[string]struct {
		meanwhile func(*rig)
		left      []string
	}{
		"nothing":           {func(*rig) {}, []string{"-0"}},
		"topic deleted":     {func(r *rig) { r.commit(meta.RemoveTopic(topicID)) }, nil},
		"replica removed":   {without3(1), nil},
		"replica unknown":   {without3(0), []string{".stray"}},
		"quorum recovered":  {without3(1_000_001), []string{".stray"}},
		"metadata is blank": {func(r *rig) { r.metadata = meta.NewBuilder(&meta.Image{}) }, []string{".stray"}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig, b1, _, b3 *broker) {
				r.configure("flush.messages", "1")
				b1.put("a")
				left := b3.crash()
				test.meanwhile(r)
				b3 = r.start(3, left)
				r.run(time.Second)
				equal(r, "files", b3.files(), test.left)
			})
		})
	}
}

func TestAMoveBetweenDirectoriesIsThrottledAndSurvivesATruncation(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.append(idempotent(0), true)
		b2.cut()
		b3.cut()
		b1.write(padded("dropped", 3000))
		equal(r, "directory", b1.log().Dir(), "/a")
		r.must(b1.Move(topicName, 0, "/b"))
		r.run(time.Second)
		equal(r, "directory under the throttle", b1.log().Dir(), "/a")
		r.elect(2, 1, 3)
		b3.heal()
		b2.put("b")
		r.run(3 * time.Second)
		equal(r, "directory", b1.log().Dir(), "/b")
		equal(r, "files left behind", b1.files(), nil)
		b2.heal()
		r.elect(1, 2, 3)
		equal(r, "offset of a retry", b1.append(idempotent(0), true).Offset, 0)
		r.wantLogs("a b")
	}, "log.dirs=/a,/b", "replica.alter.log.dirs.io.max.bytes.per.second=1000")
}
