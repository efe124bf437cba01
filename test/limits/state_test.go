package limits_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// fill has the crowd add numbered things until each of it is refused, and returns how many were taken.
func (h *held) fill(t *testing.T, want *kerr.Error, add func(context.Context, kmsg.Requestor, int64) (code int16, err error)) int64 {
	t.Helper()
	var next, taken atomic.Int64
	h.withstands(t, crowdOf(func() error {
		client, err := kgo.NewClient(kgo.SeedBrokers(h.Address), kgo.MaxVersions(kversion.V3_5_0()),
			kgo.RequestTimeoutOverhead(broker.Patience))
		if err != nil {
			return err
		}
		defer client.Close()
		for {
			switch code, err := add(t.Context(), client.SeedBrokers()[0], next.Add(1)); {
			case err != nil:
				return err
			case code == 0:
				taken.Add(1)
			case !kerr.IsRetriable(kerr.ErrorForCode(code)):
				return refusal{code: code}.is(want, "")
			}
		}
	})...)
	return taken.Load()
}

func TestAPartitionFullOfGroups(t *testing.T) {
	h := startHeld(t, "offsets.topic.num.partitions=1")
	taken := h.fill(t, kerr.InvalidCommitOffsetSize, func(ctx context.Context, to kmsg.Requestor, i int64) (int16, error) {
		response, err := (&kmsg.OffsetCommitRequest{Group: fmt.Sprint("group-", i), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: target, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}},
		}}).RequestWith(ctx, to)
		if err != nil {
			return 0, err
		}
		return response.Topics[0].Partitions[0].ErrorCode, nil
	})
	if taken+1 != 100_000 {
		t.Errorf("%d groups were taken besides the bystander's", taken)
	}
	h.AwaitOutput("Refusing new groups")
	h.leftUnread(t, 4, &kmsg.ListGroupsRequest{Version: 5})
}

func TestAPartitionFullOfTransactionalIDs(t *testing.T) {
	h, padding := startHeld(t, "transaction.state.log.num.partitions=1"), strings.Repeat("x", 32_000)
	found, err := ask[*kmsg.FindCoordinatorResponse](h.Address, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "x", CoordinatorType: 1})
	broker.Must(t, errors.Join(err, kerr.ErrorForCode(found.ErrorCode)))
	taken := h.fill(t, kerr.PolicyViolation, initProducer(padding))
	if mib := taken * int64(len(padding)) >> 20; mib < 120 || mib > 128 {
		t.Errorf("%d MiB of ids were taken", mib)
	}
	h.leftUnread(t, 1, &kmsg.ListTransactionsRequest{})
	h.AwaitOutput("a ListTransactions reply would take")
}

// No partition of the internal topics is near its own limit. The broker must then load all that it has taken.
func TestABrokerFullOfGroupsAndTransactionalIDs(t *testing.T) {
	h, padding := startHeld(t), strings.Repeat("x", 4000)
	found, err := ask[*kmsg.FindCoordinatorResponse](h.Address, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "x", CoordinatorType: 1})
	broker.Must(t, errors.Join(err, kerr.ErrorForCode(found.ErrorCode)))
	_, err = broker.Admin(t, h.Address).CreateTopic(broker.Context(t), 100, 1, nil, "wide")
	broker.Must(t, err)
	commit := func(topic string, partitions int) func(context.Context, kmsg.Requestor, int64) (int16, error) {
		return func(ctx context.Context, to kmsg.Requestor, i int64) (int16, error) {
			offsets := kmsg.OffsetCommitRequestTopic{Topic: topic}
			for index := range int32(partitions) {
				offsets.Partitions = append(offsets.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Metadata: &padding})
			}
			response, err := (&kmsg.OffsetCommitRequest{
				Group: fmt.Sprint(padding, i), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{offsets},
			}).RequestWith(ctx, to)
			if err != nil {
				return 0, err
			}
			return response.Topics[0].Partitions[0].ErrorCode, nil
		}
	}
	groups := h.fill(t, kerr.InvalidCommitOffsetSize, commit(target, 1))
	h.AwaitOutput("The coordinators' memory is full")
	ids := h.fill(t, kerr.PolicyViolation, initProducer(padding))
	widened := h.fill(t, kerr.InvalidCommitOffsetSize, commit("wide", 100))
	if groups < 10_000 || ids > 0 || widened == 0 || widened >= groups {
		t.Errorf("%d groups and then %d ids were taken, and %d groups could grow", groups, ids, widened)
	}
	h.Kill()
	h.Start()
	h.serves(t)
	broker.Await(t, "every group", func() bool {
		listed, err := ask[*kmsg.ListGroupsResponse](h.Address, &kmsg.ListGroupsRequest{})
		return err == nil && listed.ErrorCode == 0 && int64(len(listed.Groups)) == groups+1
	})
	t.Logf("peak after loading: %d MiB", h.lives(t))
}

func initProducer(prefix string) func(context.Context, kmsg.Requestor, int64) (int16, error) {
	return func(ctx context.Context, to kmsg.Requestor, i int64) (int16, error) {
		response, err := (&kmsg.InitProducerIDRequest{
			TransactionalID: new(fmt.Sprint(prefix, i)), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
		}).RequestWith(ctx, to)
		if err != nil {
			return 0, err
		}
		return response.ErrorCode, nil
	}
}

func joinOf(metadataBytes int) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "crowd", SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "test",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "test", Metadata: make([]byte, metadataBytes)}},
	}
}

func TestAGroupFullOfMetadata(t *testing.T) {
	h, join := startHeld(t), joinOf(7<<20)
	first, err := ask[*kmsg.JoinGroupResponse](h.Address, join)
	broker.Must(t, errors.Join(err, kerr.ErrorForCode(first.ErrorCode)))
	second, err := connect(h.Address) // it waits for the first to join again
	broker.Must(t, err)
	defer func() { _ = second.Close() }()
	_, err = second.Write(frameOf(join))
	broker.Must(t, err)
	broker.Await(t, "the second member", func() bool {
		described, err := ask[*kmsg.DescribeGroupsResponse](h.Address, &kmsg.DescribeGroupsRequest{Groups: []string{"crowd"}})
		return err == nil && len(described.Groups[0].Members) == 2
	})
	h.withstands(t, crowdOf(func() error {
		response, err := ask[*kmsg.JoinGroupResponse](h.Address, join)
		return errors.Join(err, refusal{code: response.ErrorCode}.is(kerr.GroupMaxSizeReached, ""))
	})...)
}

func TestMorePartitionsThanTheClusterMayHave(t *testing.T) {
	h := startHeld(t)
	h.withstands(t, crowdOf(func() error {
		created, err := ask[*kmsg.CreateTopicsResponse](h.Address, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000,
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "vast", NumPartitions: math.MaxInt32, ReplicationFactor: 1}}})
		if err != nil {
			return err
		}
		grown, err := ask[*kmsg.CreatePartitionsResponse](h.Address, &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 60_000,
			Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: target, Count: math.MaxInt32}}})
		if err != nil {
			return err
		}
		return errors.Join(
			refusal{created.Topics[0].ErrorCode, created.Topics[0].ErrorMessage}.is(kerr.PolicyViolation, "klamm.max.partitions"),
			refusal{grown.Topics[0].ErrorCode, grown.Topics[0].ErrorMessage}.is(kerr.PolicyViolation, "klamm.max.partitions"))
	})...)
}
