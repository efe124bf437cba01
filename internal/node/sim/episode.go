package sim

import (
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// An episode's faults begin within faultSpread, and each lasts up to longestFault.
	faultSpread, longestFault = 4 * time.Second, 12 * time.Second
	mostFaults                = 5
)

// A fault strikes, lasts a while, and undoes all that it can.
type fault struct {
	weight int
	strike func(*strike)
	// needs says whether the durability promise covers the fault in a cluster; nil means in all.
	needs func(layout) bool
}

func spareCopy(l layout) bool { return l.leastISR > 1 }
func syncedLog(l layout) bool { return l.synced }
func isTiered(l layout) bool  { return l.tiered }
func twoDirs(l layout) bool   { return len(l.logDirs) > 1 }

var faults = []fault{
	{4, (*strike).crash, nil},
	{3, (*strike).restart, nil},
	{3, (*strike).losePower, spareCopy},
	{2, (*strike).wipe, spareCopy},
	{2, (*strike).failDisk, spareCopy},
	{5, (*strike).flipBits, spareCopy},
	{2, (*strike).shortenFile, spareCopy},
	{2, (*strike).rotAlone, spareCopy},
	{1, (*strike).fillDisk, nil},
	{6, (*strike).blackOut, syncedLog},
	{3, (*strike).strandLeader, nil},
	{2, (*strike).hideDeletion, nil},
	{3, (*strike).isolate, nil},
	{3, (*strike).cut, nil},
	{1, (*strike).freeze, nil},
	{2, (*strike).delay, nil},
	{2, (*strike).resetConnections, nil},
	{3, (*strike).reassign, nil},
	{1, (*strike).electPreferred, nil},
	{2, (*strike).changeMinISR, nil},
	{4, (*strike).moveBetweenDirs, twoDirs},
	{5, (*strike).upsetStore, isTiered},
}

// strike is one fault as it happens.
type strike struct {
	*world
	random *rand.Rand
	client *client
	// leader and controller are who led a partition and the quorum as the episode began, if that was known.
	leader, controller *machine
}

// episode runs a few faults that overlap, and returns once all are over.
func (w *world) episode(random *rand.Rand) {
	var possible []func(*strike)
	for _, f := range faults {
		for i := 0; i < f.weight && (f.needs == nil || f.needs(w.layout)); i++ {
			possible = append(possible, f.strike)
		}
	}
	leader, controller := w.findLeaders(w.newClient(fork(random)))
	var striking sync.WaitGroup
	for range 1 + random.IntN(mostFaults) {
		s := &strike{w, fork(random), w.newClient(fork(random)), leader, controller}
		striking.Go(func() {
			defer s.client.close()
			time.Sleep(between(s.random, 0, faultSpread))
			pick(s.random, possible...)(s)
		})
	}
	striking.Wait()
}

func (w *world) findLeaders(c *client) (leader, controller *machine) {
	defer c.close()
	leader, controller = c.anyBroker(), pick(c.random, w.machines...)
	asked, partition := c.anyBroker(), w.anyPartition(c.random)
	if c.learn(asked, partition) == nil && c.leader > 0 {
		leader = w.brokers[c.leader-1]
	}
	if quorum, err := c.describeQuorum(asked); err == nil {
		controller = w.machines[quorum.LeaderID-1]
	}
	return leader, controller
}

func (s *strike) note(format string, args ...any) { s.history.Note(format, args...) }

// target favours the nodes whose loss matters most.
func (s *strike) target() *machine {
	return pick(s.random, s.leader, s.controller, s.broker(), pick(s.random, s.machines...))
}

func (s *strike) broker() *machine { return pick(s.random, s.leader, pick(s.random, s.brokers...)) }

// victim is the node that may lose data: the preferred one, unless another has yet to recover from a loss.
func (s *strike) victim(preferred *machine) *machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damaged == nil {
		s.damaged = preferred
	}
	return s.damaged
}

// last waits a time that is as often below the cluster's timeouts as above them.
func (s *strike) last() {
	time.Sleep(between(s.random, 0, pick(s.random, 300*time.Millisecond, 3*time.Second, 3*time.Second, longestFault)))
}
