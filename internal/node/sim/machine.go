package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node"
)

const (
	diskBytes = 1 << 40
	// restartPause is how long a supervisor waits to start a node that has stopped by itself.
	restartPause = time.Second
)

var errDown = errors.New("it is not running")

// machine is a host with a disk, and a supervisor that keeps a node running on it.
type machine struct {
	world    *world
	id       int32
	host     string
	settings *config.Settings
	// spoiled says that a fault has harmed its files or failed its reads.
	spoiled atomic.Bool

	mu       sync.Mutex
	disk     *memdisk.Disk
	run      *run // the latest
	outages  int  // faults that keep the node down
	shortage int  // faults that keep the disk full
	traps    map[*trap]struct{}
}

// A trap sees each operation on the disk before it happens, and may fail it.
type trap func(memdisk.Op) error

// run is one life of a node. Once it is over, what is left of it has a disk and a network that nobody else sees.
type run struct {
	stack *stack
	// asked ends when the node is asked to stop, and alive when the run is over.
	asked, alive context.Context
	ask, end     context.CancelFunc
	exited       chan struct{}

	// These are guarded by the machine's mu.
	node *node.Node
	// hurt says that the disk has failed or filled, which is a reason for a node to give up.
	hurt bool
}

// An aftermath gives the disk as the next run finds it.
type aftermath struct {
	disk      func(*memdisk.Disk) *memdisk.Disk
	powerless bool
}

var (
	killed = aftermath{disk: (*memdisk.Disk).Kill}
	wiped  = aftermath{disk: func(*memdisk.Disk) *memdisk.Disk { return memdisk.New() }, powerless: true}
)

func unpowered(random *rand.Rand) aftermath {
	luck := fork(random)
	if luck.IntN(3) == 0 {
		luck = nil
	}
	return aftermath{disk: func(d *memdisk.Disk) *memdisk.Disk { return d.Crash(luck) }, powerless: true}
}

func (m *machine) String() string { return fmt.Sprint("node ", m.id) }

func (m *machine) address() string { return m.host + clientPort }

// start is called with mu held.
func (m *machine) start() {
	r := &run{stack: m.world.network.attach(m.host), exited: make(chan struct{}), hurt: m.shortage > 0}
	r.alive, r.end = context.WithCancel(context.Background())
	r.asked, r.ask = context.WithCancel(r.alive)
	m.run = r
	m.limitSpace()
	m.disk.Intercept(func(op memdisk.Op) error { return m.intercept(r, op) })
	options := node.Options{Settings: m.settings, Files: m.disk, Network: r.stack, Objects: m.world.store, Log: runLog{m, r.alive}}
	m.world.nodes.Go(func() {
		err := m.serve(r, options)
		close(r.exited)
		m.mu.Lock()
		blameless := r.hurt || r.alive.Err() != nil
		m.mu.Unlock()
		if err != nil && !blameless {
			m.world.fail(fmt.Errorf("%s failed on a sound disk: %w", m, err))
		}
		if r.asked.Err() == nil {
			m.world.history.Note("%s has stopped by itself: %v", m, err)
			m.halt(killed)
			time.Sleep(restartPause)
			m.resume()
		}
	})
}

func (m *machine) serve(r *run, options node.Options) error {
	running, err := node.Start(r.asked, options)
	if r.asked.Err() != nil && err != nil {
		return nil
	} else if err != nil {
		return err
	}
	m.mu.Lock()
	r.node = running
	m.mu.Unlock()
	select {
	case <-r.asked.Done():
	case err = <-running.Failed():
	}
	if r.alive.Err() != nil {
		running.Abort()
	}
	return errors.Join(err, running.Close())
}

// halt ends the node at once, and keeps it down until resume. The network goes before the disk is copied, so that
// nothing is acknowledged which the copy lacks.
func (m *machine) halt(how aftermath) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outages++
	m.run.end()
	m.run.stack.sever(how.powerless)
	m.disk = how.disk(m.disk)
}

// shutDown is halt after a clean stop.
func (m *machine) shutDown() {
	m.mu.Lock()
	m.outages++
	r := m.run
	m.mu.Unlock()
	r.ask()
	<-r.exited
	m.halt(killed)
	m.resume()
}

func (m *machine) resume() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.outages--; m.outages == 0 {
		m.start()
	}
}

func (m *machine) ready() error {
	m.mu.Lock()
	running, over := m.run.node, m.run.asked.Err() != nil
	m.mu.Unlock()
	if running == nil || over {
		return errDown
	}
	return running.Ready()
}

func (m *machine) intercept(r *run, op memdisk.Op) error {
	var traps []*trap
	m.mu.Lock()
	for t := range m.traps {
		traps = append(traps, t)
	}
	m.mu.Unlock()
	for _, t := range traps {
		if r.alive.Err() != nil {
			break
		}
		if err := (*t)(op); err != nil {
			m.mu.Lock()
			r.hurt = true
			m.mu.Unlock()
			return err
		}
	}
	return nil
}

func (m *machine) setTrap(t trap) (remove func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.traps[&t] = struct{}{}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.traps, &t)
	}
}

// fill leaves no room on the disk until empty is called.
func (m *machine) fill() (empty func()) {
	add := func(faults int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.shortage, m.run.hurt = m.shortage+faults, true
		m.limitSpace()
	}
	add(1)
	return func() { add(-1) }
}

func (m *machine) limitSpace() {
	if m.disk.SetCapacity(diskBytes); m.shortage > 0 {
		space, _ := m.disk.Space("/") // the root is always there
		m.disk.SetCapacity(space.Total - space.Free)
	}
}
