package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
)

func (c *Controller) withLiveness(use func(*liveness)) {
	c.livenessMu.Lock()
	defer c.livenessMu.Unlock()
	use(c.liveness)
}

// watch keeps time for liveness. It waits for nothing else, so a late tick means that the whole process was paused.
func (c *Controller) watch(ctx context.Context) {
	var told view
	var toldAt time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-c.looks:
		case <-ctx.Done():
			return
		}
		image, now := c.Image(), time.Now()
		own := view{From: c.settings.Broker.NodeID, Levels: c.machine.levels}
		var probes []probe
		c.withLiveness(func(l *liveness) {
			timer.Reset(l.tick(image, now))
			if own.Suspects = l.suspects(image); c.dial != nil {
				probes = l.probes(image)
			}
		})
		for _, p := range probes {
			c.workers.Go(func() { c.probe(ctx, p) })
		}
		if len(own.Suspects)+len(told.Suspects) > 0 || now.Sub(toldAt) >= viewInterval {
			c.tell(own)
			told, toldAt = own, now
		}
		await.Signal(c.chores)
	}
}

func (c *Controller) probe(ctx context.Context, p probe) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Broker.Liveness.Silence)
	defer cancel()
	socket, err := c.dial(ctx, p.address)
	if err == nil {
		_ = socket.Close() // Nothing was written, so nothing can be lost.
	}
	refused := errors.Is(err, syscall.ECONNREFUSED)
	c.withLiveness(func(l *liveness) { l.probed(p.run, err == nil, refused) })
	if refused {
		await.Signal(c.looks)
	}
}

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
