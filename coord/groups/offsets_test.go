package groups

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

func TestOffsetsAreStoredAsKafkaStoresThem(t *testing.T) {
	const (
		topicID = "2c7879f1aa8a4ce4890b1a1806627774"
		// Kafka 4.4 wrote this one.
		plain    = "0004000000000000000500000003026d000001a2ae2a5bac" + "010010" + topicID
		expiring = "0004000000000000000500000003026d000001a2ae2a5bac" + "020010" + topicID + "904e08000001a2ae2a5bad"
	)
	d := drive(t)
	id, _ := hex.DecodeString(topicID)
	d.Apply(meta.CreateTopic(&meta.Topic{ID: uuid.UUID(id), Name: "t", Partitions: d.Image.Topic("a").Partitions})...)
	d.Now = time.UnixMilli(0x01a2ae2a5bac)
	request := commitOf("g", "t", 5)
	request.Topics[0].Partitions[0].LeaderEpoch, request.Topics[0].Partitions[0].Metadata = 3, new("m")
	d.expect(request, nil)
	request.RetentionTimeMillis = 1
	d.expect(request, nil)
	equal(t, "key", string(d.Log[0].Key), "\x00\x01\x00\x01g\x00\x01t\x00\x00\x00\x00")
	equal(t, "value", hex.EncodeToString(d.Log[0].Value), plain)
	equal(t, "value with a retention", hex.EncodeToString(d.Log[1].Value), expiring)

	d.Reload()
	answers, _ := d.fetch(&fetch{}, "g")
	equal(t, "read back", answers[0].Partitions, []fetchedPartition{{Offset: 5, LeaderEpoch: 3, Metadata: new("m")}})
}

func TestRecordsOfUnknownTypesAreSkipped(t *testing.T) {
	d := drive(t)
	d.Log = []coord.Entry{{Key: []byte("\x00\x63later"), Value: []byte("x"), ProducerID: -1}}
	d.Reload()
	equal(t, "groups", len(d.Machine.groups), 0)
}

func TestEachPartitionOfACommitHasItsOwnFate(t *testing.T) {
	d := drive(t, "offset.metadata.max.bytes=4")
	request := commitOf("g", "missing", 1)
	request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{
		Topic: "a", TopicID: d.Image.Topic("a").ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 2}, {Partition: -1}, {Partition: 1, Metadata: new("12345")}, {Offset: 7, Metadata: new("éééé")},
		},
	})
	for version, missing := range map[int16]error{9: kerr.UnknownTopicOrPartition, 10: kerr.UnknownTopicID} {
		request.Version = version
		response := d.try(request)
		wantCode(t, "a missing topic", response.Topics[0].Partitions[0].ErrorCode, missing)
		outOfRange := kerr.UnknownTopicOrPartition
		for i, want := range []error{outOfRange, outOfRange, kerr.OffsetMetadataTooLarge, nil} {
			wantCode(t, fmt.Sprint("partition at ", i), response.Topics[1].Partitions[i].ErrorCode, want)
		}
	}
	equal(t, "records", len(d.Log), 2)
	d.wantOffset("g", "a", 7)
}

func TestARefusedCommitLeavesNoGroup(t *testing.T) {
	d := drive(t)
	d.expect(commitOf("g", "missing", 1), kerr.UnknownTopicOrPartition)
	request := commitOf("g", "a", 1)
	request.Generation = 1
	d.expect(request, kerr.GroupIDNotFound)
	request.Version = 8
	d.expect(request, kerr.IllegalGeneration)
	request = commitOf(strings.Repeat("g", maxIDBytes), "a", 1)
	request.Topics = slices.Repeat(request.Topics, 600)
	d.expect(request, kerr.InvalidCommitOffsetSize)
	equal(t, "records", len(d.Log), 0)
	d.wantNothingStored()
}

