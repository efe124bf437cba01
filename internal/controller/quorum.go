package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/raft"
)

// Status is the quorum as this node last saw it.
func (c *Controller) Status() raft.Status { return c.node.Status() }

// ClusterID is empty until the node has been given one, or has founded or joined a quorum.
func (c *Controller) ClusterID() string { return c.Status().ClusterID }

// A roll is who votes and who leads.
type roll struct {
	voters []peer.Voter
	leader string // its address
	sole   bool   // this node is the only voter
}

func (c *Controller) roll() roll {
	status := c.Status()
	r := roll{leader: status.Leader.Address}
	for _, member := range status.Members {
		if member.Voter {
			r.voters = append(r.voters, voterOf(member.Member))
		}
	}
	// The members are unknown until the log has been replayed, and others may have joined a node that has an address.
	r.sole = len(r.voters) == 1 && r.voters[0].Directory == status.Self.DirectoryID ||
		len(r.voters) == 0 && c.settings.Broker.Quorum.Alone && status.Self.Address == ""
	return r
}

func (r roll) ids() []int32 {
	ids := make([]int32, len(r.voters))
	for i, voter := range r.voters {
		ids[i] = voter.ID
	}
	return ids
}

// quorumAge is how long ago most voters were last heard, which only a leader knows.
func quorumAge(status raft.Status) time.Duration {
	var silences []time.Duration
	for _, member := range status.Members {
		switch {
		case !member.Voter:
		case member.DirectoryID == status.Self.DirectoryID:
			silences = append(silences, 0)
		default:
			silences = append(silences, time.Since(member.LastContact))
		}
	}
	if slices.Sort(silences); len(silences) == 0 {
		return 0
	}
	return silences[len(silences)/2]
}

func voterOf(member raft.Member) peer.Voter {
	return peer.Voter{ID: member.NodeID, Directory: member.DirectoryID, Address: member.Address}
}

func (c *Controller) notActive() error {
	if status := c.Status(); status.Leader.NodeID != status.Self.NodeID {
		return &peer.NotActive{Leader: status.Leader.Address}
	}
	return &peer.NotActive{}
}

// DescribeQuorum implements peer.Controller.
func (c *Controller) DescribeQuorum(ctx context.Context) (peer.Quorum, error) {
	t, err := c.activeTenure(ctx)
	if err == nil {
		err = c.confirm(ctx, t)
	}
	if err != nil {
		return peer.Quorum{}, err
	}
	// Raft's own entries reach no image, so the log is shown as ending with the last batch of records.
	image, status := c.Image(), c.Status()
	quorum := peer.Quorum{Leader: status.Self.NodeID, Term: status.Term, Committed: image.Index}
	for _, member := range status.Members {
		f := peer.Follower{
			Voter: voterOf(member.Member), Index: min(member.Match, image.Index),
			LastContact: member.LastContact, LastCaughtUp: member.LastCaughtUp,
		}
		if member.RaftID == status.Self.RaftID {
			f.Index, f.LastContact, f.LastCaughtUp = image.Index, time.Now(), time.Now()
		}
		if member.Voter {
			quorum.Voters = append(quorum.Voters, f)
		} else {
			quorum.Observers = append(quorum.Observers, f)
		}
	}
	slices.SortFunc(quorum.Voters, func(a, b peer.Follower) int { return cmp.Compare(a.ID, b.ID) })
	quorum.Observers = append(quorum.Observers, c.observingBrokers(image, status)...)
	return quorum, nil
}

func (c *Controller) observingBrokers(image *meta.Image, status raft.Status) (observers []peer.Follower) {
	c.withLiveness(func(l *liveness) {
		for _, broker := range image.Brokers() {
			p := l.pulses[runOf(broker)]
			isController := slices.ContainsFunc(status.Members, func(m raft.MemberStatus) bool { return m.NodeID == broker.ID })
			if p == nil || p.last == nil || isController {
				continue
			}
			f := peer.Follower{Index: min(p.last.Applied, image.Index), LastContact: p.contact, LastCaughtUp: p.caughtUp}
			if f.ID = broker.ID; len(broker.Directories) > 0 {
				f.Directory = broker.Directories[0]
			}
			observers = append(observers, f)
		}
	})
	return observers
}

// AddVoter implements peer.Controller. The node must be running, and raft knows its address from that.
func (c *Controller) AddVoter(ctx context.Context, voter peer.Voter) error {
	if _, err := c.activeTenure(ctx); err != nil {
		return err
	}
	return c.quorumError(ctx, c.node.AddVoter(ctx, voter.ID, voter.Directory))
}

// RemoveVoter implements peer.Controller.
func (c *Controller) RemoveVoter(ctx context.Context, voter peer.Voter) error {
	if _, err := c.activeTenure(ctx); err != nil {
		return err
	}
	if c.roll().sole { // Kafka's code
		return wire.Errorf(kerr.VoterNotFound, "The quorum has a single voter, so none can be removed.")
	}
	return c.quorumError(ctx, c.node.RemoveVoter(ctx, voter.ID, voter.Directory))
}

func (c *Controller) quorumError(ctx context.Context, err error) error {
	code := kerr.RequestTimedOut
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader):
		return c.notActive()
	case errors.Is(err, raft.ErrDuplicateVoter):
		code = kerr.DuplicateVoter
	case errors.Is(err, raft.ErrVoterNotFound):
		code = kerr.VoterNotFound
	case errors.Is(err, raft.ErrQuorumAtRisk):
		code = kerr.InvalidRequest
	case ctx.Err() != nil:
		return wire.Errorf(code, "The quorum did not finish in time: %v.", err)
	}
	return wire.Errorf(code, "The quorum refused: %v.", err)
}
