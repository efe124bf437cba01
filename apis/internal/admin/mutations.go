package admin

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// mutations charges one request's partitions to controller_mutation_rate (KIP-599). What the controller will plainly
// refuse is free, or a mistyped number could put a client in debt for days.
type mutations struct {
	handlers *Handlers
	caller   Caller
	dryRun   bool
	// strict says that the client knows THROTTLING_QUOTA_EXCEEDED. An older one is only slowed.
	strict bool
}

func (m mutations) charge(partitions int) error {
	if m.caller.Mutations == nil || m.dryRun || partitions <= 0 {
		return nil
	}
	if wait, ok := m.caller.Mutations(partitions, m.strict); !ok {
		return wire.Errorf(kerr.ThrottlingQuotaExceeded, "Over controller_mutation_rate; try again in %d ms.", wait.Milliseconds())
	}
	return nil
}

func (m mutations) add(partitions int) error {
	view := m.handlers.View
	if partitions > view.Settings().Broker.MaxPartitions-view.Image().PartitionCount() {
		return nil
	}
	return m.charge(partitions)
}

func (m mutations) create(topic peer.NewTopic) error {
	switch view := m.handlers.View; {
	case view.Image().Topic(topic.Name) != nil || meta.CheckTopicName(topic.Name) != nil:
		return nil
	case len(topic.Assignments) > 0:
		return m.add(len(topic.Assignments))
	case topic.Partitions == peer.Default:
		return m.add(int(view.Settings().Broker.DefaultPartitions))
	default:
		return m.add(int(topic.Partitions))
	}
}

func (m mutations) grow(name string, total int32) error {
	if topic := m.handlers.View.Image().Topic(name); topic != nil {
		return m.add(int(total) - len(topic.Partitions))
	}
	return nil
}

func (m mutations) remove(ref peer.TopicRef) error {
	image := m.handlers.View.Image()
	if topic := cmp.Or(image.Topic(ref.Name), image.TopicByID(ref.ID)); topic != nil {
		return m.charge(len(topic.Partitions))
	}
	return nil
}
