package raft

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// A cluster is nodes on a faulty network in a synctest bubble. It checks every entry that any of them applies.
type cluster struct {
	t     *testing.T
	hosts map[int32]*host
	tasks sync.WaitGroup

	mu       sync.Mutex
	random   *rand.Rand
	running  map[string]*process // by address
	cut      map[[2]string]bool
	loss     float64
	maxDelay time.Duration
	maxSync  time.Duration
	ledger   []string // everything applied anywhere
	led      map[uint64]bool
	log      strings.Builder
	// brokenTransfers is how many of the next snapshots break off on their way.
	brokenTransfers int
}

// A host outlives its processes.
type host struct {
	Options
	disk *memdisk.Disk
	*process
}

// A process is one run of a node, and its machine and transport.
type process struct {
	*Node
	c       *cluster
	address string

	// These are guarded by cluster.mu.
	dead     bool
	entries  []string
	term     uint64
	proposed int
	restores int
}

func address(id int32) string { return fmt.Sprintf("host%d:9093", id) }

func listed(ids ...int32) (members []Member) {
	for _, id := range ids {
		members = append(members, Member{NodeID: id, Address: address(id)})
	}
	return members
}

// inCluster runs a test with blank static voters that are not started yet.
func inCluster(t *testing.T, seed uint64, voters []int32, test func(c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			t: t, hosts: map[int32]*host{}, random: rand.New(rand.NewPCG(seed, 0)), running: map[string]*process{},
			cut: map[[2]string]bool{}, led: map[uint64]bool{}, maxDelay: 2 * time.Millisecond,
		}
		for _, id := range voters {
			c.add(id, Options{Mode: FoundTogether, Voters: listed(voters...)})
		}
		defer func() {
			for _, h := range c.hosts {
				if h.process != nil {
					c.bury(h.process)
					_ = h.Abort() // the tests look at errors themselves
				}
			}
			c.tasks.Wait()
			if t.Failed() {
				t.Logf("seed %d:\n%s", seed, &c.log)
			}
		}()
		test(c)
	})
}

// withThree runs a test with three voters that have committed something.
func withThree(t *testing.T, test func(c *cluster)) {
	t.Helper()
	inCluster(t, 1, []int32{1, 2, 3}, func(c *cluster) {
		c.start(1, 2, 3)
		c.commit(3)
		time.Sleep(tickInterval) // for the proposals still under way
		c.converge(1, 2, 3)
		test(c)
	})
}

func (c *cluster) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}

func (c *cluster) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *cluster) logged(text string) (found bool) {
	c.locked(func() { found = strings.Contains(c.log.String(), text) })
	return found
}

func (c *cluster) add(id int32, options Options) *host {
	options.Dir, options.NodeID, options.Address, options.SnapshotBytes = testDir, id, address(id), 600
	options.Logger = slog.New(slog.NewTextHandler(c, nil)).With("host", id)
	c.hosts[id] = &host{Options: options, disk: memdisk.New()}
	return c.hosts[id]
}

func (h *host) options() Options {
	options := h.Options
	options.Files = h.disk
	return options
}

func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		h := c.hosts[id]
		options, p := h.options(), &process{c: c, address: h.Address}
		options.Machine, options.Transport = p, p
		node, err := Open(options)
		must(c.t, err)
		h.disk.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Sync {
				time.Sleep(c.upTo(&c.maxSync))
			}
			return nil
		})
		c.locked(func() { p.Node, h.process, c.running[p.address] = node, p, p })
	}
}

func (c *cluster) upTo(limit *time.Duration) (d time.Duration) {
	c.locked(func() { d = time.Duration(c.random.Int64N(int64(*limit) + 1)) })
	return d
}

func (c *cluster) bury(p *process) {
	c.locked(func() {
		p.dead = true
		delete(c.running, p.address)
	})
}

