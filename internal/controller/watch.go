package controller

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/await"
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
