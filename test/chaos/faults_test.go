//go:build linux

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// An undo ends a fault, and tells whether there is evidence that it has bitten.
type undo = func() (bit bool)

type fault struct {
	name   string
	weight int
	strike func(strike) undo
	// loses says that the node may lose data, which the durability promise allows to one at a time.
	loses       bool
	needsDevice bool
	// endsLast says that the cluster undoes it, for which it may need every node.
	endsLast bool
}

var faults = []fault{
	{name: "kill", weight: 3, strike: strike.kill},
	{name: "pause", weight: 2, strike: strike.pause},
	{name: "cut from all nodes", weight: 2, strike: strike.isolate},
	{name: "cut from one node", weight: 2, strike: strike.cutOneRoute},
	{name: "cut from the clients", weight: 2, strike: strike.cutClients},
	{name: "full disk", weight: 2, strike: strike.fillDisk},
	{name: "wipe", weight: 1, strike: strike.wipe, loses: true},
	{name: "flipped bit", weight: 3, strike: strike.flipBit, loses: true, endsLast: true},
	{name: "failed disk", weight: 2, strike: strike.failDisk, loses: true, needsDevice: true},
	{name: "power cut", weight: 1, strike: strike.cutPower, loses: true, needsDevice: true},
}

// strike is one fault on one node.
type strike struct {
	*load
	m      *member
	random *rand.Rand
}

func (s strike) note(format string, args ...any) {
	s.history.Note("%s "+format, append([]any{s.m}, args...)...)
}

const fencing = `msg="Fenced a broker"`

// watchFencing reads the controllers' logs, since a client may itself be waiting for the node that was struck.
func (s strike) watchFencing() (fenced func() bool) {
	logged := s.watchLogs()
	return func() bool { return logged(fmt.Sprintf(`broker=%d epoch=`, s.m.id), fencing) }
}

func (s strike) kill() undo {
	s.note("is killed")
	fenced := s.watchFencing()
	s.m.Kill()
	return func() bool {
		s.m.Launch()
		return fenced()
	}
}

func (s strike) pause() undo {
	s.note("is paused")
	fenced := s.watchFencing()
	s.m.Signal(syscall.SIGSTOP)
	return func() bool {
		s.m.Signal(syscall.SIGCONT)
		return fenced()
	}
}

// isolate mostly leaves the node its clients, who go on asking it what it can no longer know.
func (s strike) isolate() undo {
	others := s.others()
	if s.random.IntN(4) == 0 {
		others = append(others, clientHost)
	}
	return s.cutFrom(others...)
}

func (s strike) cutOneRoute() undo {
	others := s.others()
	return s.cutFrom(others[s.random.IntN(len(others))])
}

func (s strike) cutClients() undo { return s.cutFrom(clientHost) }

func (s strike) others() (hosts []host) {
	for _, other := range s.members {
		if other != s.m {
			hosts = append(hosts, other.id)
		}
	}
	return hosts
}

func (s strike) cutFrom(others ...host) undo {
	way := s.random.IntN(4)
	return s.cutWays(way != 0, way != 1, others)
}

func (s strike) cutBothWays(others ...host) undo { return s.cutWays(true, true, others) }

func (s strike) cutWays(out, in bool, others []host) undo {
	var routes []route
	for _, other := range others {
		if out {
			routes = append(routes, route{s.m.id, other})
		}
		if in {
			routes = append(routes, route{other, s.m.id})
		}
	}
	s.note("is cut off from hosts %v (out %v, in %v)", others, out, in)
	return s.network.cut(s.m.id, routes)
}

// someDisks are the one with the metadata, the other, or both.
func (s strike) someDisks() (disks []*disk, which string) {
	i := s.random.IntN(3)
	return [][]*disk{s.m.disks[:1], s.m.disks[1:], s.m.disks}[i], []string{"its first disk", "its second disk", "both disks"}[i]
}

// fillDisk is another program that takes the last block, and may go on taking each that the node frees. The node must
// outlast that, and go on by itself once there is room.
func (s strike) fillDisk() undo {
	disks, which := s.someDisks()
	greedy, logged := s.random.IntN(2) == 0, s.m.watchLog()
	s.note("has %s filled (again and again %v)", which, greedy)
	ctx, stop := context.WithCancel(s.t.Context())
	var filling sync.WaitGroup
	s.t.Cleanup(filling.Wait)
	for _, d := range disks {
		filling.Go(func() {
			for again := true; again; again = greedy && ctx.Err() == nil {
				if err := d.fill(); err != nil {
					s.t.Errorf("filling a disk: %v", err)
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	return func() bool {
		stop()
		filling.Wait()
		for _, d := range disks {
			broker.Must(s.t, os.RemoveAll(d.filler()))
		}
		return logged("is full")
	}
}

func (s strike) wipe() undo {
	s.note("is wiped")
	s.m.Kill()
	var lost int
	for _, d := range s.m.disks {
		lost += len(d.segments())
		broker.Must(s.t, os.RemoveAll(d.dir()))
	}
	return func() bool {
		s.m.Launch()
		return lost > 0
	}
}

// failDisk lasts until an operator ends the node, if that has not stopped by itself, and mounts the disk anew.
func (s strike) failDisk() undo {
	disks, which := s.someDisks()
	signal, logged := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[s.random.IntN(2)], s.m.watchLog()
	s.note("has %s fail, and will be %v", which, signal)
	for _, d := range disks {
		d.fail()
	}
	return func() bool {
		if !slices.Contains(disks, s.m.disks[0]) {
			s.m.mustRun()
		}
		s.m.End(signal)
		bit := logged(syscall.EIO.Error()) || logged(syscall.EROFS.Error())
		if logged("goroutine ", "[running") {
			s.t.Errorf("%s has panicked over a failed disk", s.m)
		}
		for _, d := range disks {
			d.repair()
		}
		s.m.Launch()
		return bit
	}
}

// cutPower takes what the kernel has not yet written.
func (s strike) cutPower() undo {
	s.note("loses power")
	s.m.Kill()
	var lost bool
	for _, d := range s.m.disks {
		before := d.segments()
		d.fail()
		d.repair()
		after := d.segments()
		for path, size := range before {
			lost = lost || after[path] < size
		}
	}
	return func() bool {
		s.m.Launch()
		return lost
	}
}

// hideStore is an object store that no node can use.
func (c *cluster) hideStore() undo {
	c.history.Note("the object store is away")
	logged := c.watchLogs()
	broker.Must(c.t, os.Rename(c.store, c.store+"-away"))
	return func() bool {
		c.history.Note("the object store is back")
		broker.Must(c.t, os.Rename(c.store+"-away", c.store))
		return logged("object store")
	}
}
