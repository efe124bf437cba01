package apis_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// startGroups starts a node that has become the coordinator of every group.
func startGroups(t *testing.T, overrides ...string) (*client, topic) {
	c := start(t, append([]string{"offsets.topic.num.partitions=2", "group.initial.rebalance.delay.ms=0"}, overrides...)...)
	found := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	wantCode(t, "FindCoordinator", found.ErrorCode, nil)
	return c, c.create("events", 2)
}

// groupMember speaks the classic protocol, in the latest versions up to its own.
type groupMember struct {
	*client
	group, id        string
	version          int16
	generation       int32
	metadata         []byte
	rebalanceTimeout int32
}

func (c *client) groupMember(group string, version int16) *groupMember {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"events"}}
	return &groupMember{
		client: c.another(), group: group, version: version, metadata: subscription.AppendTo(nil), rebalanceTimeout: forever,
	}
}

func (m *groupMember) joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: m.version, Group: m.group, MemberID: m.id, ProtocolType: "consumer",
		SessionTimeoutMillis: forever, RebalanceTimeoutMillis: m.rebalanceTimeout,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: m.metadata}},
	}
}

func (m *groupMember) joined(want error) *kmsg.JoinGroupResponse {
	m.Helper()
	response := m.receive(m.joinRequest()).(*kmsg.JoinGroupResponse)
	wantCode(m, "join", response.ErrorCode, want)
	m.id, m.generation = response.MemberID, response.Generation
	return response
}

func (m *groupMember) join(want error) *kmsg.JoinGroupResponse {
	m.Helper()
	m.send(m.joinRequest())
	return m.joined(want)
}

func (m *groupMember) syncRequest(shares ...kmsg.SyncGroupRequestGroupAssignment) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: min(m.version, 5), Group: m.group, MemberID: m.id, Generation: m.generation,
		ProtocolType: new("consumer"), Protocol: new("range"), GroupAssignment: shares,
	}
}

func (m *groupMember) share() kmsg.SyncGroupRequestGroupAssignment {
	return kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id, MemberAssignment: []byte("for " + m.id)}
}

func (m *groupMember) synced() {
	m.Helper()
	response := m.receive(m.syncRequest()).(*kmsg.SyncGroupResponse)
	wantCode(m, "sync", response.ErrorCode, nil)
	equal(m, "assignment", response.MemberAssignment, m.share().MemberAssignment)
}

// settle makes a stable group of one member.
func (m *groupMember) settle() *groupMember {
	m.Helper()
	if m.version >= 4 {
		m.join(kerr.MemberIDRequired)
	}
	equal(m, "leader", m.join(nil).LeaderID, m.id)
	m.send(m.syncRequest(m.share()))
	m.synced()
	return m
}

func (m *groupMember) heartbeat() error {
	request := &kmsg.HeartbeatRequest{Version: min(m.version, 4), Group: m.group, MemberID: m.id, Generation: m.generation}
	return kerr.ErrorForCode(ask[*kmsg.HeartbeatResponse](m.client, request).ErrorCode)
}

func (c *client) describeGroup(group string, version int16) kmsg.DescribeGroupsResponseGroup {
	request := &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{group}, IncludeAuthorizedOperations: true}
	return ask[*kmsg.DescribeGroupsResponse](c, request).Groups[0]
}

func (c *client) awaitMembers(group string, want int) {
	c.Helper()
	nodetest.Eventually(c, func() error {
		if got := len(c.describeGroup(group, 6).Members); got != want {
			return fmt.Errorf("%d members, want %d", got, want)
		}
		return nil
	})
}

func (c *client) listGroups(request kmsg.ListGroupsRequest) (ids []string) {
	response := ask[*kmsg.ListGroupsResponse](c, &request)
	wantCode(c, "ListGroups", response.ErrorCode, nil)
	for _, group := range response.Groups {
		ids = append(ids, group.Group)
	}
	return ids
}

func (t topic) commit(group string, version int16, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: version, Group: group, Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Offset: offset, Metadata: new("note")},
		}}},
	}
}

func (c *client) commitOffset(request *kmsg.OffsetCommitRequest) error {
	return kerr.ErrorForCode(ask[*kmsg.OffsetCommitResponse](c, request).Topics[0].Partitions[0].ErrorCode)
}

