package raft

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/uuid"
)

func joining(ids ...int32) (options Options) {
	for _, id := range ids {
		options.Bootstrap = append(options.Bootstrap, address(id))
	}
	options.Mode = JoinOnly
	return options
}

// changeVoter asks whoever leads until the answer is final.
func (c *cluster) changeVoter(change func(*Node, context.Context, int32, uuid.UUID) error, id int32) error {
	c.t.Helper()
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		err := change(c.awaitLeader().Node, ctx, id, uuid.UUID{})
		if cancel(); !errors.Is(err, ErrNotLeader) {
			return err
		}
		time.Sleep(tickInterval)
	}
}

func TestWipedVoterReplacesItselfWhileAnotherLags(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader := c.awaitLeader()
		lagging, victim := c.others(leader)[0], c.others(leader)[1]
		c.isolate(lagging)
		c.commit(100)
		c.crash(victim, wiped)
		c.crash(leader.NodeID, unplugged)
		c.heal()
		c.start(victim)
		c.wantStuck(victim, "no leader has been heard") // together they would forget what only the third has
		c.start(leader.NodeID)
		c.commit(1)
		c.converge(1, 2, 3)
		if !c.logged("it is for raft id") {
			c.t.Error("messages for the old id were not reported")
		}
	})
}

func TestTwoWipedVotersNeverFoundAgain(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.crash(1, wiped)
		c.crash(2, wiped)
		c.crash(3, killed)
		c.start(1, 2)
		c.wantStuck(1, "founding needs every voter, node 3 too")
		c.start(3)
		c.wantStuck(1, "one needs most voters to be up, with the logs they had")
	})
}

func TestDuplicateNodeIDIsRefused(t *testing.T) {
	for _, copied := range []bool{false, true} {
		for _, original := range []int32{1, 2} {
			withThree(t, func(c *cluster) {
				twin := c.add(9, joining(1, 2, 3))
				if twin.NodeID = original; copied {
					twin.disk = c.hosts[original].disk.Kill()
				}
				c.start(9)
				c.awaitFailure(9, "is already running at "+address(original))
				c.commit(1)
				c.converge(1, 2, 3)
			})
		}
	}
}

func TestAnotherClustersNodeIsRefused(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.add(4, joining(1)).ClusterID = "another"
		c.start(4)
		c.awaitFailure(4, "and node 4 to cluster another")
		if members := c.awaitLeader().Status().Members; len(members) != 3 {
			c.t.Fatalf("members: %+v", members)
		}
		c.hosts[4].ClusterID = c.clusterID(1)
		c.start(4)
		c.converge(1, 2, 3)
	})
}

func TestVoterMovesToANewAddress(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.crash(3, killed)
		c.hosts[3].Voters, c.hosts[3].Address = nil, "elsewhere:9093"
		c.start(3)
		c.commit(1)
		c.converge(1, 2, 3)
		c.await("the address to be stored", func() bool {
			contents, err := Read(c.hosts[2].disk, testDir)
			return err == nil && contents.Members[2].Address == "elsewhere:9093"
		})
	})
}

func TestChangeOfMembersWaitsForTheLastOne(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.add(4, joining(1, 2, 3))
		c.add(5, joining(1, 2, 3))
		c.start(4, 5)
		c.converge(1, 2, 3)
		others := c.others(c.awaitLeader())
		releases := []func(){hang(c.hosts[others[0]]), hang(c.hosts[others[1]])}
		first, second := c.changeVoter((*Node).AddVoter, 4), c.changeVoter((*Node).AddVoter, 5)
		for _, release := range releases {
			release()
		}
		wantError(c.t, first, "waiting for a change of members to commit")
		wantError(c.t, second, "waiting for a change of members to commit")
		c.converge(1, 2, 3, 4)
		must(c.t, c.changeVoter((*Node).AddVoter, 5))
		c.converge(1, 2, 3, 4, 5)
	})
}

func TestLearnerGetsNoVoteUntilItHasCaughtUp(t *testing.T) {
	withThree(t, func(c *cluster) {
		learner := c.add(4, joining(1, 2, 3))
		c.start(4)
		c.converge(1, 2, 3)
		release := hang(learner)
		c.commit(3)
		time.Sleep(time.Second)
		err := c.changeVoter((*Node).AddVoter, 4)
		release()
		wantError(c.t, err, "waiting for node 4 to catch up")
		must(c.t, c.changeVoter((*Node).AddVoter, 4))
		c.converge(1, 2, 3, 4)
	})
}

func TestStandaloneGrowsAndShrinks(t *testing.T) {
	inCluster(t, 1, nil, func(c *cluster) {
		must(c.t, Format(c.add(1, joining()).options(), listed(1)))
		c.add(2, joining(1))
		c.add(3, joining(2)) // which can only point to the leader
		c.start(1)
		c.commit(100)
		wantError(c.t, c.changeVoter((*Node).AddVoter, 2), "while waiting for node 2 to join")
		c.start(2, 3)
		c.converge(1)
		must(c.t, c.changeVoter((*Node).AddVoter, 2))
		must(c.t, c.changeVoter((*Node).AddVoter, 3))
		c.converge(1, 2, 3)

		refused := func(err, want error) {
			c.t.Helper()
			if !errors.Is(err, want) {
				c.t.Fatalf("got %v, want %v", err, want)
			}
		}
		refused(c.changeVoter((*Node).AddVoter, 3), ErrDuplicateVoter)
		refused(c.changeVoter((*Node).RemoveVoter, 4), ErrVoterNotFound)
		refused(c.hosts[1].RemoveVoter(context.Background(), 3, uuid.New()), ErrVoterNotFound)
		refused(c.hosts[2].RemoveVoter(context.Background(), 3, uuid.UUID{}), ErrNotLeader)
		c.crash(3, killed)
		time.Sleep(2 * aliveWindow)
		refused(c.changeVoter((*Node).RemoveVoter, 2), ErrQuorumAtRisk)
		must(c.t, c.changeVoter((*Node).RemoveVoter, 3))
		must(c.t, c.changeVoter((*Node).RemoveVoter, 1))
		refused(c.changeVoter((*Node).RemoveVoter, 2), ErrQuorumAtRisk)

		// The change is in force after a power cut, though no entry has followed it.
		c.crash(1, killed)
		c.crash(2, unplugged)
		c.start(2)
		c.commit(1)
		time.Sleep(learnerLifetime + time.Second)
		if members := c.hosts[2].Status().Members; len(members) != 1 {
			c.t.Fatalf("members: %+v", members)
		}
		c.start(3)
		c.converge(2)
	})
}
