package sim

import (
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

const (
	// trapTime is how long a fault waits for the disk operation that it is aimed at.
	trapTime = time.Second
	// slowSyncTurns is how often a slow sync lets all other goroutines run.
	slowSyncTurns = 200
)

func (s *strike) crash()     { s.takeDown(s.target(), killed, "is killed") }
func (s *strike) losePower() { s.takeDown(s.victim(s.target()), unpowered(s.random), "loses power") }
func (s *strike) wipe()      { s.takeDown(s.victim(s.target()), wiped, "is wiped") }

// takeDown strikes at once, or in the midst of the node's work on its disk.
func (s *strike) takeDown(m *machine, how aftermath, what string) {
	halted := make(chan struct{})
	halt := sync.OnceFunc(func() {
		s.note("%s %s", m, what)
		m.halt(how)
		close(halted)
	})
	if countdown := s.random.Int32N(pick[int32](s.random, 8, 50)); s.random.IntN(3) > 0 {
		var operations atomic.Int32
		disarm := m.setTrap(func(memdisk.Op) error {
			if operations.Add(1) > countdown {
				halt()
			}
			return nil
		})
		awaitUpTo(halted, trapTime)
		disarm()
	}
	halt()
	s.last()
	s.note("%s may start", m)
	m.resume()
}

func awaitUpTo(event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	}
}

func (s *strike) restart() { s.restartCleanly(s.target()) }

func (s *strike) restartCleanly(m *machine) {
	s.note("%s is told to stop", m)
	m.shutDown()
	s.last()
	s.note("%s may start", m)
	m.resume()
}

// failDisk fails some kinds of operation on one directory, until an operator repairs the disk and restarts the node.
func (s *strike) failDisk() {
	m, dir := s.victim(s.target()), pick(s.random, s.logDirs...)
	kind := pick(s.random, "", memdisk.Sync, memdisk.Sync, memdisk.Write, memdisk.Read, memdisk.SyncDir, memdisk.Create)
	if kind == "" || kind == memdisk.Read {
		m.spoiled.Store(true)
	}
	// After a single failed sync the next succeeds, without the pages that the first has dropped.
	var left atomic.Int64
	left.Store(pick[int64](s.random, 1, math.MaxInt64, math.MaxInt64))
	s.note("%s gets up to %d I/O errors in %s for operations %q", m, left.Load(), dir, kind)
	repair := m.setTrap(func(op memdisk.Op) error {
		if strings.HasPrefix(op.Path, dir) && (kind == "" || op.Kind == kind) && left.Add(-1) >= 0 {
			return syscall.EIO
		}
		return nil
	})
	s.last()
	repair()
	s.note("%s has its disk repaired", m)
	if how := pick(s.random, killed, unpowered(s.random)); s.random.IntN(2) == 0 {
		s.takeDown(m, how, "is killed or loses power")
	} else {
		s.restartCleanly(m)
	}
}

// fillDisk is followed by a restart only if the node has given up on a directory.
func (s *strike) fillDisk() {
	m := s.target()
	s.note("%s has a full disk", m)
	empty := m.fill()
	s.last()
	s.note("%s has room again", m)
	if empty(); m.settings.Broker.IsBroker && s.client.checkDirs(m) != nil {
		s.restartCleanly(m)
	}
}

// blackOut cuts the power of all nodes while syncs are under way, and one of them may not survive it. Since no time
// may pass in a sync, the network is made instant instead: an acknowledgement that does not wait then gets out.
func (s *strike) blackOut() {
	quick, aftermaths := s.broker(), map[*machine]aftermath{}
	for _, m := range s.machines {
		aftermaths[m] = unpowered(s.random)
	}
	if s.random.IntN(2) == 0 && spareCopy(s.layout) {
		quick = s.victim(quick)
		aftermaths[quick] = wiped
		s.note("%s will be wiped", quick)
	}
	dark := make(chan struct{})
	cutPower := sync.OnceFunc(func() {
		s.note("every node loses power")
		for m, how := range aftermaths {
			m.halt(how)
		}
		close(dark)
	})
	s.network.setLatency(0)
	var disarms []func()
	topic := s.anyPartition(s.random).Topic
	for _, m := range s.brokers {
		disarms = append(disarms, m.setTrap(func(op memdisk.Op) error {
			if m != quick && op.Kind == memdisk.Sync && strings.Contains(op.Path, topic) {
				for range slowSyncTurns {
					runtime.Gosched()
				}
				cutPower()
			}
			return nil
		}))
	}
	awaitUpTo(dark, trapTime)
	cutPower()
	for _, disarm := range disarms {
		disarm()
	}
	s.network.setLatency(s.latency)
	for _, i := range s.random.Perm(len(s.machines)) {
		time.Sleep(between(s.random, 0, time.Second))
		s.note("%s may start", s.machines[i])
		s.machines[i].resume()
	}
}