func (c *client) fetchOffset(group string, t topic, version int16) (int64, error) {
	response := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: version, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{
			{Topic: t.name, TopicID: t.id, Partitions: []int32{0}},
		}}},
	})
	switch {
	case version < 8 && response.ErrorCode == 0:
		return response.Topics[0].Partitions[0].Offset, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	case version < 8:
		return 0, kerr.ErrorForCode(response.ErrorCode)
	case response.Groups[0].ErrorCode == 0:
		return response.Groups[0].Topics[0].Partitions[0].Offset, nil
	default:
		return 0, kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
}

func joinAsConsumer(group, member string, version int16) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: version, Group: group, MemberID: member, RebalanceTimeoutMillis: forever,
		SubscribedTopicNames: []string{"events"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (c *client) consumerHeartbeat(
	request *kmsg.ConsumerGroupHeartbeatRequest, want error,
) *kmsg.ConsumerGroupHeartbeatResponse {
	c.Helper()
	response := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, request)
	wantCode(c, "ConsumerGroupHeartbeat", response.ErrorCode, want)
	return response
}

func TestOffsetsCrossEveryPairOfVersions(t *testing.T) {
	c, events := startGroups(t)
	for commitVersion := int16(2); commitVersion <= 10; commitVersion++ {
		must(t, c.commitOffset(events.commit("g", commitVersion, int64(commitVersion))))
		for fetchVersion := int16(1); fetchVersion <= 10; fetchVersion++ {
			offset, err := c.fetchOffset("g", events, fetchVersion)
			must(t, err)
			equal(t, "offset", offset, int64(commitVersion))
		}
	}
	all := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{Version: 2, Group: "g"})
	equal(t, "metadata, with all topics", *all.Topics[0].Partitions[0].Metadata, "note")
	several := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "missing"}, {Group: "g"}},
	})
	equal(t, "topics of a missing group", len(several.Groups[0].Topics), 0)
	equal(t, "topic id", several.Groups[1].Topics[0].TopicID, events.id)

	deleted := ask[*kmsg.OffsetDeleteResponse](c, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: events.name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
	}})
	wantCode(t, "OffsetDelete", deleted.Topics[0].Partitions[0].ErrorCode, nil)
	offset, _ := c.fetchOffset("g", events, 10)
	equal(t, "a deleted offset", offset, -1)
	equal(t, "groups", c.listGroups(kmsg.ListGroupsRequest{}), []string{"g"})
}

func TestAClassicGroupLivesAndDiesInEveryVersion(t *testing.T) {
	c, _ := startGroups(t)
	for version := range int16(10) {
		m := c.groupMember("g", version).settle()
		must(t, m.heartbeat())
		described := c.describeGroup("g", min(version, 6))
		equal(t, "description", []string{described.State, described.Members[0].ClientID, described.Members[0].ClientHost},
			[]string{"Stable", "test", "/127.0.0.1"})
		if version >= 3 {
			equal(t, "authorized operations", described.AuthorizedOperations, 3400)
		}
		equal(t, "groups", c.listGroups(kmsg.ListGroupsRequest{Version: min(version, 5)}), []string{"g"})

		remove := &kmsg.DeleteGroupsRequest{Version: min(version, 3), Groups: []string{"g"}}
		inUse := ask[*kmsg.DeleteGroupsResponse](c, remove).Groups[0]
		wantCode(t, "deleting a group in use", inUse.ErrorCode, kerr.NonEmptyGroup)
		wantCode(t, "LeaveGroup", ask[*kmsg.LeaveGroupResponse](c, &kmsg.LeaveGroupRequest{
			Version: min(version, 5), Group: "g", MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}},
		}).ErrorCode, nil)
		wantCode(t, "deleting", ask[*kmsg.DeleteGroupsResponse](c, remove).Groups[0].ErrorCode, nil)
		wantCode(t, "deleting again", ask[*kmsg.DeleteGroupsResponse](c, remove).Groups[0].ErrorCode, kerr.GroupIDNotFound)
		equal[error](t, "heartbeat", m.heartbeat(), kerr.UnknownMemberID)
	}
}

