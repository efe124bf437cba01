package groups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// driveExpiry keeps offsets for ten minutes, and checks every minute.
func driveExpiry(t *testing.T) *driver {
	return drive(t, "offsets.retention.minutes=10", "offsets.retention.check.interval.ms=60000")
}

func TestASimpleGroupsOffsetsExpireOneByOneAndThenTheGroup(t *testing.T) {
	d := driveExpiry(t)
	d.commit("g", "a", 1)
	d.Advance(5 * time.Minute)
	d.commit("g", "b", 1)
	d.Reload()
	d.Advance(4 * time.Minute)
	d.wantOffset("g", "a", 1)
	d.Advance(time.Minute)
	d.wantOffset("g", "a", none)
	d.wantOffset("g", "b", 1)
	d.Advance(5 * time.Minute)
	d.wantNothingStored()
	equal(t, "expirations", d.counts.expirations.Load(), 2)
}

func TestAClassicGroupsOffsetsLastFromWhenItEmptied(t *testing.T) {
	d := driveExpiry(t)
	d.commit("g", "a", 1)
	d.commit("g", "b", 1)
	member, _ := d.joinAlone(joinOf("g"))
	d.Advance(20 * time.Minute)
	d.wantOffset("g", "b", none)
	d.leave("g", member)
	d.Reload()
	d.Advance(9 * time.Minute)
	d.wantOffset("g", "a", 1)
	d.Advance(time.Minute)
	d.wantNothingStored()
}

func TestNothingExpiresWhileAGroupsTopicsAreUnknown(t *testing.T) {
	d := driveExpiry(t)
	d.commit("connect", "b", 1)
	d.commit("rebalancing", "b", 1)
	connect := joinOf("connect")
	connect.ProtocolType = "connect"
	d.joinAlone(connect)
	d.joinAlone(joinOf("rebalancing"))
	d.join(joinOf("rebalancing"))
	d.Advance(20 * time.Minute)
	d.wantOffset("connect", "b", 1)
	d.wantOffset("rebalancing", "b", 1)
}

func TestAConsumerGroupKeepsTheOffsetsThatItReads(t *testing.T) {
	d := driveExpiry(t)
	d.commit("g", "a", 1)
	d.commit("g", "b", 1)
	epoch := d.heartbeat("g", 0, nil)
	for range 40 {
		d.Advance(30 * time.Second)
		epoch = d.heartbeat("g", epoch, nil)
	}
	d.wantOffset("g", "a", 1)
	d.wantOffset("g", "b", none)
	d.heartbeat("g", -1, nil)
	d.Advance(time.Minute)
	d.wantNothingStored()
}

func TestACommitsOwnRetentionOverridesTheBrokers(t *testing.T) {
	d := driveExpiry(t)
	for topic, retention := range map[string]time.Duration{"a": time.Minute, "b": time.Hour} {
		request := commitOf("g", topic, 1)
		request.Version, request.RetentionTimeMillis = 2, retention.Milliseconds()
		d.expect(request, nil)
	}
	d.Reload()
	d.Advance(time.Minute)
	d.wantOffset("g", "a", none)
	d.Advance(58 * time.Minute)
	d.wantOffset("g", "b", 1)
}

func TestAJumpOfTheClockNeitherHastensNorHoldsOffsetsAndSessions(t *testing.T) {
	for _, by := range []time.Duration{1000 * time.Hour, -1000 * time.Hour} {
		d := driveExpiry(t)
		d.commit("g", "a", 1)
		own := commitOf("g", "b", 1)
		own.Version, own.RetentionTimeMillis = 2, (10 * time.Minute).Milliseconds()
		d.expect(own, nil)
		epoch := d.heartbeat("busy", 0, nil)
		d.Jump(by)
		d.Advance(40 * time.Second)
		d.heartbeat("busy", epoch, nil)
		d.Advance(4 * time.Minute)
		d.heartbeat("busy", epoch, kerr.GroupIDNotFound)
		d.wantOffset("g", "a", 1)
		d.wantOffset("g", "b", 1)
		d.Jump(-by)
		d.Advance(6 * time.Minute)
		d.wantNothingStored()
	}
}

func TestAnOpenTransactionHoldsOffExpiry(t *testing.T) {
	d := driveExpiry(t)
	d.commit("old", "a", 1)
	d.commitInTransaction(7, "old", "a", 2)
	d.commitInTransaction(7, "new", "a", 2)
	d.Advance(time.Hour)
	d.EndTransaction(7, true)
	d.wantOffset("old", "a", 2)
	d.wantOffset("new", "a", 2)
}

func TestATopicThatConcernsManyGroupsIsFollowedInSeveralSteps(t *testing.T) {
	for name, learn := range map[string]func(*driver){"serving": func(d *driver) { d.Follow("c") }, "loading": (*driver).Reload} {
		t.Run(name, func(t *testing.T) {
			d := drive(t)
			for i := range followBytes/maxIDBytes/2 + 10 { // each writes two records
				request := heartbeatOf(fmt.Sprintf("%0*d", maxIDBytes, i), 0)
				request.SubscribedTopicRegex = new("c")
				d.Do(func(s *coord.Step) { d.Machine.consumerHeartbeat(s, wire.Caller{}, request) })
			}
			unaware := func() (count int) {
				for _, g := range d.Machine.groups {
					if !g.mayRead("c") {
						count++
					}
				}
				return count
			}
			d.AddTopic("c", 1)
			learn(d)
			equal(t, "some groups are left after a step", unaware() > 0, true)
			d.Advance(time.Second)
			equal(t, "groups left in the end", unaware(), 0)
		})
	}
}

func TestLargeDeletionsTakeSeveralSteps(t *testing.T) {
	const partitions = 1000
	id := strings.Repeat("g", 1000)
	for name, remove := range map[string]func(*driver){
		"expiry": func(d *driver) {
			d.Advance(10 * time.Minute)
			equal(t, "a part is left after a step", len(d.Machine.groups[id].offsets["a"]) > partitions/2, true)
			d.Advance(time.Second)
		},
		"request": func(d *driver) { wantError(t, "delete", d.deleteGroup(id), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			d := driveExpiry(t)
			d.AddTopic("a", partitions)
			request := commitOf(id, "a", 1)
			for i := range int32(partitions) {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions,
					kmsg.OffsetCommitRequestTopicPartition{Partition: i})
			}
			d.expect(request, nil)
			remove(d)
			d.wantNothingStored()
		})
	}
}
