package controller

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/peer"
)

var _ peer.Controller = (*Controller)(nil)

// RegisterBroker implements peer.Controller.
func (c *Controller) RegisterBroker(ctx context.Context, broker peer.Registration) (peer.Registered, error) {
	var epoch int64
	var refusal error
	index, err := c.commit(ctx, false, func(d *decision) { epoch, refusal = d.registerBroker(broker) })
	if err = errors.Join(err, refusal); err != nil {
		return peer.Registered{}, err
	}
	c.logger.Debug("registered broker", "broker", broker.ID, "epoch", epoch)
	return peer.Registered{Epoch: epoch, Index: index}, nil
}

// FetchMetadata implements peer.Controller.
func (c *Controller) FetchMetadata(ctx context.Context, after uint64) (update peer.Update, err error) {
	err = c.await(ctx, func(m *machine) bool {
		if m.committed.View().Index <= after {
			return false
		}
		if entries, ok := m.journal.after(after); ok && after > 0 {
			update.Entries = entries
		} else {
			update.Image = m.committed.Image()
		}
		return true
	})
	return update, err
}

// AllocateProducerIDs implements peer.Controller.
func (c *Controller) AllocateProducerIDs(ctx context.Context, broker int32, epoch int64) (peer.ProducerIDs, error) {
	var block peer.ProducerIDs
	var refusal error
	_, err := c.commit(ctx, false, func(d *decision) { block, refusal = d.allocateProducerIDs(broker, epoch) })
	if err = errors.Join(err, refusal); err != nil {
		return peer.ProducerIDs{}, err
	}
	return block, nil
}

// CreateTopics implements peer.Controller.
func (c *Controller) CreateTopics(ctx context.Context, topics []peer.NewTopic, validateOnly bool) (peer.Reply, error) {
	reply, err := c.reply(ctx, validateOnly, each(topics, (*decision).createTopic))
	for i, result := range reply.Results {
		if topic := result.Topic; topic != nil && !validateOnly {
			c.logger.Info("created topic", "topic", topic.Name, "id", topic.ID, "partitions", len(topic.Partitions))
		}
		if topics[i].Automatic && result.Err != nil && !errors.Is(result.Err, kerr.TopicAlreadyExists) {
			c.logger.Warn("cannot create topic automatically", "topic", topics[i].Name, "error", result.Err)
		}
	}
	return reply, err
}

// CreatePartitions implements peer.Controller.
func (c *Controller) CreatePartitions(ctx context.Context, topics []peer.Growth, validateOnly bool) (peer.Reply, error) {
	reply, err := c.reply(ctx, validateOnly, each(topics, (*decision).createPartitions))
	for i, result := range reply.Results {
		if result.Err == nil && !validateOnly {
			c.logger.Info("added partitions", "topic", topics[i].Topic, "partitions", topics[i].Total)
		}
	}
	return reply, err
}

// DeleteTopics implements peer.Controller.
func (c *Controller) DeleteTopics(ctx context.Context, topics []peer.TopicRef) (peer.Reply, error) {
	reply, err := c.reply(ctx, false, func(d *decision) []peer.Result { return d.deleteTopics(topics) })
	for _, result := range reply.Results {
		if result.Err == nil {
			c.logger.Info("deleted topic", "topic", result.Topic.Name, "id", result.Topic.ID)
		}
	}
	return reply, err
}

// AlterConfigs implements peer.Controller.
func (c *Controller) AlterConfigs(
	ctx context.Context, resources []peer.Alteration, validateOnly bool,
) (peer.Reply, error) {
	reply, err := c.reply(ctx, validateOnly, each(resources, (*decision).alterConfig))
	for i, result := range reply.Results {
		if result.Err == nil && !validateOnly {
			c.logAlteration(resources[i])
		}
	}
	return reply, err
}

// logAlteration leaves the values out, since some are secrets.
func (c *Controller) logAlteration(a peer.Alteration) {
	keys := make([]string, len(a.Changes))
	for i, change := range a.Changes {
		keys[i] = change.Key
	}
	switch a.Scope {
	case config.TopicScope:
		c.logger.Info("altered topic settings", "topic", a.Topic, "keys", keys)
	case config.NodeScope:
		c.logger.Info("altered broker settings", "broker", a.Broker, "keys", keys)
	case config.ClusterScope:
		c.logger.Info("altered default broker settings", "keys", keys)
	}
}

func (c *Controller) reply(
	ctx context.Context, validateOnly bool, decide func(*decision) []peer.Result,
) (peer.Reply, error) {
	var results []peer.Result
	index, err := c.commit(ctx, validateOnly, func(d *decision) { results = decide(d) })
	if err != nil {
		return peer.Reply{}, err
	}
	return peer.Reply{Index: index, Results: results}, nil
}

// each decides the items of a request one after another.
func each[Item any](items []Item, decide func(*decision, Item) peer.Result) func(*decision) []peer.Result {
	return func(d *decision) []peer.Result {
		results := make([]peer.Result, len(items))
		for i, item := range items {
			results[i] = decide(d, item)
		}
		return results
	}
}
