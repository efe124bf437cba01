package groups

import (
	"errors"
	"log/slog"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
	"github.com/klamm-io/klamm/internal/wire"
)

// What driver.offset gives in place of an offset.
const none, unstable int64 = -1, -88

type tester interface {
	coordtest.T
	Fatalf(format string, args ...any)
}

// driver runs a machine on a manual clock. It has the topics "a" and "b", of two partitions each.
type driver struct {
	*coordtest.Driver[*machine]
	t      tester
	counts counts
}

func drive(t tester, settings ...string) *driver {
	d := &driver{t: t}
	d.Driver = coordtest.New(t, func() *machine { return newMachine(slog.New(slog.DiscardHandler), &d.counts) },
		append([]string{"group.initial.rebalance.delay.ms=0"}, settings...)...)
	d.AddTopic("a", 2)
	d.AddTopic("b", 2)
	return d
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t tester, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantCode(t tester, what string, code int16, want error) {
	t.Helper()
	wantError(t, what, kerr.ErrorForCode(code), want)
}

// commitOf is a request for partition 0, from outside the group.
func commitOf(id, topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 9, Group: id, Generation: -1, RetentionTimeMillis: never,
		Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
		},
	}
}

func (d *driver) try(request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	asked, response := readOffsetCommit(request)
	d.Do(func(s *coord.Step) { d.Machine.commit(s, &asked) })
	return response
}

func (d *driver) expect(request *kmsg.OffsetCommitRequest, want error) {
	d.t.Helper()
	wantCode(d.t, "commit", d.try(request).Topics[0].Partitions[0].ErrorCode, want)
}

func (d *driver) commit(id, topic string, offset int64) {
	d.t.Helper()
	d.expect(commitOf(id, topic, offset), nil)
}

func txnCommitOf(id, topic string, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 5, Group: id, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}},
		},
	}
}

func (d *driver) expectInTransaction(producerID int64, request *kmsg.TxnOffsetCommitRequest, want error) {
	d.t.Helper()
	asked, response := readTxnOffsetCommit(request)
	d.DoInTransaction(producerID, func(s *coord.Step) { d.Machine.commit(s, &asked) })
	wantCode(d.t, "transactional commit", response.Topics[0].Partitions[0].ErrorCode, want)
}

func (d *driver) commitInTransaction(producerID int64, id, topic string, offset int64) {
	d.t.Helper()
	d.expectInTransaction(producerID, txnCommitOf(id, topic, offset), nil)
}

func (d *driver) fetch(f *fetch, id string, topics ...kmsg.OffsetFetchRequestGroupTopic) (answers []fetchedTopic, err error) {
	asked := kmsg.OffsetFetchRequestGroup{Group: id, MemberEpoch: -1, Topics: topics}
	d.Do(func(s *coord.Step) { answers, err = d.Machine.fetch(s, f, asked) })
	return answers, err
}

// offset reads partition 0.
func (d *driver) offset(id, topic string, stable bool) int64 {
	d.t.Helper()
	answers, err := d.fetch(&fetch{stable: stable}, id, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: []int32{0}})
	wantError(d.t, "fetch", err, nil)
	if p := answers[0].Partitions[0]; p.ErrorCode != kerr.UnstableOffsetCommit.Code {
		return p.Offset
	}
	return unstable
}

func (d *driver) wantOffset(id, topic string, want int64) {
	d.t.Helper()
	equal(d.t, "offset of "+id+" in "+topic, d.offset(id, topic, true), want)
}

// wantGroups takes "id kind state" for each group, in order.
func (d *driver) wantGroups(want ...string) {
	d.t.Helper()
	var got []string
	for g := range d.Machine.summaries {
		got = append(got, g.Group+" "+g.GroupType+" "+g.GroupState)
	}
	slices.Sort(got)
	equal(d.t, "groups", got, want)
}

// wantNothingStored checks that every record has had its tombstone.
func (d *driver) wantNothingStored() {
	d.t.Helper()
	d.Compact()
	equal(d.t, "records left", len(d.Log), 0)
	equal(d.t, "groups in memory", len(d.Machine.groups), 0)
	equal(d.t, "footprint", d.Machine.footprint(), 0)
}

func (d *driver) deleteGroup(id string) (err error) {
	for finished := false; !finished && err == nil; {
		d.Do(func(s *coord.Step) { finished, err = d.Machine.deleteGroup(s, id) })
	}
	return err
}

func (d *driver) deleteOffset(id, topic string) (err error) {
	request := &kmsg.OffsetDeleteRequest{Group: id, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
	}}
	var answers []kmsg.OffsetDeleteResponseTopic
	if d.Do(func(s *coord.Step) { answers, _, err = d.Machine.deleteOffsets(s, request) }); err != nil {
		return err
	}
	return kerr.ErrorForCode(answers[0].Partitions[0].ErrorCode)
}

// joinOf is a request of a consumer of "a", whose session outlasts any test of expiry.
func joinOf(id string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"a"}}
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: id, SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 1_800_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// join returns nil for a member that is left waiting.
func (d *driver) join(request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	reply := coord.NewReply[*kmsg.JoinGroupResponse]()
	d.Do(func(s *coord.Step) { d.Machine.join(s, wire.Caller{ClientID: "test"}, request, reply) })
	d.Advance(0)
	response, _ := reply.Value()
	return response
}

// joinAlone makes a stable classic group of one member.
func (d *driver) joinAlone(request *kmsg.JoinGroupRequest) (memberID string, generation int32) {
	d.t.Helper()
	joined := d.join(request)
	wantCode(d.t, "join", joined.ErrorCode, nil)
	all := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "a", Partitions: []int32{0, 1}}}}
	d.Do(func(s *coord.Step) {
		d.Machine.members(request.Group).Sync(s, &kmsg.SyncGroupRequest{
			Group: request.Group, Generation: joined.Generation, MemberID: joined.MemberID,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
				{MemberID: joined.MemberID, MemberAssignment: all.AppendTo(nil)},
			},
		}, coord.NewReply[*kmsg.SyncGroupResponse]())
	})
	return joined.MemberID, joined.Generation
}

func (d *driver) leave(id, memberID string) {
	d.Do(func(s *coord.Step) {
		d.Machine.members(id).Leave(s, &kmsg.LeaveGroupRequest{Group: id, MemberID: memberID})
	})
	d.Advance(0)
}

// heartbeatOf is a request of the member "m", which reads "a".
func heartbeatOf(id string, epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: id, MemberID: "m", MemberEpoch: epoch, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{"a"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (d *driver) heartbeat(id string, epoch int32, want error) (newEpoch int32) {
	d.t.Helper()
	return d.beat(heartbeatOf(id, epoch), want)
}

func (d *driver) beat(request *kmsg.ConsumerGroupHeartbeatRequest, want error) (newEpoch int32) {
	d.t.Helper()
	d.Do(func(s *coord.Step) {
		err := d.Machine.checkHeartbeat(s, wire.Caller{}, request)
		if err == nil {
			newEpoch = d.Machine.consumerHeartbeat(s, wire.Caller{}, request).MemberEpoch
		}
		wantError(d.t, "heartbeat", err, want)
	})
	return newEpoch
}
