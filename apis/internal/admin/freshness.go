package admin

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// refreshWait is how long a read waits for the controller before it makes do with this node's image.
	refreshWait = time.Second
	// refreshPause is how long reads then stop asking, so that they stay quick while there is no quorum.
	refreshPause = 5 * time.Second
)

// catchUp returns once this node's image shows all that was committed before the call.
func (h *Handlers) catchUp(ctx context.Context) (peer.Quorum, error) {
	quorum, err := h.Controller.DescribeQuorum(ctx)
	if err != nil {
		return quorum, err
	}
	if h.View.Await(ctx, quorum.Committed) != nil {
		return quorum, wire.Errorf(kerr.RequestTimedOut, "Node %d is behind the metadata log, at %d of %d; ask another.",
			h.self(), h.View.Image().Index, quorum.Committed)
	}
	return quorum, nil
}

// rounds lets the reads that arrive together share one question to the controller.
type rounds struct {
	setup sync.Once
	turn  chan struct{} // full while a read holds the fields below
	begun atomic.Uint64

	pausedUntil time.Time
}

// refresh is catchUp for a read that would rather be stale than fail. It lets a client see here, at once, what it
// changed through another broker.
func (h *Handlers) refresh(ctx context.Context) {
	r := &h.rounds
	r.setup.Do(func() { r.turn = make(chan struct{}, 1) })
	onArrival := r.begun.Load()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return
	}
	if r.begun.Load() > onArrival || time.Now().Before(r.pausedUntil) {
		return
	}
	r.begun.Add(1)
	// Others rely on this round, so it goes on even if its own client leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshWait)
	defer cancel()
	if _, err := h.catchUp(ctx); err != nil {
		r.pausedUntil = time.Now().Add(refreshPause)
	}
}
