package node

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A start that waits for others says so after the first of these times, and then after each of the second.
const firstWaitNotice, waitNoticeInterval = 2 * time.Second, 10 * time.Second

var errInTransit = errors.New("the node is starting or stopping")

// Ready says why it would not be safe to rely on this node and stop another, if it would not. A broker is ready when
// it is unfenced and in the ISR of each of its partitions that has a leader, with or without a quorum. A controller
// must have caught up, and one that is nothing else must also know a leader.
func (n *Node) Ready() error {
	if hindrance := n.hindrance.Load(); hindrance != nil {
		return *hindrance
	}
	if err := context.Cause(n.running); err != nil {
		return err
	}
	if n.controller != nil {
		switch applied := n.controller.Image().Index; {
		case applied < n.joinedAt:
			return fmt.Errorf("the controller has the metadata log up to %d of %d", applied, n.joinedAt)
		case n.broker == nil && n.controller.Status().Leader.NodeID < 0:
			return errors.New("the quorum has no leader that this controller knows of")
		}
	}
	if n.broker == nil {
		return nil
	}
	if err := n.broker.member.Ready(); err != nil {
		return err
	}
	return n.broker.replicas.InSync()
}

// waitFor runs a step of the start that needs other nodes. If it lasts, the log and the readiness probe say why.
func (n *Node) waitFor(what string, step func() error) error {
	done := make(chan error)
	go func() { done <- step() }()
	defer n.hindrance.Store(new(errInTransit))
	if n.waiting != nil {
		defer n.waiting("")
	}
	for wait := firstWaitNotice; ; wait = waitNoticeInterval {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
		}
		details := []any{"for", what}
		if obstacle := n.obstacle(); obstacle != "" {
			details = append(details, "reason", obstacle)
		}
		if n.lacksFirstUser() {
			details = append(details, "advice", "controllers log in to each other by SCRAM, so a new cluster needs their "+
				"user in klamm.first.users or 'klamm format --add-scram'")
		}
		n.logger.Warn("The start is waiting", append(details, "controllers", n.settings.Broker.Quorum.Bootstrap)...)
		n.hindrance.Store(new(fmt.Errorf("the node is waiting for %s", what)))
		if n.waiting != nil {
			n.waiting(what)
		}
	}
}

func (n *Node) obstacle() string {
	if n.controller != nil && n.controller.Status().Waiting != "" {
		return n.controller.Status().Waiting
	}
	if trouble := n.active.Trouble(); trouble != nil {
		return trouble.Error()
	}
	return ""
}

// catchUp notes how far a controller must come to be ready, and waits for that if the node has nothing else to do.
func (n *Node) catchUp(ctx context.Context) error {
	if n.controller == nil {
		return nil
	}
	return n.waitFor("a quorum", func() error {
		quorum, err := n.active.DescribeQuorum(ctx)
		n.joinedAt = quorum.Committed
		if n.security.joined.Store(err == nil); err != nil || n.broker != nil {
			return err
		}
		return (&controllerView{controller: n.controller}).Await(ctx, n.joinedAt)
	})
}
