package sim

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/internal/inspect"
)

// applyRemedies takes the manual's steps for the three states that a cluster does not leave by itself. Nothing that was
// acknowledged may be lost by them. What cannot be asked now is asked in the next round.
func (c *client) applyRemedies(faultsEnded time.Time) {
	for _, m := range c.world.brokers {
		damaged, _ := inspect.DamagedReplicas(context.Background(), requestor{c, m})
		for _, replica := range damaged {
			p := history.Partition{Topic: replica.Topic, Index: replica.Partition}
			switch state, err := c.describe(m, p); {
			case err != nil:
			case replica.Obstacle == inspect.Needed && len(state.ISR) == replicationFactor:
				// It needs all its replicas, and so cannot spare one whose batches the others have compacted.
				c.setMinISR(p.Topic, c.world.leastISR)
			case m.spoiled.Load() && state.Leader == m.id && len(state.ISR) == 1:
				c.passOver(m, p)
			}
		}
	}
	// An election by stale metadata could hit a partition that has since lost its leader for another reason.
	if asked := c.world.brokers[0]; c.world.checkReady() == nil && c.checkQuorum(asked, faultsEnded) == nil {
		c.electWithoutUnloadableLogs(asked)
	}
}

// passOver is for a replica that leads alone, with damage in records that no other has and that none can copy past.
// The controller cannot know that they were never acknowledged, but the checker will.
func (c *client) passOver(m *machine, p history.Partition) {
	c.world.history.Note("%s is stopped, since it leads %s alone and is damaged", m, p)
	m.shutDown()
	time.Sleep(repairTime)
	c.electSurvivor(c.world.brokers[int(m.id)%len(c.world.brokers)], p.Topic, p.Index)
	m.resume()
}

// electWithoutUnloadableLogs ends the elections among logs that wait for one that cannot be loaded.
func (c *client) electWithoutUnloadableLogs(at *machine) {
	isSpoiled := func(id int32) bool { return c.world.brokers[id-1].spoiled.Load() }
	partitions, _ := c.describeAll(at)
	for _, p := range partitions {
		if p.Leader < 0 && slices.ContainsFunc(p.OfflineReplicas, isSpoiled) {
			c.electSurvivor(at, p.topic, p.Partition)
		}
	}
}
