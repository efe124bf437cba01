package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	// handOverLimit leaves time to sync the logs within the 30 s that Kubernetes allows by default.
	handOverLimit = 20 * time.Second
	handOverPoll  = 20 * time.Millisecond
	// electionTime is how long the quorum may be without a leader before it counts as lost.
	electionTime = 4 * time.Second
	// lingerTime is how long a former leader stays to tell its clients where its partitions went.
	lingerTime = 300 * time.Millisecond
)

var errNoSuccessor = errors.New("no other broker is serving")

// HandOver has the controller move the broker's partitions to others, and returns when it is best to stop. It gives
// up as soon as waiting cannot help, or when the context ends.
func (m *Member) HandOver(ctx context.Context) {
	if !m.options.Settings.Broker.Liveness.ControlledShutdown || m.Ready() != nil || !m.hasSuccessor() {
		return
	}
	began, led, logger := time.Now(), m.leads(), m.options.Logger
	ctx, cancel := context.WithTimeoutCause(ctx, handOverLimit, fmt.Errorf("it took more than %s", handOverLimit))
	defer cancel()
	m.stopping.Store(true)
	switch err := m.awaitLeave(ctx); {
	case errors.Is(err, errNoSuccessor):
	case err != nil:
		logger.Warn("Stopping without a complete handover", "reason", err)
	default:
		logger.Info("Handed over to the other brokers", "took", time.Since(began).Round(time.Millisecond))
		if led {
			await.Sleep(ctx, lingerTime)
		}
	}
}

func (m *Member) awaitLeave(ctx context.Context) error {
	for {
		switch last := m.contact.Load(); {
		case last.reply.MayStop && m.Image().Index >= last.reply.Index:
			return nil
		case m.running.Err() != nil:
			return context.Cause(m.running)
		case !m.hasSuccessor():
			return errNoSuccessor
		case last.noQuorum:
			return errors.New("most of the quorum's voters are down")
		case time.Since(last.answered) > electionTime+m.options.Settings.Broker.Liveness.HeartbeatInterval:
			return errors.New("no active controller answers")
		}
		m.announce()
		if !await.Sleep(ctx, handOverPoll) {
			return context.Cause(ctx)
		}
	}
}

func (m *Member) hasSuccessor() bool {
	return slices.ContainsFunc(m.Image().Brokers(), func(b *meta.Broker) bool {
		return b.ID != m.run.ID && !b.Fenced && !b.Stopping
	})
}

func (m *Member) leads() bool {
	for topic := range m.Image().Topics() {
		if slices.ContainsFunc(topic.Partitions, func(p meta.Partition) bool { return p.Leader == m.run.ID }) {
			return true
		}
	}
	return false
}
