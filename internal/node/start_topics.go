package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/peer"
)

const startTopicsTimeout, startTopicsPause = 30 * time.Second, time.Second

// topicMaker creates the topics of klamm.create.topics. It forgets one as soon as it exists, so a topic that is
// deleted stays away until the next start.
type topicMaker struct {
	member     *member.Member
	controller *peer.Client
	logger     *slog.Logger
	pending    []config.StartTopic
	obstacles  map[string]string // the last that was logged, by topic
}

// createStartTopics returns after one attempt. It must not wait for more brokers, which may be started only once this
// one is ready.
func (n *Node) createStartTopics(ctx context.Context, b *broker) {
	m := &topicMaker{
		member: b.member, controller: n.active, logger: n.logger,
		pending: slices.Clone(n.settings.Broker.StartTopics), obstacles: map[string]string{},
	}
	m.attempt(ctx)
	n.watchers.Go(func() {
		for len(m.pending) > 0 && await.Sleep(n.running, startTopicsPause) {
			m.attempt(n.running)
		}
	})
}

func (m *topicMaker) attempt(ctx context.Context) {
	topics := m.due()
	if len(topics) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, startTopicsTimeout)
	defer cancel()
	reply, err := m.controller.CreateTopics(limited, topics, false)
	if err == nil {
		err = m.member.Await(limited, reply.Index)
	}
	if ctx.Err() != nil {
		return
	}
	for i, topic := range topics {
		switch {
		case err != nil:
			m.postpone(topic.Name, err.Error())
		case reply.Results[i].Err == nil || errors.Is(reply.Results[i].Err, kerr.TopicAlreadyExists):
			m.pending = slices.DeleteFunc(m.pending, func(t config.StartTopic) bool { return t.Name == topic.Name })
		default:
			m.postpone(topic.Name, reply.Results[i].Err.Error())
		}
	}
}

// due returns the missing topics that have a running broker for each replica. The controller would also count brokers
// that are still starting, and give all leaderships to the first.
func (m *topicMaker) due() (topics []peer.NewTopic) {
	image, running := m.member.Image(), 0
	for _, broker := range image.Brokers() {
		if broker.Active() {
			running++
		}
	}
	m.pending = slices.DeleteFunc(m.pending, func(t config.StartTopic) bool { return image.Topic(t.Name) != nil })
	for _, wanted := range m.pending {
		if int(wanted.Replicas) > running {
			m.postpone(wanted.Name, fmt.Sprintf("its replicas need %d running brokers", wanted.Replicas))
			continue
		}
		topic := peer.NewTopic{Name: wanted.Name, Partitions: wanted.Partitions, ReplicationFactor: wanted.Replicas}
		if wanted.Policy != "" {
			topic.Config = []config.Change{{Key: "cleanup.policy", Op: config.Set, Value: &wanted.Policy}}
		}
		topics = append(topics, topic)
	}
	return topics
}

func (m *topicMaker) postpone(topic, obstacle string) {
	if m.obstacles[topic] != obstacle {
		m.obstacles[topic] = obstacle
		m.logger.Warn("A topic of klamm.create.topics cannot be created yet", "topic", topic, "reason", obstacle)
	}
}
