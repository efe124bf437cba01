package controller

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// commit makes a decision, and waits until the log holds it and all that it was based on. That goes for refusals
// too: "already exists" must not be said of a topic that a crash can still undo.
func (c *Controller) commit(ctx context.Context, validateOnly bool, decide func(*decision)) (index uint64, err error) {
	t, proposed, err := c.propose(ctx, validateOnly, decide)
	if err != nil {
		return 0, err
	}
	committed := false
	err = c.await(ctx, func(m *machine) bool {
		committed, index = t.applied >= proposed, m.committed.View().Index
		return committed || m.tenure != t
	})
	if err == nil && !committed {
		err = wire.Errorf(kerr.NotController,
			"The controller stepped down before the change was committed: it is stopping, or its disk is full or failing.")
	}
	return index, err
}

// propose returns how many entries the tenure must commit before the decision stands.
func (c *Controller) propose(ctx context.Context, validateOnly bool, decide func(*decision)) (*tenure, int, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, 0, timedOut(ctx)
	}
	t, err := c.awaitTenure(ctx)
	if err != nil {
		return nil, 0, err
	}
	d := c.newDecision(t.tip)
	decide(d)
	if d.broken != nil {
		return nil, 0, fmt.Errorf("the controller made a record that it cannot replay: %w", d.broken)
	}
	if validateOnly || len(d.records) == 0 {
		return t, t.proposed, nil
	}
	entry, err := record.Encode(d.records)
	if err != nil {
		return nil, 0, err
	}
	if err := c.node.Propose(t.term, entry); err != nil {
		return nil, 0, wire.Errorf(kerr.NotController, "The metadata log refused the change: %v.", err)
	}
	t.tip = d.builder.Image()
	t.proposed++
	return t, t.proposed, nil
}

func (c *Controller) awaitTenure(ctx context.Context) (t *tenure, err error) {
	err = c.await(ctx, func(m *machine) bool {
		if t = m.tenure; t != nil && t.applied == t.proposed {
			t.tip = m.committed.Image() // Equal, but this way the two share their memory.
		}
		return t != nil
	})
	return t, err
}

func (c *Controller) newDecision(base *meta.Image) *decision {
	settings := c.settings
	cluster, node := base.BrokerConfig(meta.AllBrokers), base.BrokerConfig(settings.Broker.NodeID)
	if len(cluster)+len(node) > 0 {
		settings = settings.WithDynamic(cluster, node)
	}
	d := &decision{settings: settings, newID: uuid.New, builder: meta.NewBuilder(base)}
	if base.ClusterID == "" {
		d.broken = d.emit(meta.FoundCluster(c.machine.clusterID))
	}
	return d
}