func TestEachKindOfGroupHasItsOwnDescription(t *testing.T) {
	c, events := startGroups(t)
	c.groupMember("classic", 9).settle()
	must(t, c.commitOffset(events.commit("simple", 9, 1)))
	for version := range int16(2) {
		joined := c.consumerHeartbeat(joinAsConsumer("consumer", "m", version), nil)
		equal(t, "partitions", joined.Assignment.Topics[0].Partitions, []int32{0, 1})
		groups := ask[*kmsg.ConsumerGroupDescribeResponse](c, &kmsg.ConsumerGroupDescribeRequest{
			Version: version, Groups: []string{"consumer", "consumer", "classic", "missing", ""}, IncludeAuthorizedOperations: true,
		}).Groups
		equal(t, "description", []any{groups[0].State, groups[0].Members[0].ClientID, groups[0].AuthorizedOperations},
			[]any{"Stable", "test", int32(3400)})
		for i, want := range []error{nil, kerr.GroupIDNotFound, kerr.GroupIDNotFound, kerr.InvalidGroupID} {
			wantCode(t, "describing "+groups[i].Group, groups[i].ErrorCode, want)
		}
	}
	for _, group := range []string{"consumer", "missing"} {
		old, current := c.describeGroup(group, 5), c.describeGroup(group, 6)
		equal(t, group, []any{old.State, old.ErrorCode, current.ErrorCode}, []any{"Dead", int16(0), kerr.GroupIDNotFound.Code})
	}
	equal(t, "a simple group", c.describeGroup("simple", 6).State, "Empty")

	list := func(states, types []string) []string {
		return c.listGroups(kmsg.ListGroupsRequest{Version: 5, StatesFilter: states, TypesFilter: types})
	}
	equal(t, "by state", list([]string{" sTABLE", "other"}, nil), []string{"classic", "consumer"})
	equal(t, "by type", list(nil, []string{"Classic"}), []string{"classic", "simple"})
	equal(t, "by both", list([]string{"Empty"}, []string{"consumer"}), nil)
}

func TestBadGroupRequestsGetKafkasCodes(t *testing.T) {
	c, events := startGroups(t, "group.max.size=1", "group.consumer.max.size=1")
	stale := c.groupMember("classic", 3).settle()
	c.groupMember("classic", 3).join(kerr.GroupMaxSizeReached)
	stale.generation++
	equal[error](t, "a stale generation", stale.heartbeat(), kerr.IllegalGeneration)

	request := joinAsConsumer("consumer", "m", 1)
	request.MemberEpoch = c.consumerHeartbeat(request, nil).MemberEpoch + 1
	c.consumerHeartbeat(request, kerr.FencedMemberEpoch)
	c.consumerHeartbeat(joinAsConsumer("consumer", "other", 1), kerr.GroupMaxSizeReached)
	request = joinAsConsumer("expression", "m", 1)
	request.SubscribedTopicRegex = new("(")
	c.consumerHeartbeat(request, kerr.InvalidRegularExpression)

	commit := events.commit("wordy", 9, 1)
	commit.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
	equal[error](t, "long metadata", c.commitOffset(commit), kerr.OffsetMetadataTooLarge)

	nameless := c.groupMember("", 9)
	nameless.join(kerr.InvalidGroupID)
	equal[error](t, "heartbeat", nameless.heartbeat(), kerr.InvalidGroupID)
	wantCode(t, "sync", ask[*kmsg.SyncGroupResponse](c, nameless.syncRequest()).ErrorCode, kerr.InvalidGroupID)
	c.consumerHeartbeat(joinAsConsumer("", "m", 1), kerr.InvalidRequest)
	equal(t, "groups", c.listGroups(kmsg.ListGroupsRequest{}), []string{"classic", "consumer", "wordy"})
}

func TestAGroupIDMustFitARecordsKey(t *testing.T) {
	c, events := startGroups(t)
	longest := strings.Repeat("g", math.MaxInt16)
	sendLonger := func(request kmsg.Request) *client { // kmsg would not encode it
		other := c.another()
		other.write(resized(bytes.Replace(encode(request, 0), []byte("\x80\x80\x02"), []byte("\x81\x80\x02g"), 1)))
		return other
	}
	commit, join := events.commit(longest, 9, 1), c.groupMember(longest, 9).joinRequest()
	must(t, c.commitOffset(commit))
	refused := sendLonger(commit).receive(commit).(*kmsg.OffsetCommitResponse)
	wantCode(t, "commit", refused.Topics[0].Partitions[0].ErrorCode, kerr.InvalidGroupID)
	wantCode(t, "join", sendLonger(join).receive(join).(*kmsg.JoinGroupResponse).ErrorCode, kerr.InvalidGroupID)
	sendLonger(&kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{longest}}).expectClosed()
	equal(t, "groups", c.listGroups(kmsg.ListGroupsRequest{}), []string{longest})
}

