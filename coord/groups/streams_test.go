package groups

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/streams"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

func driveStreams(t *testing.T, settings ...string) *driver {
	return drive(t, append(settings, "group.streams.initial.rebalance.delay.ms=0")...)
}

// stream is a heartbeat of the member "m" of the streams group "g", which reads "a".
func (d *driver) stream(epoch int32, want error) {
	d.t.Helper()
	d.streamAs("g", "m", epoch, want)
}

func (d *driver) streamAs(id, memberID string, epoch int32, want error) {
	d.t.Helper()
	none := []kmsg.TaskIDs{}
	request := &kmsg.StreamsGroupHeartbeatRequest{
		Group: id, MemberID: memberID, MemberEpoch: epoch, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
	}
	if epoch == 0 {
		request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SourceTopics: []string{"a"}}},
		}
	}
	heartbeat, err := streams.ReadHeartbeat(request)
	wantError(d.t, "request", err, nil)
	d.Do(func(s *coord.Step) { _, _, err = d.Machine.streamsHeartbeat(s, wire.Caller{}, heartbeat) })
	wantError(d.t, "streams heartbeat", err, want)
}

func TestAStoppedApplicationChangesItsProtocolAndKeepsItsOffsets(t *testing.T) {
	d := driveStreams(t)
	survives := func(want string) {
		t.Helper()
		for range 2 {
			d.wantGroups(want)
			d.Reload()
			d.Compact()
		}
		d.wantOffset("g", "a", 1)
	}
	d.commit("g", "a", 1)
	member, _ := d.joinAlone(joinOf("g"))
	d.stream(0, kerr.GroupIDNotFound)
	d.leave("g", member)
	d.stream(2, kerr.GroupIDNotFound)
	d.stream(0, nil)
	survives("g streams Stable")

	wantCode(t, "join", d.join(joinOf("g")).ErrorCode, kerr.InconsistentGroupProtocol)
	d.leave("g", "m")
	survives("g streams Stable")
	d.stream(-1, nil)
	d.heartbeat("g", 0, kerr.GroupIDNotFound)
	survives("g streams Empty")
	member, _ = d.joinAlone(joinOf("g"))
	survives("g classic Stable")

	d.leave("g", member)
	d.heartbeat("g", 0, nil)
	d.heartbeat("g", -1, nil)
	d.stream(0, kerr.GroupIDNotFound)
	wantError(t, "delete", d.deleteGroup("g"), nil)
	d.wantNothingStored()
}

func TestAStreamsGroupKeepsTheOffsetsOfItsSourcesWhileItRuns(t *testing.T) {
	d := driveStreams(t, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=1000")
	d.commit("g", "a", 1)
	d.commit("g", "b", 2)
	d.stream(0, nil)
	wantError(t, "delete", d.deleteGroup("g"), kerr.NonEmptyGroup)
	wantError(t, "delete an offset", d.deleteOffset("g", "a"), kerr.GroupSubscribedToTopic)
	for range 2 {
		d.Advance(40 * time.Second)
		d.stream(2, nil)
	}
	d.wantOffset("g", "a", 1)
	d.wantOffset("g", "b", none)
	equal(t, "rebalances", d.counts.rebalances[streamsRecord].Load(), 1)
	d.Advance(time.Minute)
	d.wantNothingStored()
}

func TestStreamsGroupsNeedTheirLevelAndTheirProtocol(t *testing.T) {
	d := drive(t)
	wantError(t, "by default", streams.CheckEnabled(d.Settings, d.Image), nil)
	wantError(t, "at an older level", streams.CheckEnabled(d.Settings, &meta.Image{Level: meta.LevelQueues - 1}), kerr.UnsupportedVersion)
	d = drive(t, "group.coordinator.rebalance.protocols=classic,consumer")
	wantError(t, "turned off", streams.CheckEnabled(d.Settings, d.Image), kerr.UnsupportedVersion)
}
