package classic

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/uuid"
)

// CheckCommit says whether offsets may be committed. A member's plain commit also renews its session. The request's
// version makes no difference, and there is never a check for each partition, since assignments are opaque.
func (g *Group) CheckCommit(
	s *coord.Step, memberID string, instanceID *string, generation int32, _ int16, transactional bool,
) (perPartition func(topicID uuid.UUID, partition int32) error, err error) {
	if generation < 0 && g.state == empty {
		return nil, nil // from a tool, or a consumer that assigns to itself
	}
	if transactional && generation < 0 && memberID == "" && instanceID == nil {
		return nil, nil // from a producer that does not pass on its consumer's identity (before KIP-447)
	}
	m, code := g.current(memberID, instanceID, generation)
	switch {
	case code != nil:
		return nil, code
	case transactional:
		return nil, nil
	case g.state == completing:
		return nil, kerr.RebalanceInProgress // it knows the new generation, but not yet what it owns
	}
	g.keepAlive(s, m)
	return nil, nil
}

// CheckFetch lets anyone read offsets: only the members of other protocols say who they are.
func (g *Group) CheckFetch(*string, int32) error { return nil }

// subscribedSet is the topics that any member subscribes to. They are unknown if one's metadata cannot be read.
type subscribedSet struct {
	names map[string]bool
	known bool
}

// Subscribes reports whether any member subscribed to a topic when the generation began. That is known only of consumers.
func (g *Group) Subscribes(topic string) (yes, known bool) {
	if g.state == empty {
		return false, true
	}
	return g.topics.names[topic], g.topics.known
}

func (g *Group) readSubscriptions() subscribedSet {
	if g.protocolType != "consumer" {
		return subscribedSet{}
	}
	names := map[string]bool{}
	for _, m := range g.members {
		// Every version of a subscription starts with the version and the topics.
		r := kbin.Reader{Src: m.metadata(g.protocol)}
		version, count := r.Int16(), r.ArrayLen()
		for i := int32(0); i < count && r.Ok() && len(names) <= maxTopics; i++ {
			names[r.String()] = true
		}
		if !r.Ok() || version < 0 || count < 0 || len(names) > maxTopics {
			return subscribedSet{}
		}
	}
	return subscribedSet{names, true}
}
