package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/meta"
)

// tend makes the decisions that nobody asks for. It does not wait for them to commit, and tries again when it next wakes.
func (c *Controller) tend(ctx context.Context) {
	for {
		select {
		case <-c.chores:
		case <-ctx.Done():
			return
		}
		if !c.Active() {
			continue
		}
		if _, err := c.takeTurn(ctx, c.doChores); err != nil {
			c.logger.Debug("Could not finish the controller's own work", "error", err)
		}
	}
}

func (c *Controller) doChores(t *tenure) error {
	var verdicts []verdict
	newcomers, voters := map[int32]meta.Levels{}, c.roll().ids()
	c.withLiveness(func(l *liveness) {
		verdicts = l.verdicts(t.tip, voters, t.began)
		for id, v := range l.views {
			if known, _ := t.tip.Controller(id); known != v.Levels && id != l.self {
				newcomers[id] = v.Levels
			}
		}
	})
	t.reports.prune(t.tip, time.Now())
	settings := c.settings.Broker.Liveness
	rebalance := settings.AutoRebalance && time.Since(t.rebalanced) >= settings.RebalanceInterval
	c.suggestUpgrade(t, voters)
	expired := c.expiredTokens(t)
	if len(verdicts)+len(newcomers)+len(expired) == 0 && !rebalance && len(dueToGrow(t.tip, c.settings)) == 0 {
		return nil
	}
	d := c.begin(t)
	d.carryOut(verdicts)
	for _, id := range slices.Sorted(maps.Keys(newcomers)) {
		d.registerController(id, newcomers[id])
	}
	d.growInternalTopics()
	d.removeTokens(expired)
	if rebalance {
		t.rebalanced = d.now
		d.rebalance()
	}
	return c.propose(t, d)
}

// suggestUpgrade says, once in a tenure, that the cluster keeps to a lower level than all of its nodes could run.
func (c *Controller) suggestUpgrade(t *tenure, voters []int32) {
	highest := c.machine.levels.Max
	if t.suggested || t.tip.Level >= highest || whoCannotRun(t.tip, highest, voters) != "" {
		return
	}
	t.suggested = true
	c.logger.Warn("Every node can run a higher feature level, which some features need; "+
		"raising it rules out a return to the last release",
		"feature", meta.Feature, "level", t.tip.Level, "available", highest, "command", meta.RaiseCommand)
}

// expiredTokens looks at the start of a tenure, and then once in each delegation.token.expiry.check.interval.ms.
func (c *Controller) expiredTokens(t *tenure) (ids []string) {
	now := time.Now()
	if now.Sub(t.swept) < c.settings.Broker.Security.Tokens.CheckInterval {
		return nil
	}
	t.swept = now
	for token := range t.tip.Tokens() {
		if token.Expired(now) {
			ids = append(ids, token.ID)
		}
	}
	return ids
}
