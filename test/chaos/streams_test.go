//go:build linux

package chaos_test

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

const streamsGroup = "streams"

// streamsMember is a thread of an application with one stateful task for each partition of the plain topic. franz-go
// has no such client, so this one sends each request itself, once.
type streamsMember struct {
	client          *kgo.Client
	group, id       string
	epoch           int32
	active, standby []kmsg.TaskIDs
}

func newStreamsMember(group string, options []kgo.Opt) (*streamsMember, error) {
	client, err := kgo.NewClient(append(options, memberOptions()...)...)
	none := []kmsg.TaskIDs{}
	return &streamsMember{client: client, group: group, id: cryptorand.Text(), active: none, standby: none}, err
}

// heartbeat reports whether the member has been given its tasks anew. It gives up the others at once.
func (s *streamsMember) heartbeat(ctx context.Context, coordinator *kgo.Broker) (assigned bool, _ error) {
	request := &kmsg.StreamsGroupHeartbeatRequest{
		Group: s.group, MemberID: s.id, MemberEpoch: s.epoch, RebalanceTimeoutMillis: int32(timeout.Milliseconds()),
		ActiveTasks: s.active, StandbyTasks: s.standby, WarmupTasks: []kmsg.TaskIDs{},
	}
	if s.epoch == 0 {
		request.ProcessID = &s.id
		request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
				SubtopologyID: "0", SourceTopics: []string{plain}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: compacted}},
			}},
		}
	}
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		return false, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return false, err
	}
	if s.epoch = response.MemberEpoch; response.ActiveTasks != nil {
		s.active, s.standby = response.ActiveTasks, append([]kmsg.TaskIDs{}, response.StandbyTasks...)
	}
	return response.ActiveTasks != nil, nil
}

func (s *streamsMember) leave(ctx context.Context) {
	if coordinator, err := findCoordinator(ctx, s.client, s.group); err == nil {
		s.epoch = -1
		_, _ = s.heartbeat(ctx, coordinator) // or else its session ends
	}
}

func (s *streamsMember) commit(ctx context.Context, coordinator *kgo.Broker, p history.Partition, offset int64) error {
	response, err := (&kmsg.OffsetCommitRequest{
		Group: s.group, MemberID: s.id, Generation: s.epoch, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: p.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.Index, Offset: offset, LeaderEpoch: -1}},
		}},
	}).RequestWith(ctx, coordinator)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// stream is one life of a member of the streams group, which lasts until it is fenced.
func stream(ctx context.Context, w *worker) error {
	s, err := newStreamsMember(streamsGroup, w.options())
	if err != nil {
		return err
	}
	defer s.client.Close()
	var coordinator *kgo.Broker
	for ; ctx.Err() == nil; time.Sleep(2 * workInterval) {
		if w.misbehaves() {
			if w.history.Remark("%s ends", w.name); rand.IntN(2) == 0 {
				s.leave(ctx)
			}
			return nil
		}
		if coordinator == nil {
			coordinator, err = findCoordinator(ctx, s.client, s.group)
		}
		if err == nil {
			err = s.work(ctx, w, coordinator)
		}
		if refusal, answered := errors.AsType[*kerr.Error](err); answered && !refusal.Retriable {
			return err
		} else if err != nil {
			coordinator = nil
		}
	}
	return nil
}

// work commits an offset for each task. Since no two commits have the same, a read tells which one counts.
func (s *streamsMember) work(ctx context.Context, w *worker, coordinator *kgo.Broker) error {
	assigned, err := s.heartbeat(ctx, coordinator)
	if err != nil {
		return err
	}
	var claims []history.Claim
	for _, tasks := range s.active {
		for _, index := range tasks.Partitions {
			claim := history.Claim{Group: s.group, Member: w.name, Epoch: s.epoch, Partition: history.Partition{Topic: plain, Index: index}}
			if claims = append(claims, claim); assigned {
				w.history.Assigned(claim)
			}
		}
	}
	for _, claim := range claims {
		offset := w.streamed.Add(1)
		commit := w.history.Commit(claim, offset)
		if err := s.commit(ctx, coordinator, claim.Partition, offset); err != nil {
			return err
		}
		commit.Acknowledged()
		w.commits.Add(1)
	}
	return nil
}
