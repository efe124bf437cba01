//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	watchInterval = 100 * time.Millisecond
	// The timestamps by which ListOffsets asks for the ends of a partition.
	latest, earliest, earliestLocal = -1, -2, -4

	readUncommitted, readCommitted = 0, 1
)

// watcher sends each request once, in versions that name topics and one group.
func (c *cluster) watcher() *kgo.Client {
	return c.client(kgo.RequestRetries(0), kgo.MaxVersions(kversion.V2_8_0()))
}

// memberOptions are the watcher's for a member that sends its own heartbeats, which need newer versions.
func memberOptions() []kgo.Opt {
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.FindCoordinator.Int16(), 3)
	return []kgo.Opt{kgo.RequestRetries(0), kgo.MaxVersions(versions)}
}

// watchEnds asks for end offsets, always under the latest leader epoch that it has heard of.
func (l *load) watchEnds(ctx context.Context, client *kgo.Client) {
	known := map[history.Partition]partitionState{}
	for ; ctx.Err() == nil; time.Sleep(watchInterval) {
		for partition, state := range describe(ctx, client) {
			if state.Leader < 0 || len(state.ISR) < minISR {
				l.degraded.Add(1)
			}
			if state.Leader < 0 || state.LeaderEpoch < known[partition].LeaderEpoch {
				continue
			}
			known[partition] = state
			if end, err := listOffset(ctx, client, partition.Topic, state, latest, readUncommitted); err == nil {
				l.history.SawEnd("the watcher", partition, end)
				l.endsSeen.Add(1)
			}
		}
	}
}

// comesTrue is a short wait for what may never happen, such as the end of a move among faults.
func comesTrue(ctx context.Context, reached func() bool) bool {
	for deadline := time.Now().Add(10 * time.Second); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(watchInterval) {
		if reached() {
			return true
		}
	}
	return false
}

type partitionState = kmsg.MetadataResponseTopicPartition

// describe returns nothing if the broker that it asks does not answer.
func describe(ctx context.Context, client kmsg.Requestor) map[history.Partition]partitionState {
	states := map[history.Partition]partitionState{}
	if response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client); err == nil {
		for _, topic := range response.Topics {
			for _, state := range topic.Partitions {
				if !strings.HasPrefix(*topic.Topic, fleeting) {
					states[history.Partition{Topic: *topic.Topic, Index: state.Partition}] = state
				}
			}
		}
	}
	return states
}

func listOffset(
	ctx context.Context, client *kgo.Client, topic string, state partitionState, at int64, isolation int8,
) (int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
		{Partition: state.Partition, CurrentLeaderEpoch: state.LeaderEpoch, Timestamp: at},
	}}}
	response, err := request.RequestWith(ctx, client.Broker(int(state.Leader)))
	if err != nil {
		return 0, err
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}

// localStart is the first offset on any replica's disk.
func localStart(ctx context.Context, replica *kgo.Broker, p history.Partition) (int64, error) {
	const anyReplica = -2
	response, err := (&kmsg.ListOffsetsRequest{ReplicaID: anyReplica, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic:      p.Topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.Index, CurrentLeaderEpoch: -1, Timestamp: earliestLocal}},
	}}}).RequestWith(ctx, replica)
	if err != nil {
		return 0, err
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}

func (l *load) watchOffsets(ctx context.Context, client *kgo.Client) {
	for ; ctx.Err() == nil; time.Sleep(watchInterval) {
		for _, name := range groupNames() {
			if l.readOffsets(ctx, client, name) == nil {
				l.offsetsSeen.Add(1)
			}
		}
	}
}

func findCoordinator(ctx context.Context, client *kgo.Client, group string) (*kgo.Broker, error) {
	found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKey: group}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	return client.Broker(int(found.NodeID)), kerr.ErrorForCode(found.ErrorCode)
}

// readOffsets asks a coordinator that has first shown that it is not deposed, and fails unless all are stable.
func (l *load) readOffsets(ctx context.Context, client *kgo.Client, group string) error {
	coordinator, err := findCoordinator(ctx, client, group)
	if err != nil {
		return err
	}
	since := l.history.Now()
	witnessed, err := (&kmsg.OffsetCommitRequest{
		Group: history.Witness(group), Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: plain, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}}},
	}).RequestWith(ctx, coordinator)
	if err == nil {
		err = kerr.ErrorForCode(witnessed.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("the witness's commit: %w", err)
	}
	response, err := (&kmsg.OffsetFetchRequest{
		Group: group, RequireStable: true,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: plain, Partitions: []int32{0, 1, 2}}},
	}).RequestWith(ctx, coordinator)
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	for _, p := range response.Topics[0].Partitions {
		if err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
			l.history.SawOffset(group, history.Partition{Topic: plain, Index: p.Partition}, since, p.Offset)
		}
	}
	return err
}
