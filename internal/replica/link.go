package replica

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/netio"
)

// After a failure a follower tries again after a pause that doubles between these.
const (
	minPause = 10 * time.Millisecond
	maxPause = time.Second
)

const dialTimeout = 3 * time.Second

// lane keeps kinds of traffic on connections of their own, so that none waits behind a slower kind.
type lane uint8

const (
	laneInSync lane = iota
	laneCatchUp
	laneThrottled
)

// linkKey names one lane to one run of a leader.
type linkKey struct {
	leader  int32
	run     int64
	address string
	lane    lane
}

// link is a follower's end of a replication stream. It dials again for as long as it has partitions.
type link struct {
	linkKey
	manager *Manager
	close   context.CancelFunc
	watcher Watcher
	wake    chan struct{}

	mu      sync.Mutex
	members map[*following]struct{}
	// lastSlot outlasts a connection, since a partition that has left may still give up a slot of the one before.
	lastSlot uint32
}

// refollow puts a partition on the link that its role calls for, or on none.
func (m *Manager) refollow(p *Partition) {
	r, old := p.role.Load(), p.following.Load()
	key, follows := m.linkFor(p, r)
	if old == nil && !follows || old != nil && follows && old.link.linkKey == key && old.leaderEpoch == r.LeaderEpoch {
		return
	}
	var next *following
	if follows {
		next = &following{partition: p, link: m.link(key), leaderEpoch: r.LeaderEpoch}
		next.watch.Tag, next.watch.watcher = next, &next.link.watcher
	}
	p.writers.Lock()
	p.following.Store(next)
	p.writers.Unlock()
	if old != nil {
		old.link.set(old, false)
	}
	if next != nil {
		next.link.set(next, true)
	}
}

func (m *Manager) linkFor(p *Partition, r *role) (key linkKey, follows bool) {
	leader := m.image.Load().Broker(r.Leader)
	if r.leads || leader == nil || slices.Contains(r.Offline, m.run.ID) {
		return key, false
	}
	listener := m.settings.Load().Broker.ListenerToDial(leader.PeerListener)
	endpoint, found := leader.Endpoint(listener)
	if !found {
		m.warn("Cannot follow a broker that has no inter-broker listener", "broker", leader.ID, "listener", listener)
		return key, false
	}
	key = linkKey{leader.ID, leader.Epoch, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))), laneCatchUp}
	switch index := p.id.Partition; {
	case slices.Contains(r.ISR, m.run.ID):
		key.lane = laneInSync
	case r.settings.FollowerThrottled.Contains(index, m.run.ID) || r.settings.LeaderThrottled.Contains(index, leader.ID):
		key.lane = laneThrottled
	}
	return key, true
}

func (m *Manager) link(key linkKey) *link {
	if m.links[key] == nil {
		ctx, cancel := context.WithCancel(m.stopping)
		l := &link{linkKey: key, manager: m, close: cancel, wake: make(chan struct{}, 1), members: map[*following]struct{}{}}
		l.watcher.Wake, m.links[key] = func() { await.Signal(l.wake) }, l
		m.background.Go(func() { l.keepConnected(ctx) })
	}
	return m.links[key]
}

func (m *Manager) closeIdleLinks() {
	maps.DeleteFunc(m.links, func(_ linkKey, l *link) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.members) == 0 {
			l.close()
		}
		return len(l.members) == 0
	})
}

func (l *link) set(f *following, member bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.members, f); member {
		l.members[f] = struct{}{}
	}
	f.watch.mark()
}

func (l *link) keepConnected(ctx context.Context) {
	for pause := minPause; ; pause = min(maxPause, 2*pause) {
		began := time.Now()
		err := l.connect(ctx)
		if time.Since(began) > maxPause {
			pause = minPause
		}
		if !await.Sleep(ctx, pause) {
			return
		}
		if pause == minPause || pause == maxPause {
			l.manager.warn("Cannot replicate from a leader; trying again", "broker", l.leader, "address", l.address, "error", err)
		}
	}
}

func (l *link) connect(ctx context.Context) error {
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	socket, err := l.manager.options.Dial(dialling, l.leader, l.address)
	if cancel(); err != nil {
		return err
	}
	loops := l.manager.options.Loops
	if l.lane != laneInSync { // catching up would take turns from clients
		loops = nil
	}
	line, err := netio.NewLine(loops, socket, nil)
	if err != nil {
		return err
	}
	defer line.Close()
	l.mu.Lock()
	for f := range l.members {
		f.slot, f.abandoned = 0, 0
		f.watch.mark()
	}
	l.mu.Unlock()
	return newIntake(l, line).run(ctx)
}
