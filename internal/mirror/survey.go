package mirror

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// surveyPatience keeps a broker that is down, here or at the source, from using up a command's time.
const surveyPatience = 5 * time.Second

// surveyed is a partition as its leader here, and then its leader at the source, has described it.
type surveyed struct {
	place
	id       peer.LedPartition
	sourceID uuid.UUID
	peer.MirrorProgress
	// route and sourceEnd are from after the progress. Without them, sourceErr says why.
	route     route
	sourceEnd int64
	sourceErr error
}

func indexed(partitions []*surveyed) map[place]*surveyed {
	index := make(map[place]*surveyed, len(partitions))
	for _, p := range partitions {
		index[p.place] = p
	}
	return index
}

func noProgress(reason string) peer.MirrorProgress {
	return peer.MirrorProgress{
		Start: Unknown, Committed: Unknown, End: Unknown, SourceStart: Unknown, SourceEnd: Unknown, SourceEpoch: Unknown,
		Problem: reason,
	}
}

// survey is a leader's answer to the steward.
func (s *Service) survey(_ context.Context, asked peer.MirrorSurvey) ([]peer.MirrorProgress, error) {
	one := s.session(asked.Mirror)
	if one == nil {
		return nil, kerr.ResourceNotFound
	}
	one.mu.Lock()
	flows := one.flows // which is replaced, never changed
	one.mu.Unlock()
	answers := make([]peer.MirrorProgress, len(asked.Partitions))
	for i, id := range asked.Partitions {
		f, partition := flows[id], s.Replicas.TopicByID(&id.Topic).Replica(id.Partition)
		if f != nil && asked.HoldMillis > 0 {
			f.hold(time.Now().Add(time.Duration(asked.HoldMillis) * time.Millisecond))
		}
		if partition != nil {
			answers[i] = f.progress(partition)
		}
		if partition == nil || partition.CheckLeader(id.LeaderEpoch) != nil {
			answers[i] = noProgress("its leader here is changing, or cannot use its log")
		}
	}
	return answers, nil
}

// surveyLeaders asks how far the topics have been copied. With a hold, the leaders copy no further.
func (s *session) surveyLeaders(ctx context.Context, topics []*meta.Topic, hold time.Duration) (all []*surveyed) {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	byLeader := map[int32][]*surveyed{}
	for _, topic := range topics {
		for index, state := range topic.Partitions {
			id := peer.PartitionID{Topic: topic.ID, Partition: int32(index)}
			p := &surveyed{
				place: place{topic.Name, id.Partition}, id: peer.LedPartition{PartitionID: id, LeaderEpoch: state.LeaderEpoch},
				sourceID: topic.Origin.SourceID, sourceEnd: Unknown,
			}
			all, byLeader[state.Leader] = append(all, p), append(byLeader[state.Leader], p)
		}
	}
	var asking sync.WaitGroup
	for leader, partitions := range byLeader {
		asking.Go(func() {
			question := peer.MirrorSurvey{Mirror: s.name, HoldMillis: hold.Milliseconds()}
			for _, p := range partitions {
				question.Partitions = append(question.Partitions, p.id)
			}
			answers, err := peer.SurveyMirror.Call(ctx, s.Brokers, s.View.Image().Broker(leader), question)
			for i, p := range partitions {
				if err != nil || i >= len(answers) {
					p.MirrorProgress = noProgress(fmt.Sprintf("it has no leader here that answers: %v", err))
				} else {
					p.MirrorProgress = answers[i]
				}
			}
		})
	}
	asking.Wait()
	return all
}

// surveySource asks where the partitions end at the source now.
func (s *session) surveySource(ctx context.Context, topics []*meta.Topic, all []*surveyed) {
	if len(topics) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	names, counts := make([]string, len(topics)), map[string]int{}
	for i, topic := range topics {
		names[i], counts[topic.Name] = topic.Name, len(topic.Partitions)
	}
	var found *layout
	from, err := s.source()
	if err == nil {
		found, err = from.layout(ctx, from, names)
	}
	byLeader := map[int32][]*surveyed{}
	for _, p := range all {
		if p.sourceErr = err; err == nil {
			p.route, p.sourceErr = found.route(p.place, p.sourceID)
		}
		if p.sourceErr == nil && len(found.topics[p.topic].routes) > counts[p.topic] {
			p.sourceErr = fmt.Errorf("the source has %d partitions by now", len(found.topics[p.topic].routes))
		}
		if p.sourceErr == nil {
			byLeader[p.route.leader] = append(byLeader[p.route.leader], p)
		}
	}
	var asking sync.WaitGroup
	for leader, partitions := range byLeader {
		asking.Go(func() { from.findEnds(ctx, leader, partitions) })
	}
	asking.Wait()
}

func (s *source) findEnds(ctx context.Context, leader int32, partitions []*surveyed) {
	epochs := map[place]int32{}
	for _, p := range partitions {
		epochs[p.place] = p.route.epoch
	}
	ends, err := s.listOffsets(ctx, leader, latest, epochs)
	if err == nil {
		err = errUnanswered
	}
	for _, p := range partitions {
		if end, found := ends[p.place]; found {
			p.sourceEnd = end
		} else {
			p.sourceErr = err
		}
	}
}

// lag leaves out what the source has deleted.
func lag(p peer.MirrorProgress, sourceEnd int64) int64 {
	if sourceEnd == Unknown || p.Committed == Unknown {
		return Unknown
	}
	return max(0, sourceEnd-max(p.Committed, p.SourceStart))
}
