package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/wire"
)

// commit makes a decision, and waits until the log holds it and all that it was based on. That goes for refusals
// too: "already exists" must not be said of a topic that a crash can still undo.
func (c *Controller) commit(ctx context.Context, decide func(*decision) error) (index uint64, err error) {
	var refusal error
	var proposed int
	var unproven bool
	t, err := c.takeTurn(ctx, func(t *tenure) error {
		d := c.begin(t)
		refusal = decide(d)
		err := c.propose(t, d)
		proposed, unproven = t.proposed, len(d.entries) == 0 && !d.provisional
		return err
	})
	// An answer that writes nothing could come from a leader that has been replaced and does not know it yet.
	if err == nil && unproven {
		err = c.confirm(ctx, t)
	}
	if err == nil {
		index, err = c.awaitCommit(ctx, t, proposed)
	}
	return index, cmp.Or(err, refusal)
}

func (c *Controller) confirm(ctx context.Context, t *tenure) error {
	if err := c.node.Confirm(ctx); err != nil {
		return c.quorumError(ctx, err)
	}
	if _, current := c.state(); current != t {
		return c.notActive()
	}
	return nil
}

func (c *Controller) awaitCommit(ctx context.Context, t *tenure, proposed int) (index uint64, err error) {
	committed := false
	err = c.await(ctx, func(m *machine) bool {
		committed, index = t.applied >= proposed, m.committed.View().Index
		return committed || m.tenure != t
	})
	if err == nil && !committed {
		err = inDoubt("it lost its quorum, is stopping, or its disk is full or failing")
	}
	return index, err
}

func inDoubt(cause any) error {
	return wire.Errorf(kerr.RequestTimedOut, "The controller could not commit the change, which may yet be made: %v.", cause)
}

// takeTurn runs act as the only one that decides, once the tenure has finished what earlier ones left.
func (c *Controller) takeTurn(ctx context.Context, act func(*tenure) error) (*tenure, error) {
	t, err := c.activeTenure(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, timedOut(ctx)
	}
	if ctx.Err() != nil { // The caller may be a run of a broker that has since been replaced.
		return nil, timedOut(ctx)
	}
	if !c.refreshTip(t) {
		return nil, c.notActive()
	}
	if !t.settled {
		d := c.begin(t)
		d.takeOver(c.ClusterID(), c.machine.levels, c.firstLevel, credentialRecords(c.firstUsers)...)
		if err := c.propose(t, d); err != nil {
			return nil, err
		}
		t.settled = true
	}
	return t, act(t)
}

// activeTenure waits only on a sole voter, where there is no other controller to try.
func (c *Controller) activeTenure(ctx context.Context) (t *tenure, err error) {
	err = c.await(ctx, func(m *machine) bool {
		t = m.tenure
		return t != nil || !c.roll().sole
	})
	if err == nil && t == nil {
		err = c.notActive()
	}
	return t, err
}

// refreshTip reports whether the tenure still lasts.
func (c *Controller) refreshTip(t *tenure) bool {
	m := c.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tenure == t && t.applied == t.proposed {
		t.tip = m.image() // Equal, but this way the two share their memory.
	}
	return m.tenure == t
}

func (c *Controller) begin(t *tenure) *decision {
	return newDecision(t.tip, c.settings, t.reports, time.Now())
}

// takeOver is the first decision of a tenure.
func (d *decision) takeOver(clusterID string, levels meta.Levels, firstLevel int16, firstUsers ...*record.Record) {
	if d.image().ClusterID == "" {
		if !levels.Contains(firstLevel) {
			firstLevel = levels.Max
		}
		d.write(append([]*record.Record{meta.FoundCluster(clusterID), meta.RaiseLevel(firstLevel)}, firstUsers...)...)
	}
	d.registerController(d.settings.Broker.NodeID, levels)
	d.settleAll("a new controller took over")
}

func (c *Controller) propose(t *tenure, d *decision) error {
	if d.broken != nil {
		return fmt.Errorf("the controller made a record that it cannot replay: %w", d.broken)
	}
	if len(d.entries) == 0 {
		return nil
	}
	for i, records := range d.entries {
		var completed *account
		if i == len(d.entries)-1 {
			completed = new(d.account)
		}
		if err := c.append(t, records, completed); err != nil {
			return c.cutShort(t, d.entries[:i], err)
		}
	}
	t.tip = d.builder.Image()
	return nil
}

func (c *Controller) append(t *tenure, records []*record.Record, completed *account) error {
	entry, err := record.Encode(records)
	if err != nil {
		return err
	}
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	if err := c.node.Propose(t.term, entry); err != nil {
		return err
	}
	if t.proposed++; completed != nil {
		t.accounts[t.proposed] = completed
	}
	return nil
}

// cutShort goes on from the part of a decision that the log took.
func (c *Controller) cutShort(t *tenure, taken [][]*record.Record, cause error) error {
	if len(taken) == 0 {
		return wire.Errorf(kerr.NotController, "The metadata log refused the change: %v.", cause)
	}
	builder := meta.NewBuilder(t.tip)
	for _, records := range taken {
		if err := builder.Replay(records...); err != nil {
			return err
		}
	}
	t.tip, t.settled = builder.Image(), false
	return inDoubt(cause)
}
