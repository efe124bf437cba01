package groups

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

func (d *driver) joinShare(id, memberID string, want error, topics ...string) {
	d.t.Helper()
	d.Do(func(s *coord.Step) {
		g := d.Machine.entry(id)
		defer d.Machine.settle(g)
		_, err := d.Machine.shareOf(g).Heartbeat(s, wire.Caller{},
			&kmsg.ShareGroupHeartbeatRequest{GroupID: id, MemberID: memberID, SubscribedTopicNames: topics})
		wantError(d.t, "share heartbeat", err, want)
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestFootprintsAreNearTheHeapAndEndWithTheirGroups(t *testing.T) {
	names := make([]string, 100)
	for i := range names {
		names[i] = fmt.Sprint("topic-", i)
	}
	subscribe := func(pattern *string, topics ...string) func(*driver, string) {
		return func(d *driver, id string) {
			request := heartbeatOf(id, 0)
			request.SubscribedTopicNames, request.SubscribedTopicRegex = topics, pattern
			d.beat(request, nil)
		}
	}
	for name, add := range map[string]func(d *driver, id string){
		"an offset": func(d *driver, id string) { d.commit(id, "a", 1) },
		"many offsets": func(d *driver, id string) {
			request := commitOf(id, "wide", 1)
			for i := range int32(100) {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: i})
			}
			d.expect(request, nil)
		},
		"a pending offset": func(d *driver, id string) { d.commitInTransaction(7, id, "a", 1) },
		"classic":          func(d *driver, id string) { d.joinAlone(joinOf(id)) },
		"a classic member's other protocol": func(d *driver, id string) {
			request := joinOf(id)
			request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: "other", Metadata: make([]byte, 16<<10)})
			d.joinAlone(request)
		},
		"consumer":        subscribe(nil, "a"),
		"many partitions": subscribe(nil, "wide"),
		"many names":      subscribe(nil, names...),
		"a pattern":       subscribe(new("a|" + strings.Repeat("x", 1000))),
		"share":           func(d *driver, id string) { d.joinShare(id, "m", nil, "a") },
		"streams":         func(d *driver, id string) { d.streamAs(id, "m", 0, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			const groups = 300
			d := driveStreams(t)
			d.AddTopic("wide", 100)
			before := liveHeap()
			for i := range groups {
				add(d, fmt.Sprint("group-", i))
			}
			d.Follow("a") // which compiles the patterns
			d.Log = nil
			heap, estimate := (liveHeap()-before)/groups, d.Machine.footprint()/groups
			if t.Logf("a group takes %d bytes, and counts as %d", heap, estimate); estimate < heap*4/5 || estimate > 2*heap {
				t.Error("the estimate is too far off")
			}
			d.EndTransaction(7, false)
			d.Advance(time.Hour)
			for id, g := range d.Machine.groups {
				if g.isShare() {
					d.Do(func(s *coord.Step) { d.Machine.remove(s, g) })
				} else {
					wantError(t, "delete", d.deleteGroup(id), nil)
				}
			}
			d.wantNothingStored()
		})
	}
}

func TestAFullBrokerRefusesNewGroupsAndThenGrowth(t *testing.T) {
	d, full := driveStreams(t), kerr.GroupMaxSizeReached
	d.commit("simple", "a", 1)
	d.FillRoom(40)
	d.expect(commitOf("new", "a", 1), kerr.InvalidCommitOffsetSize)
	wantCode(t, "join", d.join(joinOf("new")).ErrorCode, full)
	d.heartbeat("new", 0, full)
	d.streamAs("new", "m", 0, full)
	d.commit("simple", "b", 1)
	d.joinAlone(joinOf("simple"))

	d.FillRoom(0)
	d.commit("offsets", "a", 1)
	rejoin := joinOf("classic")
	rejoin.MemberID, _ = d.joinAlone(rejoin)
	epoch := d.heartbeat("consumer", 0, nil)
	d.joinShare("share", "m", nil, "a")
	d.streamAs("streams", "m", 0, nil)
	d.FillRoom(50)
	d.Reload()
	before := d.Machine.footprint()

	d.commit("offsets", "a", 2)
	d.expect(commitOf("offsets", "b", 1), kerr.InvalidCommitOffsetSize)
	longer := commitOf("offsets", "a", 3)
	longer.Topics[0].Partitions[0].Metadata = new("more")
	d.expect(longer, kerr.InvalidCommitOffsetSize)
	d.wantOffset("offsets", "a", 2)
	d.heartbeat("offsets", 0, full)

	d.joinAlone(rejoin)
	wantCode(t, "a new classic member", d.join(joinOf("classic")).ErrorCode, full)

	d.heartbeat("consumer", epoch, nil)
	wantCode(t, "a classic member of a consumer group", d.join(joinOf("consumer")).ErrorCode, full)
	other, wider := heartbeatOf("consumer", 0), heartbeatOf("consumer", epoch)
	other.MemberID, wider.SubscribedTopicNames = "other", []string{strings.Repeat("a", 100)}
	d.beat(other, full)

	d.joinShare("share", "m", nil, "a")
	d.joinShare("share", "other", full, "a")

	d.streamAs("streams", "m", 0, nil)
	d.streamAs("streams", "other", 0, full)

	d.FillRoom(67)
	d.heartbeat("consumer", epoch, nil)
	d.beat(wider, full)
	d.joinShare("share", "m", nil, "a")
	d.joinShare("share", "m", full, "a", "b")
	equal(t, "footprint", d.Machine.footprint(), before)
}

// A broker that takes over a failed one's groups is at half of its memory by design.
func TestMembersOutliveAFailoverToAFullBroker(t *testing.T) {
	d := driveStreams(t)
	rejoin := joinOf("classic") // Java's consumer offers two protocols, and only the chosen one is stored
	rejoin.Protocols = append(rejoin.Protocols, kmsg.JoinGroupRequestProtocol{Name: "other", Metadata: make([]byte, 30)})
	rejoin.MemberID, _ = d.joinAlone(rejoin)
	epoch := d.heartbeat("consumer", 0, nil)
	d.joinShare("share", "m", nil, "a")
	d.FillRoom(50)
	d.Reload()

	joined := d.join(rejoin)
	wantCode(t, "a classic member's next join", joined.ErrorCode, nil)
	sync := &kmsg.SyncGroupRequest{
		Group: "classic", MemberID: rejoin.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: rejoin.MemberID, MemberAssignment: make([]byte, 100)}},
	}
	reply := coord.NewReply[*kmsg.SyncGroupResponse]()
	d.Do(func(s *coord.Step) { d.Machine.members("classic").Sync(s, sync, reply) })
	synced, _ := reply.Value()
	wantCode(t, "a larger assignment", synced.ErrorCode, nil)
	first := commitOf("classic", "a", 1)
	first.MemberID, first.Generation = rejoin.MemberID, joined.Generation
	d.expect(first, nil)

	wider := heartbeatOf("consumer", epoch)
	wider.SubscribedTopicNames = []string{"a", "b"}
	d.beat(wider, nil)
	d.joinShare("share", "m", nil, "a", "b")
}