// crash stops a node at once, and gives its host what is left of the disk.
func (c *cluster) crash(id int32, left func(*memdisk.Disk) *memdisk.Disk) {
	c.t.Helper()
	h := c.hosts[id]
	p := h.process
	if p != nil {
		c.bury(p)
		must(c.t, p.Err())
		c.tasks.Go(func() { _ = p.Abort() }) // what it does to the old disk no longer matters
	}
	h.disk, h.process = left(h.disk), nil
}

func killed(d *memdisk.Disk) *memdisk.Disk    { return d.Kill() }
func unplugged(d *memdisk.Disk) *memdisk.Disk { return d.Crash(nil) }
func wiped(*memdisk.Disk) *memdisk.Disk       { return memdisk.New() }

func (c *cluster) isolate(id int32) {
	c.locked(func() {
		for _, h := range c.hosts {
			c.cut[[2]string{address(id), h.Address}], c.cut[[2]string{h.Address, address(id)}] = true, true
		}
	})
}

func (c *cluster) heal() { c.locked(func() { clear(c.cut) }) }

// await returns how long the condition took to come true.
func (c *cluster) await(what string, condition func() bool) time.Duration {
	c.t.Helper()
	began := time.Now()
	for !condition() {
		if time.Since(began) > time.Minute {
			for id, h := range c.hosts {
				if h.process != nil {
					c.t.Logf("host %d: %v, %+v", id, h.Err(), h.Status())
				}
			}
			c.t.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return time.Since(began)
}

// leader returns the host that leads in the highest term, or nil.
func (c *cluster) leader() (leader *host) {
	c.locked(func() {
		for _, h := range c.hosts {
			if h.process != nil && h.term > 0 && (leader == nil || h.term > leader.term) {
				leader = h
			}
		}
	})
	return leader
}

func (c *cluster) awaitLeader() (leader *host) {
	c.t.Helper()
	c.await("a leader", func() bool { leader = c.leader(); return leader != nil })
	return leader
}

// others returns the hosts but one, in order.
func (c *cluster) others(h *host) []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.hosts)), func(id int32) bool { return id == h.NodeID })
}

// propose offers an entry to every node that believes it leads.
func (c *cluster) propose() {
	c.locked(func() {
		for _, p := range c.running {
			if p.Propose(p.term, fmt.Appendf(nil, "%08d %08d", p.term, p.proposed)) == nil {
				p.proposed++
			}
		}
	})
}

func (c *cluster) committed() (count int) {
	c.locked(func() { count = len(c.ledger) })
	return count
}

func (c *cluster) commit(count int) time.Duration {
	c.t.Helper()
	want := c.committed() + count
	return c.await("commits", func() bool { c.propose(); return c.committed() >= want })
}

// converge waits until each running node has applied everything, and sees the given hosts' directories as the voters.
func (c *cluster) converge(voters ...int32) {
	c.t.Helper()
	c.await(fmt.Sprint("the voters ", voters, " to agree"), func() (agreed bool) {
		c.locked(func() {
			agreed = !slices.ContainsFunc(slices.Collect(maps.Values(c.running)), func(p *process) bool {
				return len(p.entries) != len(c.ledger) || !p.Status().CaughtUp || !c.seesVoters(p.Status(), voters)
			})
		})
		return agreed
	})
}

func (c *cluster) seesVoters(status Status, want []int32) bool {
	voters := slices.DeleteFunc(slices.Clone(status.Members), func(m MemberStatus) bool { return !m.Voter })
	return len(voters) == len(want) && !slices.ContainsFunc(voters, func(m MemberStatus) bool {
		h := c.hosts[m.NodeID]
		return !slices.Contains(want, m.NodeID) || h.process != nil && h.Status().Self != m.Member
	})
}

func (c *cluster) awaitFailure(id int32, want string) {
	c.t.Helper()
	h := c.hosts[id]
	c.await("a failure", func() bool { return h.Err() != nil })
	wantError(c.t, h.Err(), want)
	c.bury(h.process)
	h.process = nil
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q in it", err, want)
	}
}