func TestZombiesCannotCommit(t *testing.T) {
	d := drive(t)
	member, generation := d.joinAlone(joinOf("classic"))
	epoch := d.heartbeat("consumer", 0, nil)
	d.commit("simple", "a", 1)
	for _, c := range []struct {
		id, member      string
		generation      int32
		want, wantOfOld error // the second in a transaction, before v6
	}{
		{"classic", member, generation, nil, nil},
		{"classic", member, generation + 1, kerr.IllegalGeneration, kerr.IllegalGeneration},
		{"classic", "other", generation, kerr.UnknownMemberID, kerr.UnknownMemberID},
		{"consumer", "m", epoch, nil, nil},
		{"consumer", "m", epoch + 1, kerr.StaleMemberEpoch, kerr.IllegalGeneration},
		{"consumer", "other", epoch, kerr.UnknownMemberID, kerr.UnknownMemberID},
		{"simple", "m", 1, kerr.UnknownMemberID, kerr.UnknownMemberID},
		{"missing", "m", 1, kerr.GroupIDNotFound, kerr.IllegalGeneration},
	} {
		records := len(d.Log)
		plain, inTransaction := commitOf(c.id, "a", 2), txnCommitOf(c.id, "a", 2)
		plain.MemberID, plain.Generation = c.member, c.generation
		inTransaction.MemberID, inTransaction.Generation = c.member, c.generation
		d.expect(plain, c.want)
		d.expectInTransaction(1, inTransaction, c.wantOfOld)
		inTransaction.Version, inTransaction.Topics[0].TopicID = 6, d.Image.Topic("a").ID
		d.expectInTransaction(1, inTransaction, c.want)
		equal(t, "stored", len(d.Log) > records, c.want == nil)
	}
}

func TestAnEarlierEpochCommitsOnlyWhatItWasAssigned(t *testing.T) {
	d := drive(t)
	epoch := d.heartbeat("g", 0, nil)
	d.AddTopic("a", 3)
	d.Follow("a")
	d.Advance(2 * time.Second)
	equal(t, "a new epoch", d.heartbeat("g", epoch, nil) > epoch, true)
	request := commitOf("g", "a", 1)
	request.MemberID, request.Generation = "m", epoch
	d.expect(request, nil)
	request.Topics[0].Partitions[0].Partition = 2
	d.expect(request, kerr.StaleMemberEpoch)
}

func TestPendingOffsetsAreUnstableUntilTheirMarker(t *testing.T) {
	d := drive(t)
	d.commit("g", "a", 1)
	for _, committed := range []bool{false, true} {
		d.commitInTransaction(7, "g", "a", 2)
		d.EndTransaction(8, true)
		d.Reload()
		d.wantOffset("g", "a", unstable)
		d.wantOffset("g", "b", none)
		equal(t, "for a reader that does not mind", d.offset("g", "a", false), 1)
		d.EndTransaction(7, committed)
		d.wantOffset("g", "a", map[bool]int64{false: 1, true: 2}[committed])
	}
}

func TestARecreatedTopicInheritsNoOffsets(t *testing.T) {
	for name, notice := range map[string]func(*driver){
		"while loaded":   func(d *driver) { d.Follow("a") },
		"while unloaded": (*driver).Reload,
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t)
			expiring := commitOf("expiring", "a", 1)
			expiring.RetentionTimeMillis = time.Hour.Milliseconds()
			d.expect(expiring, nil)
			d.commit("plain", "a", 1)
			d.commit("plain", "b", 1)
			d.commitInTransaction(7, "pending", "a", 1)
			late := commitOf("late", "", 1)
			late.Version, late.Topics[0].TopicID = 10, d.Image.Topic("a").ID

			d.RemoveTopic("a")
			d.AddTopic("a", 2)
			d.expect(late, kerr.UnknownTopicID)
			for _, id := range []string{"expiring", "plain", "pending", "late"} {
				d.wantOffset(id, "a", none)
			}
			d.commit("quick", "a", 2)
			notice(d)
			d.Advance(time.Second)
			d.EndTransaction(7, true)
			d.Compact()
			equal(t, "records left", len(d.Log), 2)
			d.wantOffset("plain", "b", 1)
			d.wantOffset("quick", "a", 2)
		})
	}
}

