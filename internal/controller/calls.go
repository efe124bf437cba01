package controller

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

const refusalLogInterval = time.Minute

var _ peer.Controller = (*Controller)(nil)

// CreateTopics implements peer.Controller.
func (c *Controller) CreateTopics(ctx context.Context, topics []peer.NewTopic, validateOnly bool) (peer.Reply, error) {
	reply, err := c.reply(ctx, validateOnly, each(topics, (*decision).createTopic))
	for i, result := range reply.Results {
		if topics[i].Automatic && result.Err != nil && !errors.Is(result.Err, kerr.TopicAlreadyExists) &&
			c.refusalIsNews(topics[i].Name) {
			c.logger.Warn("Cannot create a topic automatically", "topic", topics[i].Name, "error", result.Err)
		}
	}
	return reply, err
}

// refusalIsNews limits the log for the coordinators' topics, which every waiting client asks for many times a second.
func (c *Controller) refusalIsNews(topic string) bool {
	if !meta.IsInternal(topic) {
		return true
	}
	c.refusalsMu.Lock()
	defer c.refusalsMu.Unlock()
	if last, logged := c.refusals[topic]; logged && time.Since(last) < refusalLogInterval {
		return false
	}
	c.refusals[topic] = time.Now()
	return true
}

// CreatePartitions implements peer.Controller.
func (c *Controller) CreatePartitions(ctx context.Context, topics []peer.Growth, validateOnly bool) (peer.Reply, error) {
	return c.reply(ctx, validateOnly, each(topics, (*decision).createPartitions))
}

// DeleteTopics implements peer.Controller.
func (c *Controller) DeleteTopics(ctx context.Context, topics []peer.TopicRef) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) { return d.deleteTopics(topics), nil })
}

// AlterConfigs implements peer.Controller.
func (c *Controller) AlterConfigs(
	ctx context.Context, resources []peer.Alteration, validateOnly bool,
) (peer.Reply, error) {
	return c.reply(ctx, validateOnly, each(resources, (*decision).alterConfig))
}

// CommitTier implements peer.Controller.
func (c *Controller) CommitTier(ctx context.Context, commit peer.TierCommit) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) {
		return []peer.Result{{Err: d.commitTier(commit)}}, nil
	})
}

// ElectLeaders implements peer.Controller.
func (c *Controller) ElectLeaders(
	ctx context.Context, partitions []peer.TopicPartition, unclean bool,
) (peer.Reply, error) {
	return c.reply(ctx, false, each(partitions, func(d *decision, name peer.TopicPartition) peer.Result {
		return peer.Result{Err: d.electLeader(name, unclean)}
	}))
}

// Reassign implements peer.Controller.
func (c *Controller) Reassign(ctx context.Context, moves []peer.Move, allowFactorChange bool) (peer.Reply, error) {
	return c.reply(ctx, false, each(moves, func(d *decision, move peer.Move) peer.Result {
		return peer.Result{Err: d.reassign(move, allowFactorChange)}
	}))
}

// UnregisterBroker implements peer.Controller.
func (c *Controller) UnregisterBroker(ctx context.Context, id int32) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) { return nil, d.unregisterBroker(id) })
}

// UnregisterController implements peer.Controller.
func (c *Controller) UnregisterController(ctx context.Context, id int32) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) {
		c.withLiveness(func(l *liveness) { delete(l.views, id) })
		return nil, d.unregisterController(id, c.roll().ids())
	})
}

// UpdateFeatures implements peer.Controller.
func (c *Controller) UpdateFeatures(
	ctx context.Context, updates []peer.FeatureUpdate, validateOnly bool,
) (peer.Reply, error) {
	return c.reply(ctx, validateOnly, func(d *decision) ([]peer.Result, error) {
		return nil, d.updateFeatures(updates, c.roll().ids())
	})
}

// CreateACLs implements peer.Security.
func (c *Controller) CreateACLs(ctx context.Context, acls []meta.ACL) (peer.Reply, error) {
	return c.reply(ctx, false, restock(aclStock(), acls, (*decision).createACLs))
}

// DeleteACLs implements peer.Security.
func (c *Controller) DeleteACLs(ctx context.Context, filters []meta.ACLFilter) (peer.Reply, error) {
	return c.reply(ctx, false, restock(aclStock(), filters, (*decision).deleteACLs))
}

// AlterCredentials implements peer.Security.
func (c *Controller) AlterCredentials(ctx context.Context, changes []peer.CredentialChange) (peer.Reply, error) {
	return c.reply(ctx, false, restock(credentialStock(), changes, (*decision).alterCredentials))
}

// AlterQuotas implements peer.Security.
func (c *Controller) AlterQuotas(ctx context.Context, changes []peer.QuotaChange, validateOnly bool) (peer.Reply, error) {
	return c.reply(ctx, validateOnly, restock(quotaStock(), changes, (*decision).alterQuotas))
}

// CreateToken implements peer.Security.
func (c *Controller) CreateToken(ctx context.Context, token peer.NewToken) (peer.Reply, error) {
	return c.reply(ctx, false, restock(tokenStock(), token, (*decision).createToken))
}

// AlterToken implements peer.Security.
func (c *Controller) AlterToken(ctx context.Context, change peer.TokenChange) (peer.Reply, error) {
	return c.reply(ctx, false, restock(tokenStock(), change, (*decision).alterToken))
}

// AlterMirror implements peer.Mirrors.
func (c *Controller) AlterMirror(ctx context.Context, change peer.MirrorChange) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) { return d.alterMirror(change) })
}

// A request is decided into a result for each of its items, or refused as a whole.
type request func(*decision) ([]peer.Result, error)

func (c *Controller) reply(ctx context.Context, validateOnly bool, decide request) (peer.Reply, error) {
	var results []peer.Result
	index, err := c.commit(ctx, func(d *decision) (refusal error) {
		if results, refusal = decide(d); validateOnly {
			d.discard()
		}
		return refusal
	})
	if err != nil {
		return peer.Reply{}, err
	}
	return peer.Reply{Index: index, Results: results}, nil
}

// each decides the items of a request one after another.
func each[Item any](items []Item, decide func(*decision, Item) peer.Result) request {
	return func(d *decision) ([]peer.Result, error) {
		results := make([]peer.Result, len(items))
		for i, item := range items {
			results[i] = decide(d, item)
		}
		return results, nil
	}
}