// travel takes one trip's time, and returns whoever is at its end then, unless the trip was lost.
func (p *process) travel(from, to string) (target *process, arrived bool) {
	c := p.c
	time.Sleep(c.upTo(&c.maxDelay))
	c.locked(func() { target, arrived = c.running[to], !c.cut[[2]string{from, to}] && c.random.Float64() >= c.loss })
	return target, arrived
}

func (p *process) alive() (alive bool) {
	p.c.locked(func() { alive = !p.dead })
	return alive
}

func (p *process) Send(to string, message []byte) {
	if !p.alive() {
		return
	}
	p.c.tasks.Go(func() {
		for again := true; again; {
			if target, arrived := p.travel(p.address, to); arrived && target != nil {
				target.Receive(message)
			}
			p.c.locked(func() { again = p.c.random.Float64() < p.c.loss })
		}
	})
}

func (c *cluster) breaksOff(message []byte) (breaks bool) {
	letter, err := parseEnvelope(message)
	c.locked(func() {
		if breaks = err == nil && letter.message != nil && c.brokenTransfers > 0; breaks {
			c.brokenTransfers--
		}
	})
	return breaks
}

func (p *process) Ask(ctx context.Context, to string, message []byte) ([]byte, error) {
	if p.c.breaksOff(message) {
		return nil, syscall.ECONNRESET
	}
	if target, arrived := p.travel(p.address, to); arrived && p.alive() {
		if target == nil {
			return nil, syscall.ECONNREFUSED
		}
		reply, err := target.Answer(ctx, message)
		if _, arrived := p.travel(to, p.address); arrived && target.alive() {
			return reply, err
		}
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (p *process) Restore(_ uint64, snapshot []byte) (err error) {
	p.c.locked(func() {
		p.entries, p.restores = nil, p.restores+1
		err = json.Unmarshal(snapshot, &p.entries)
		if ledger := p.c.ledger; !p.dead && !slices.Equal(p.entries, ledger[:min(len(ledger), len(p.entries))]) {
			p.c.t.Errorf("%s restored %q, and the others applied %q", p.address, p.entries, ledger)
		}
	})
	return err
}

func (p *process) Apply(_ uint64, data []byte) error {
	c, entry := p.c, string(data)
	c.locked(func() {
		switch position := len(p.entries); {
		case p.dead:
		case p.term != 0 && !strings.HasPrefix(entry, fmt.Sprintf("%08d ", p.term)):
			c.t.Errorf("%s applied %q while it led in term %d", p.address, entry, p.term)
		case position >= len(c.ledger):
			c.record(entry)
		case c.ledger[position] != entry:
			c.t.Errorf("%s applied %q where another applied %q", p.address, entry, c.ledger[position])
		}
		p.entries = append(p.entries, entry)
	})
	return nil
}

// record checks that what commits of a term is its first proposals, and comes before any later term's Lead.
func (c *cluster) record(entry string) {
	var term uint64
	var number int
	if _, err := fmt.Sscanf(entry, "%d %d", &term, &number); err != nil {
		c.t.Error(err)
	}
	if number > 0 && c.ledger[len(c.ledger)-1] != fmt.Sprintf("%08d %08d", term, number-1) {
		c.t.Errorf("%q follows %q", entry, c.ledger[len(c.ledger)-1])
	}
	if latest := slices.Max(slices.Collect(maps.Keys(c.led))); term < latest {
		c.t.Errorf("%q was first applied after the Lead of term %d", entry, latest)
	}
	c.ledger = append(c.ledger, entry)
}

func (p *process) Snapshot() func() ([]byte, error) {
	var entries []string
	p.c.locked(func() { entries = slices.Clone(p.entries) })
	return func() ([]byte, error) { return json.Marshal(entries) }
}

func (p *process) Lead(term uint64) {
	p.c.locked(func() {
		if p.dead {
			return
		}
		if p.c.led[term] || p.term != 0 {
			p.c.t.Errorf("%s leads in term %d, which is taken, or without having ended term %d", p.address, term, p.term)
		}
		p.term, p.proposed, p.c.led[term] = term, 0, true
	})
}

func (p *process) Follow() { p.c.locked(func() { p.term = 0 }) }