func TestABrokerThatIsNotTheCoordinatorSaysSoInEveryVersion(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	for version := int16(2); version <= 9; version++ {
		_, err := c.fetchOffset("g", events, version-1)
		m := c.groupMember("g", version)
		m.join(kerr.NotCoordinator)
		equal(t, "errors", []error{err, m.heartbeat(), c.commitOffset(events.commit("g", version, 1))},
			slices.Repeat([]error{kerr.NotCoordinator}, 3))
	}
	equal(t, "groups", c.listGroups(kmsg.ListGroupsRequest{}), nil)
}

func TestAMemberThatVanishesMidRebalanceDoesNotStallTheRest(t *testing.T) {
	c, _ := startGroups(t)
	vanishing, other := c.groupMember("g", 3), c.groupMember("g", 3)
	vanishing.rebalanceTimeout, other.rebalanceTimeout = 100, 100
	vanishing.join(nil)
	must(t, vanishing.conn.Close())
	equal(t, "members", len(other.join(nil).Members), 1)
}

// Together the joins are larger than the memory budget and than the turns of large requests.
func TestWaitingMembersHoldNoMemoryAndNoTurn(t *testing.T) {
	c, _ := startGroups(t, "klamm.memory.budget.bytes=8388608")
	leader := c.groupMember("g", 3).settle()
	var others []*groupMember
	for i := range 12 {
		m := c.groupMember("g", 3)
		m.metadata = append(m.metadata, make([]byte, 1<<20)...)
		m.send(m.joinRequest())
		others = append(others, m)
		c.awaitMembers("g", i+2)
	}
	equal[error](t, "heartbeat", leader.heartbeat(), kerr.RebalanceInProgress)
	equal(t, "members", len(leader.join(nil).Members), 13)
	shares := []kmsg.SyncGroupRequestGroupAssignment{leader.share()}
	behind := kmsg.NewPtrApiVersionsRequest()
	for _, m := range others {
		m.joined(nil)
		m.send(m.syncRequest(), behind)
		shares = append(shares, m.share())
	}
	leader.send(leader.syncRequest(shares...), behind)
	for _, m := range append(others, leader) {
		m.synced()
		m.receive(behind)
	}
}

func TestAWaitingMemberDoesNotDelayTheStop(t *testing.T) {
	c, _ := startGroups(t)
	c.groupMember("g", 3).settle()
	waiting, gone := c.groupMember("g", 3), c.groupMember("g", 3)
	waiting.send(waiting.joinRequest())
	gone.send(gone.joinRequest())
	c.awaitMembers("g", 3)
	must(t, gone.conn.Close())
	must(t, c.node.Close())
}

func TestARecreatedTopicStartsWithNoOffsets(t *testing.T) {
	c, old := startGroups(t)
	must(t, c.commitOffset(old.commit("g", 9, 5)))
	c.remove(old)
	events := c.create(old.name, 1)
	equal[error](t, "a late commit", c.commitOffset(old.commit("g", 10, 6)), kerr.UnknownTopicID)
	offset, err := c.fetchOffset("g", events, 9)
	must(t, err)
	equal(t, "offset", offset, -1)
}

// BenchmarkOffsetCommit counts the allocations of the node alone, since its client makes none.
func BenchmarkOffsetCommit(b *testing.B) {
	c := startOnRealDisk(b, "offsets.topic.num.partitions=1")
	ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "group"})
	request := c.create("events", 1).commit("group", 9, 1)
	must(b, c.commitOffset(request))
	frame, reply := encode(request, 0), make([]byte, 1024)
	must(b, c.conn.SetReadDeadline(time.Time{}))
	b.ReportAllocs()
	for b.Loop() {
		c.write(frame)
		_, err := c.conn.Read(reply)
		must(b, err)
	}
}
