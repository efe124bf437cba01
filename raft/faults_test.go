package raft

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
)

var seeds = flag.Uint64("seeds", 6, "how many runs of random faults")

// A storm strikes a cluster at random while entries are proposed.
type storm struct {
	*cluster
	dice   *rand.Rand
	voters []int32
	// leaving is a voter that is being replaced by the last of voters, or zero.
	leaving int32
}

// Each round loses one voter, since the loss of a second before the first is replaced may rightly stop the quorum.
func TestRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			voters := []int32{1, 2, 3, 4, 5}[:3+2*(seed%3/2)]
			inCluster(t, seed, voters, func(c *cluster) {
				s := &storm{cluster: c, dice: rand.New(rand.NewPCG(seed, 1)), voters: slices.Clone(voters)}
				for range 3 {
					s.rage()
					s.loseAVoter()
					s.rage()
					s.calm()
				}
			})
		})
	}
}

func (s *storm) ids() []int32 { return slices.Sorted(maps.Keys(s.hosts)) }

func (s *storm) anyHost() int32 {
	if leader := s.leader(); leader != nil && s.dice.IntN(3) == 0 {
		return leader.NodeID
	}
	return s.ids()[s.dice.IntN(len(s.hosts))]
}

func (s *storm) startAll() {
	for _, id := range s.ids() {
		if s.hosts[id].process == nil {
			s.start(id)
		}
	}
}

func (s *storm) rage() {
	s.startAll()
	for range 12 {
		s.strike()
		for range s.dice.IntN(20) {
			s.propose()
			time.Sleep(time.Duration(s.dice.IntN(100)) * time.Millisecond)
		}
		s.replace(time.Duration(s.dice.IntN(200)) * time.Millisecond)
	}
}

func (s *storm) strike() {
	powerCut := func(d *memdisk.Disk) *memdisk.Disk { return d.Crash(s.dice) }
	switch id := s.anyHost(); s.dice.IntN(12) {
	case 0:
		s.crash(id, killed)
	case 1:
		s.crash(id, powerCut)
	case 2:
		for _, id := range s.ids() {
			s.crash(id, powerCut)
		}
		s.startAll()
	case 3:
		if h := s.hosts[id]; h.process != nil {
			must(s.t, h.Close())
			s.crash(id, killed)
		}
	case 4:
		s.isolate(id)
	case 5:
		link := [2]string{address(id), address(s.anyHost())}
		s.locked(func() { s.cut[link] = true })
	case 6:
		s.locked(func() {
			s.loss = s.dice.Float64() * 0.2
			s.maxDelay, s.maxSync = time.Millisecond<<s.dice.IntN(9), time.Millisecond<<s.dice.IntN(9)
		})
	case 7, 8:
		s.heal()
	default:
		s.startAll()
	}
}

// loseAVoter wipes one, or begins to replace it with a new node.
func (s *storm) loseAVoter() {
	i := s.dice.IntN(len(s.voters))
	if s.dice.IntN(2) == 0 {
		s.crash(s.voters[i], wiped)
		return
	}
	fresh := slices.Max(s.ids()) + 1
	s.add(fresh, joining(s.voters...))
	s.leaving = s.voters[i]
	s.voters = append(slices.Delete(s.voters, i, i+1), fresh)
}

// replace takes the replacement a step further, and reports whether it is over.
func (s *storm) replace(limit time.Duration) bool {
	leader := s.leader()
	if s.leaving == 0 || leader == nil {
		return s.leaving == 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return errors.Is(leader.AddVoter(ctx, s.voters[len(s.voters)-1], uuid.UUID{}), ErrDuplicateVoter) &&
		errors.Is(leader.RemoveVoter(ctx, s.leaving, uuid.UUID{}), ErrVoterNotFound)
}

func (s *storm) calm() {
	s.heal()
	s.locked(func() { s.loss, s.maxDelay, s.maxSync = 0, time.Millisecond, time.Millisecond })
	s.startAll()
	s.commit(1)
	s.await("the replacement", func() bool { return s.replace(time.Second) })
	if s.leaving != 0 {
		s.crash(s.leaving, killed)
		delete(s.hosts, s.leaving)
		s.leaving = 0
		for _, h := range s.hosts {
			h.Bootstrap = joining(s.voters...).Bootstrap
		}
	}
	s.converge(s.voters...)
}
