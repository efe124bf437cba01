package raft

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// These times are virtual.
func TestFailoverTime(t *testing.T) {
	for name, failure := range map[string]struct {
		strike func(*cluster, *host)
		limit  time.Duration
	}{
		"closed": {func(c *cluster, h *host) { must(c.t, h.Close()) }, 50 * time.Millisecond},
		"killed": {func(c *cluster, h *host) { c.crash(h.NodeID, killed) }, 750 * time.Millisecond},
		"frozen": {func(c *cluster, h *host) { c.isolate(h.NodeID) }, 1400 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(6) {
				inCluster(t, seed, []int32{1, 2, 3}, func(c *cluster) {
					for id := range int32(3) {
						c.start(id + 1)
						time.Sleep(time.Duration(seed*uint64(id+1)) * 23 * time.Millisecond) // ticks out of step
					}
					c.commit(int(seed) + 1)
					leader, began := c.awaitLeader(), time.Now()
					c.propose()
					failure.strike(c, leader)
					c.await("another leader", func() bool { return c.leader() != nil && c.leader() != leader })
					if took := time.Since(began); took > failure.limit {
						c.t.Errorf("it took %v", took)
					}
				})
			}
		})
	}
}

func TestLeaderOutlastsSlownessAndAReturningVoter(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader := c.awaitLeader()
		term := leader.Status().Term
		c.locked(func() { c.maxSync, c.maxDelay = 1500*time.Millisecond, 400*time.Millisecond })
		for range 5 {
			c.commit(5)
		}
		c.isolate(c.others(leader)[0])
		c.locked(func() { c.maxDelay = time.Millisecond })
		time.Sleep(10 * time.Second)
		c.heal()
		c.commit(1)
		c.converge(1, 2, 3)
		if status := leader.Status(); status.Term != term || status.Leader != status.Self {
			c.t.Fatalf("after term %d: %+v", term, status)
		}
	})
}

func TestCutOffLeaderConfirmsNothingAndStepsDown(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader := c.awaitLeader()
		must(c.t, leader.Confirm(context.Background()))
		if err := c.hosts[c.others(leader)[0]].Confirm(context.Background()); !errors.Is(err, ErrNotLeader) {
			c.t.Fatalf("a follower: %v", err)
		}
		c.isolate(leader.NodeID)
		began := time.Now()
		c.propose()
		err := leader.Confirm(context.Background())
		if !errors.Is(err, ErrNotLeader) || time.Since(began) > 2100*time.Millisecond {
			c.t.Fatalf("after %v: %v", time.Since(began), err)
		}
		c.commit(3)
		c.heal()
		c.converge(1, 2, 3)
	})
}

// hang holds every sync on a host until the returned function is called.
func hang(h *host) (release func()) {
	released := make(chan struct{})
	h.disk.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Sync {
			<-released
		}
		return nil
	})
	return func() { close(released) }
}

func TestNothingCommitsBeforeMostHaveSynced(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader, before := c.awaitLeader(), c.committed()
		first, second := hang(c.hosts[c.others(leader)[0]]), hang(c.hosts[c.others(leader)[1]])
		defer second()
		c.propose()
		time.Sleep(10 * time.Second)
		if c.committed() != before || c.leader() != leader {
			c.t.Errorf("%d entries after %d, or the leader gave up on live voters", c.committed(), before)
		}
		first()
		c.await("the commit", func() bool { return c.committed() > before })
	})
}

func TestLeaderWithAHungDiskHandsOver(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader := c.awaitLeader()
		release := hang(leader)
		c.commit(10)
		if c.leader() == leader {
			c.t.Error("it still leads")
		}
		release()
		c.converge(1, 2, 3)
	})
}

func TestFailedHandoverEndsTheTerm(t *testing.T) {
	inCluster(t, 1, []int32{1, 2}, func(c *cluster) {
		c.start(1, 2)
		c.commit(1)
		leader := c.awaitLeader()
		releases := []func(){hang(c.hosts[1]), hang(c.hosts[2])}
		term := leader.Status().Term
		c.propose()
		c.await("the next term", func() bool { return leader.Status().Term > term })
		for _, release := range releases {
			release()
		}
		c.commit(1)
	})
}

func TestVoterWithAFullDiskFallsBehindAndReturns(t *testing.T) {
	withThree(t, func(c *cluster) {
		leader := c.awaitLeader()
		leader.disk.Intercept(failAll(memdisk.Write, syscall.ENOSPC))
		c.commit(200)
		if c.leader() == leader || !c.logged("The disk is full") {
			c.t.Error("it leads with a full disk, or does not say so")
		}
		leader.disk.Intercept(nil)
		c.converge(1, 2, 3)
	})
}

func TestLaggingVoterGetsASnapshotThatSurvivesAPowerCutAnywhere(t *testing.T) {
	withThree(t, func(c *cluster) {
		id := c.others(c.awaitLeader())[0]
		h := c.hosts[id]
		c.isolate(id)
		c.commit(200)
		var wrecks []*memdisk.Disk
		files := h.disk
		files.Intercept(func(memdisk.Op) error {
			c.locked(func() { wrecks = append(wrecks, files.Kill(), files.Crash(c.random)) })
			return nil
		})
		c.locked(func() { c.loss = 0.3 })
		c.heal()
		c.converge(1, 2, 3)
		if h.restores == 0 {
			c.t.Fatal("it caught up without a snapshot")
		}
		c.locked(func() { c.loss = 0 })
		c.crash(id, killed)
		c.isolate(id) // each wreck is a past that the leader must not meet
		for _, h.disk = range wrecks {
			c.start(id)
			time.Sleep(tickInterval)
			c.crash(id, unplugged)
			c.start(id)
			c.crash(id, killed)
		}
	})
}

func TestSnapshotIsSentAgainAfterABrokenTransfer(t *testing.T) {
	withThree(t, func(c *cluster) {
		id := c.others(c.awaitLeader())[0]
		c.isolate(id)
		c.commit(200)
		c.locked(func() { c.brokenTransfers = 2 })
		c.heal()
		c.converge(1, 2, 3)
		if !c.logged("could not be sent") {
			c.t.Fatal("no transfer has broken")
		}
	})
}

func TestOldCopyOfADirectoryStopsWithTheReason(t *testing.T) {
	withThree(t, func(c *cluster) {
		id := c.others(c.awaitLeader())[0]
		old := c.hosts[id].disk.Kill()
		c.commit(3)
		c.converge(1, 2, 3)
		c.crash(id, func(*memdisk.Disk) *memdisk.Disk { return old })
		c.start(id)
		c.awaitFailure(id, "the directory is an old copy")
	})
}

func TestVoteIsNotGivenBeforeItIsSynced(t *testing.T) {
	withThree(t, func(c *cluster) {
		old := c.awaitLeader()
		candidate, slow := c.hosts[c.others(old)[0]], c.hosts[c.others(old)[1]]
		release := hang(slow)
		c.crash(old.NodeID, killed)
		time.Sleep(10 * time.Second)
		if status := candidate.Status(); status.Leader.NodeID != -1 {
			c.t.Errorf("elected without a stored vote: %+v", status)
		}
		release()
		c.commit(1)
	})
}