func TestALaggingCoordinatorKeepsOffsetsOfTopicsThatItHasNotHeardOf(t *testing.T) {
	d := drive(t)
	earlier := d.Image
	d.RemoveTopic("a")
	d.AddTopic("a", 1)
	d.AddTopic("new", 1)
	d.commit("g", "a", 1)
	d.commit("g", "new", 2)
	d.Image = earlier
	d.Reload()
	d.Follow("a", "new")
	d.Advance(time.Hour)
	d.wantOffset("g", "a", 1)
	d.wantOffset("g", "new", 2)
}

func TestFetchByIDAndOfAllTopics(t *testing.T) {
	d := drive(t)
	d.commit("g", "b", 2)
	d.commit("g", "a", 1)
	d.AddTopic("pending", 1)
	d.commitInTransaction(7, "g", "pending", 3)
	a, b := d.Image.Topic("a").ID, d.Image.Topic("b").ID
	all, _ := d.fetch(&fetch{byID: true, stable: true}, "g")
	equal(t, "all", all, []fetchedTopic{
		{Topic: "a", TopicID: a, Partitions: []fetchedPartition{{Offset: 1, LeaderEpoch: -1, Metadata: new("")}}},
		{Topic: "b", TopicID: b, Partitions: []fetchedPartition{{Offset: 2, LeaderEpoch: -1, Metadata: new("")}}},
	})
	named, _ := d.fetch(&fetch{byID: true}, "g",
		kmsg.OffsetFetchRequestGroupTopic{TopicID: b, Partitions: []int32{0}},
		kmsg.OffsetFetchRequestGroupTopic{TopicID: uuid.New(), Partitions: []int32{0}})
	equal(t, "by id", named[0].Partitions, all[1].Partitions)
	wantCode(t, "an unknown id", named[1].Partitions[0].ErrorCode, kerr.UnknownTopicID)
}

func TestAFetchCannotMultiplyMetadataWithoutBound(t *testing.T) {
	d := drive(t)
	request := commitOf("g", "a", 1)
	request.Topics[0].Partitions[0].Metadata = new(strings.Repeat("m", 4096))
	d.expect(request, nil)
	_, err := d.fetch(&fetch{}, "g", kmsg.OffsetFetchRequestGroupTopic{Topic: "a", Partitions: make([]int32, 40_000)})
	wantError(t, "fetch", err, kerr.PolicyViolation)
}

func TestAFetchCountsThePartitionsOfUnknownTopics(t *testing.T) {
	unknown := kmsg.OffsetFetchRequestGroupTopic{Partitions: make([]int32, wire.MaxReplyBytes/fetchedBytes)}
	_, err := drive(t).fetch(&fetch{byID: true}, "g", unknown)
	wantError(t, "fetch", err, kerr.PolicyViolation)
}

func TestOffsetsAreDeletedOnlyWhereNobodyReads(t *testing.T) {
	d := drive(t)
	connect := joinOf("connect")
	connect.ProtocolType = "connect"
	d.joinAlone(connect)
	wantError(t, "another protocol", d.deleteOffset("connect", "b"), kerr.NonEmptyGroup)
	wantError(t, "a missing group", d.deleteOffset("missing", "b"), kerr.GroupIDNotFound)
	for id, join := range map[string]func(){
		"classic": func() { d.joinAlone(joinOf("classic")) }, "consumer": func() { d.heartbeat("consumer", 0, nil) },
	} {
		d.commit(id, "a", 1)
		d.commit(id, "b", 1)
		join()
		wantError(t, "a topic in use", d.deleteOffset(id, "a"), kerr.GroupSubscribedToTopic)
		wantError(t, "a missing topic", d.deleteOffset(id, "missing"), kerr.UnknownTopicOrPartition)
		wantError(t, "another topic", d.deleteOffset(id, "b"), nil)
		wantError(t, "the group", d.deleteGroup(id), kerr.NonEmptyGroup)
		d.wantOffset(id, "a", 1)
		d.wantOffset(id, "b", none)
	}
}
