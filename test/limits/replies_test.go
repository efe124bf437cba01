package limits_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// leftUnread has several crowds ask, and read one byte of the reply. They stay until the test ends.
func (h *held) leftUnread(t *testing.T, crowds int, request kmsg.Request) {
	t.Helper()
	frame := frameOf(request)
	h.withstands(t, slices.Repeat(crowdOf(func() error {
		conn, err := connect(h.Address)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = conn.Close() })
		if _, err = conn.Write(frame); err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		return nil // answered or closed
	}), crowds)...)
}

// askPatiently asks again while the connection is closed for the crowd's unread replies.
func askPatiently[Response kmsg.Response](t *testing.T, h *held, request kmsg.Request) (response Response) {
	t.Helper()
	var err error
	broker.Await(t, "an answer", func() bool {
		response, err = ask[Response](h.Address, request)
		return !errors.Is(err, errClosed)
	})
	broker.Must(t, err)
	return response
}

func TestTheLargestRepliesOfSettings(t *testing.T) {
	h, topic := startHeld(t), kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: target}
	request := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: slices.Repeat([]kmsg.DescribeConfigsRequestResource{topic}, 40_000)}
	h.leftUnread(t, 1, request)
	h.AwaitOutput("klamm.memory.budget.bytes")
	last := askPatiently[*kmsg.DescribeConfigsResponse](t, h, request).Resources[len(request.Resources)-1]
	broker.Must(t, refusal{last.ErrorCode, last.ErrorMessage}.is(kerr.PolicyViolation, "over 64 MiB"))
}

func TestTheLargestRepliesOfOffsets(t *testing.T) {
	h, offsets := startHeld(t), kadm.Offsets{}
	offsets.Add(kadm.Offset{Topic: target, Metadata: strings.Repeat("m", 4096)})
	broker.Must(t, broker.Admin(t, h.Address).CommitAllOffsets(broker.Context(t), "crowd", offsets))
	group := func(repeats int) kmsg.OffsetFetchRequestGroup {
		return kmsg.OffsetFetchRequestGroup{Group: "crowd",
			Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: target, Partitions: make([]int32, repeats)}}}
	}
	h.leftUnread(t, 8, &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{group(4000)}})
	h.leftUnread(t, 1, &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{group(16_000)}})
	response := askPatiently[*kmsg.OffsetFetchResponse](t, h,
		&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{group(17_000)}})
	broker.Must(t, refusal{code: response.Groups[0].ErrorCode}.is(kerr.PolicyViolation, ""))
}

func TestTheLargestRepliesOfAGroup(t *testing.T) {
	h := startHeld(t)
	joined, err := ask[*kmsg.JoinGroupResponse](h.Address, joinOf(7<<20))
	broker.Must(t, errors.Join(err, kerr.ErrorForCode(joined.ErrorCode)))
	synced, err := ask[*kmsg.SyncGroupResponse](h.Address, &kmsg.SyncGroupRequest{
		Group: "crowd", Generation: joined.Generation, MemberID: joined.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: make([]byte, 7<<20)}},
	})
	broker.Must(t, errors.Join(err, kerr.ErrorForCode(synced.ErrorCode)))
	h.leftUnread(t, 8, &kmsg.DescribeGroupsRequest{Groups: []string{"crowd"}})
}

func TestTheLargestRepliesOfPartitions(t *testing.T) {
	h := startHeld(t)
	_, err := broker.Admin(t, h.Address).CreateTopic(broker.Context(t), 20_000, 1, nil, "wide")
	broker.Must(t, err)
	h.leftUnread(t, 16, &kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: new("wide")}}})
	h.leftUnread(t, 16, &kmsg.DescribeLogDirsRequest{Version: 4})
}

func fetchOf(partitions int32) *kmsg.FetchRequest {
	topic := kmsg.FetchRequestTopic{Topic: target}
	for index := range partitions {
		topic.Partitions = append(topic.Partitions,
			kmsg.FetchRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 30})
	}
	return &kmsg.FetchRequest{Version: 11, ReplicaID: -1, MaxBytes: 1 << 30, Topics: []kmsg.FetchRequestTopic{topic}}
}

func TestTheLargestRepliesOfRecords(t *testing.T) {
	h := startHeld(t)
	producer := broker.Client(t, h.Address, kgo.DefaultProduceTopic(target), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 64 {
		broker.Must(t, producer.ProduceSync(broker.Context(t), kgo.SliceRecord(make([]byte, 900<<10))).FirstErr())
	}
	h.leftUnread(t, 16, fetchOf(1))
}

func TestTheLargestFetchSessions(t *testing.T) {
	h := startHeld(t)
	h.leftUnread(t, 2, fetchOf(maxPartitions))
	h.AwaitOutput("klamm.memory.budget.bytes")
}
