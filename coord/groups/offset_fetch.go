package groups

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// fetchedBytes is about the memory that a topic or a partition takes in a reply, without its strings.
const fetchedBytes = 64

type (
	fetchedTopic     = kmsg.OffsetFetchResponseGroupTopic
	fetchedPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

// fetch is what the groups of one OffsetFetch share.
type fetch struct {
	byID, stable bool
	caller       wire.Caller
	// spent bounds the reply, since a request can name a large group or a partition any number of times.
	spent atomic.Int64
}

// OffsetFetch reads committed offsets. v2 can ask for all topics, v7 for stable offsets and v8 for several groups; v9
// names the member and v10 has topic ids.
func (c *Coordinator) OffsetFetch(
	ctx context.Context, caller wire.Caller, request *kmsg.OffsetFetchRequest,
) *kmsg.OffsetFetchResponse {
	f := &fetch{byID: request.Version >= 10, stable: request.RequireStable, caller: caller}
	fetchGroup := func(asked kmsg.OffsetFetchRequestGroup) (answer kmsg.OffsetFetchResponseGroup) {
		var refusal error
		err := c.runtime.Read(ctx, asked.Group, func(m *machine, s *coord.Step) {
			answer.Topics, refusal = m.fetch(s, f, asked)
		})
		if errors.Is(err, kerr.CoordinatorNotAvailable) { // which Java's consumer does not retry here
			err = kerr.NotCoordinator
		}
		if answer.Group, answer.ErrorCode = asked.Group, codeOf(errors.Join(err, refusal)); answer.ErrorCode != 0 {
			answer.Topics = nil
		}
		return answer
	}
	if request.Version >= 8 {
		return &kmsg.OffsetFetchResponse{Groups: answerEach(request.Groups, fetchGroup)}
	}
	return fetchOneGroup(request, fetchGroup)
}

// fetchOneGroup serves the versions that have one group, in a layout of their own.
func fetchOneGroup(
	request *kmsg.OffsetFetchRequest, fetchGroup func(kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup,
) *kmsg.OffsetFetchResponse {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group, MemberEpoch: -1}
	if request.Topics != nil || request.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, topic := range request.Topics {
		asked.Topics[i].Topic, asked.Topics[i].Partitions = topic.Topic, topic.Partitions
	}
	answer := fetchGroup(asked)
	if answer.ErrorCode != 0 && request.Version < 2 { // which has no code for the group
		for _, topic := range asked.Topics {
			answer.Topics = append(answer.Topics, blankTopic(topic, answer.ErrorCode))
		}
	}
	response := &kmsg.OffsetFetchResponse{ErrorCode: answer.ErrorCode}
	for _, topic := range answer.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(partition)
		}
		response.Topics = append(response.Topics, kmsg.OffsetFetchResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return response
}

func (m *machine) fetch(s *coord.Step, f *fetch, asked kmsg.OffsetFetchRequestGroup) ([]fetchedTopic, error) {
	g := m.find(asked.Group)
	if g == nil {
		g = &group{}
	}
	if kind := g.kind(); kind != nil {
		if err := kind.CheckFetch(asked.MemberID, asked.MemberEpoch); err != nil {
			return nil, err
		}
	}
	fates, topics := topicFates{image: s.Image}, asked.Topics
	if topics == nil && !f.isSpent() {
		topics = f.committedTopics(g, &fates)
	}
	answers := make([]fetchedTopic, 0, len(topics))
	for _, topic := range topics {
		if f.spent.Add(int64(fetchedBytes * (1 + len(topic.Partitions)))); f.isSpent() { // before the memory is taken
			break
		}
		answers = append(answers, f.topic(g, &fates, topic))
	}
	if f.isSpent() {
		return nil, kerr.PolicyViolation
	}
	return answers, nil
}

func (f *fetch) isSpent() bool { return f.spent.Load() > int64(f.caller.ReplyLimit()) }

// committedTopics names all that a group has committed, in order.
func (f *fetch) committedTopics(g *group, fates *topicFates) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	for _, name := range slices.Sorted(maps.Keys(g.offsets)) {
		topic := kmsg.OffsetFetchRequestGroupTopic{Topic: name}
		for _, slot := range g.offsets[name] {
			if fates.hasCommitted(slot) {
				topic.TopicID, topic.Partitions = slot.committed.topicID, append(topic.Partitions, slot.partition)
			}
		}
		if slices.Sort(topic.Partitions); len(topic.Partitions) > 0 {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (f *fetch) topic(g *group, fates *topicFates, asked kmsg.OffsetFetchRequestGroupTopic) fetchedTopic {
	name := asked.Topic
	if f.byID && name == "" {
		topic := fates.image.TopicByID(asked.TopicID)
		if topic == nil {
			return blankTopic(asked, kerr.UnknownTopicID.Code)
		}
		name = topic.Name
	}
	answer, size := blankTopic(asked, 0), len(name)
	for i := range answer.Partitions {
		switch p, slot := &answer.Partitions[i], g.offsets[name][asked.Partitions[i]]; {
		case f.stable && fates.hasPending(slot):
			p.ErrorCode = kerr.UnstableOffsetCommit.Code
		case fates.hasCommitted(slot):
			found := &slot.committed
			p.Offset, p.LeaderEpoch, p.Metadata = found.offset, found.leaderEpoch, new(found.metadata)
			size += len(*p.Metadata)
		}
	}
	f.spent.Add(int64(size))
	return answer
}

// blankTopic has no offset for any partition.
func blankTopic(asked kmsg.OffsetFetchRequestGroupTopic, code int16) fetchedTopic {
	answer := fetchedTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	answer.Partitions = make([]fetchedPartition, len(asked.Partitions))
	none := new("")
	for i, partition := range asked.Partitions {
		answer.Partitions[i] = fetchedPartition{
			Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: none, ErrorCode: code,
		}
	}
	return answer
}
