package controller

import (
	"context"
	"encoding/json"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/raft"
)

// viewInterval is how often a controller that suspects nobody says so.
const viewInterval = time.Second

// The first byte of a one-way message between controllers. A new format takes a new byte; unknown ones are dropped.
const (
	raftMessage = 1
	viewMessage = 2
)

// tagged lets raft's messages share their connections with views.
type tagged struct{ raft.Transport }

func (t tagged) Send(address string, message []byte) {
	t.Transport.Send(address, append([]byte{raftMessage}, message...))
}

// tell sends a view to the other voters, any of which may be the next to lead.
func (c *Controller) tell(own view) {
	for _, voter := range c.roll().voters {
		if voter.ID == own.From || c.transport == nil {
			continue
		}
		if encoded, err := json.Marshal(own); err == nil {
			c.transport.Send(voter.Address, append([]byte{viewMessage}, encoded...))
		}
	}
}

// Receive takes what another controller's Transport has sent.
func (c *Controller) Receive(message []byte) {
	if len(message) == 0 {
		return
	}
	switch message[0] {
	case raftMessage:
		c.node.Receive(message[1:])
	case viewMessage:
		v := view{received: time.Now()}
		if err := json.Unmarshal(message[1:], &v); err != nil {
			c.logger.Debug("Dropped a malformed message from a controller", "error", err)
			return
		}
		c.withLiveness(func(l *liveness) { l.views[v.From] = v })
		if len(v.Suspects) > 0 {
			await.Signal(c.chores)
		}
	}
}

// Answer replies to what another controller's Transport has asked.
func (c *Controller) Answer(ctx context.Context, message []byte) ([]byte, error) {
	return c.node.Answer(ctx, message)
}
