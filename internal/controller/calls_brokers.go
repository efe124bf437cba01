package controller

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
)

// RegisterBroker implements peer.Controller.
func (c *Controller) RegisterBroker(ctx context.Context, broker peer.Registration) (peer.Registered, error) {
	var epoch int64
	index, err := c.commit(ctx, func(d *decision) (refusal error) {
		var alive bool
		c.withLiveness(func(l *liveness) { alive = l.alive(d.broker(broker.ID), d.now) })
		epoch, refusal = d.registerBroker(broker, alive)
		return refusal
	})
	if err != nil {
		return peer.Registered{}, err
	}
	return peer.Registered{Epoch: epoch, Index: index}, nil
}

// Heartbeat implements peer.Controller. One that changes nothing waits for neither the log nor other decisions.
func (c *Controller) Heartbeat(ctx context.Context, beat peer.Heartbeat) (peer.HeartbeatReply, error) {
	image, t := c.state()
	var handoverKnown bool
	c.withLiveness(func(l *liveness) {
		now := time.Now()
		l.hear(beat, image, now)
		handoverKnown = beat.WantsToStop && l.handoverKnown(image, beat.Run, now)
	})
	roll := c.roll()
	reply := peer.HeartbeatReply{Voters: roll.voters, Leader: roll.leader}
	if t == nil {
		return reply, nil
	}
	reply.Index, reply.Age = image.Index, quorumAge(c.Status())
	broker, err := currentRun(image, beat.Run)
	if err != nil || nextStep(broker, beat, handoverKnown) != nil {
		reply.Index, err = c.commit(ctx, func(d *decision) (refusal error) {
			broker, refusal = d.heartbeat(beat, handoverKnown)
			return refusal
		})
		if err != nil {
			return peer.HeartbeatReply{}, err
		}
	}
	reply.Active, reply.Fenced, reply.MayStop = true, broker.Fenced, broker.Fenced && broker.Stopping
	return reply, nil
}

// FetchMetadata implements peer.Controller.
func (c *Controller) FetchMetadata(ctx context.Context, after uint64) (peer.Update, error) {
	t, err := c.activeTenure(ctx)
	if err != nil {
		return peer.Update{}, err
	}
	return c.fetch(ctx, after, func(m *machine) bool { return m.tenure == t })
}

// FetchCommitted is FetchMetadata from this controller's own copy of the log, whether it is active or not.
func (c *Controller) FetchCommitted(ctx context.Context, after uint64) (peer.Update, error) {
	return c.fetch(ctx, after, func(*machine) bool { return true })
}

// fetch answers a broker from before a quorum's recovery with an image, as the recovered log starts beyond any index
// of the old one.
func (c *Controller) fetch(ctx context.Context, after uint64, entitled func(*machine) bool) (peer.Update, error) {
	var update peer.Update
	var found bool
	err := c.await(ctx, func(m *machine) bool {
		if image := m.committed.View(); image.Index > after && image.ClusterID != "" {
			if update.Entries, found = m.journal.after(after); !found || after == 0 {
				update, found = peer.Update{Image: m.image()}, true
			}
		}
		return found || !entitled(m)
	})
	if err == nil && !found {
		err = c.notActive()
	}
	return update, err
}

// AllocateProducerIDs implements peer.Controller.
func (c *Controller) AllocateProducerIDs(ctx context.Context, broker int32, epoch int64) (peer.ProducerIDs, error) {
	var block peer.ProducerIDs
	_, err := c.commit(ctx, func(d *decision) (refusal error) {
		block, refusal = d.allocateProducerIDs(peer.Run{ID: broker, Epoch: epoch})
		return refusal
	})
	if err != nil {
		return peer.ProducerIDs{}, err
	}
	return block, nil
}

// AlterPartitions implements peer.Controller.
func (c *Controller) AlterPartitions(ctx context.Context, leader peer.Run, changes []peer.ISRChange) (peer.Reply, error) {
	return c.reply(ctx, false, func(d *decision) ([]peer.Result, error) { return d.alterPartitions(leader, changes) })
}

// ReportLogs implements peer.Controller.
func (c *Controller) ReportLogs(ctx context.Context, broker peer.Run, reports []peer.LogReport) (reply peer.ReportReply, err error) {
	_, err = c.commit(ctx, func(d *decision) (refusal error) {
		reply.Missed, refusal = d.reportLogs(broker, reports)
		d.provisional = refusal == nil && len(reply.Missed) == 0
		return refusal
	})
	return reply, err
}
