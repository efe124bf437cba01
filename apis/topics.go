package apis

import (
	"context"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// topicWait is far longer than metadata takes to reach a healthy broker.
	topicWait = 500 * time.Millisecond
	// topicWaitInterval keeps a topic that does not exist from slowing a connection's other requests.
	topicWaitInterval = 10 * time.Second
)

// topicRef is how a request named a topic: by name or by id.
type topicRef struct {
	name string
	id   uuid.UUID
}

// inPlace reads bytes of a frame as a string, without a copy.
func inPlace(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// borrow is valid only as long as the request's frame. It allocates nothing.
func borrow(named *wire.Topic) topicRef { return topicRef{inPlace(named.Name), named.ID} }

// keep returns a reference that outlives the frame, and the topic or nil. It allocates only for an unknown name.
func (s *Server) keep(named *wire.Topic, byID bool) (topicRef, *replica.Topic) {
	ref := borrow(named)
	topic := s.topic(&ref, byID)
	if topic != nil && !byID {
		ref.name = topic.Name
	} else {
		ref.name = string(named.Name)
	}
	return ref, topic
}

// topic is nil for one that this broker has not heard of.
func (s *Server) topic(ref *topicRef, byID bool) *replica.Topic {
	if byID {
		return s.replicas.TopicByID(&ref.id)
	}
	return s.replicas.Topic(ref.name)
}

// replicaOf returns this broker's replica of a partition, or the code that says why it has none. The topic may be nil.
func replicaOf(topic *replica.Topic, byID bool, index int32) (*replica.Partition, error) {
	switch partition := topic.Replica(index); {
	case partition != nil:
		return partition, nil
	case topic.Has(index):
		return nil, kerr.NotLeaderForPartition
	case topic == nil && byID:
		return nil, kerr.UnknownTopicID
	default:
		return nil, kerr.UnknownTopicOrPartition
	}
}

// find is replicaOf for a topic's name. There may be a topic without a replica.
func (s *Server) find(name string, index int32) (*replica.Topic, *replica.Partition, error) {
	topic := s.replicas.Topic(name)
	partition, err := replicaOf(topic, false, index)
	return topic, partition, err
}

// awaitTopic pauses the session a moment for a topic that this broker has not heard of, if one is given. Another broker
// may just have created it, and some clients give up on an unknown topic.
func (s *session) awaitTopic(unknown *topicRef, byID bool) error {
	if unknown == nil || s.now.Sub(s.missedAt) < topicWaitInterval || len(s.server.view.Image().Brokers()) < 2 {
		return nil
	}
	s.pause(func() {
		ctx, cancel := context.WithTimeout(s.server.stopping, topicWait)
		defer cancel()
		for {
			seen := s.server.view.Image().Index
			if s.server.topic(unknown, byID) != nil {
				return
			}
			if s.server.view.Await(ctx, seen+1) != nil {
				s.missedAt = time.Now()
				return
			}
		}
	})
	return errLater
}
