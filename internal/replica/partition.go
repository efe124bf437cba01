package replica

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/segstore"
)

// Partition is one replica of a partition. Its locks are taken in the order writers, the log's for appending, mu,
// the log's for reading.
type Partition struct {
	manager *Manager
	id      peer.PartitionID
	// log is replaced when a follower starts over, and by a move to another directory.
	log           atomic.Pointer[segstore.Log]
	role          atomic.Pointer[role]
	following     atomic.Pointer[following]
	move          atomic.Pointer[move]
	highWatermark atomic.Int64
	cutOff        atomic.Bool
	// hasAside says that a damaged log of the partition is kept; lacksRoom, that this one could not be set aside.
	hasAside, lacksRoom atomic.Bool
	// ledAlone says that the replica has been the whole ISR since it last began again.
	ledAlone atomic.Bool
	// emptyUnder is the last leader epoch under which a follower began to copy a compacted log from nothing, or -1.
	emptyUnder atomic.Int64
	// undeletableUnder is the last leader epoch under which a missed deletion failed, or -1.
	undeletableUnder atomic.Int32
	// history is nil unless the topic is tiered. Turn ends the leader's work on it, while there is some.
	history atomic.Pointer[tier.History]
	turn    atomic.Pointer[context.CancelFunc]

	// writers is shared by whoever changes the log under a role, and held alone to change the role or the log.
	writers sync.RWMutex

	mu        sync.Mutex
	watches   []*Watch
	followers []*progress // of a leader
	proposal  *proposal
	resuming  int
	// quietReviews counts those since the last stir that found every follower subscribed and level with the leader.
	quietReviews int
}

// role is what the metadata last said of a partition.
type role struct {
	meta.Partition
	settings *config.Topic
	leads    bool
	// syncedOnly is flush.messages=1: a record counts only once it is synced, so that no power cut can take it back.
	syncedOnly bool
	// epochStart is where the log ended when this leader epoch began. All that was committed before is below it.
	epochStart int64
	// mirrored says that only a mirror may append.
	mirrored bool
}

func (r *role) underMinISR() bool { return len(r.ISR) < int(r.MinISR) }

func (r *role) underReplicated() bool { return len(r.ISR) < len(r.Replicas)-len(r.Adding) }

// newPartition takes the topic's id apart from the log, which lacks it if its identity file is damaged.
func newPartition(m *Manager, topic *meta.Topic, log *segstore.Log, state *meta.Partition, settings *config.Topic) *Partition {
	p := &Partition{manager: m, id: peer.PartitionID{Topic: topic.ID, Partition: log.Partition}}
	p.role.Store(&role{Partition: meta.Partition{Leader: -1, LeaderEpoch: -1}, settings: settings})
	p.highWatermark.Store(log.Committed())
	p.emptyUnder.Store(-1)
	p.undeletableUnder.Store(-1)
	p.adopt(log)
	p.hasAside.Store(m.options.Store.HasAside(p.key()))
	p.retier(topic)
	p.configure(state, settings, topic.Origin)
	return p
}

// adopt makes a log the partition's. The caller holds writers, or is making the partition.
func (p *Partition) adopt(log *segstore.Log) {
	pointer, _ := p.Tiered()
	log.SetTiered(pointer.Reach())
	log.Configure(p.role.Load().settings)
	p.mu.Lock()
	p.log.Store(log)
	p.setHighWatermark(max(log.Start(), min(p.HighWatermark(), log.End())))
	p.mu.Unlock()
	log.Observe(p.logChanged)
}

// configure sees a new origin only together with a new leader epoch.
func (p *Partition) configure(state *meta.Partition, settings *config.Topic, origin meta.Origin) {
	old, self := p.role.Load(), p.manager.run.ID
	newEpoch := old.LeaderEpoch != state.LeaderEpoch || old.Leader != state.Leader || len(state.Replicas) == 0
	if !newEpoch && old.Epoch == state.Epoch && old.MinISR == state.MinISR && old.settings == settings {
		return
	}
	if newEpoch || old.settings != settings {
		p.writers.Lock()
		defer p.writers.Unlock()
	}
	resumes := newEpoch && state.Leader == self && p.beginLeading()
	if old.settings != settings {
		p.Log().Configure(settings)
	}
	next := &role{
		Partition: *state, settings: settings, leads: state.Leader == self, syncedOnly: settings.FlushMessages == 1,
		epochStart: old.epochStart, mirrored: origin.Mirrored(),
	}
	if newEpoch && next.leads && origin.OwnEpoch > 0 {
		p.Log().DisownProducers(origin.OwnEpoch)
	}
	p.mu.Lock()
	if newEpoch {
		next.epochStart = p.Log().End()
		p.dismissFollowers()
		p.cutOff.Store(resumes)
	}
	if next.leads && len(next.ISR) == 1 {
		p.ledAlone.Store(true)
	}
	if p.role.Store(next); next.leads {
		p.enrolFollowers(next)
	}
	if resumes {
		p.resume(next.LeaderEpoch)
	}
	p.manager.reviewed.set(p, len(p.followers) > 0)
	p.manager.tiered.set(p, next.leads && settings.Tiering.Enabled)
	if p.mu.Unlock(); newEpoch {
		p.endTurn()
	}
	p.logChanged()
}

// logChanged follows a sync, a new start, damage or a failure of the log, and a new role.
func (p *Partition) logChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if start := p.Log().Start(); start > p.HighWatermark() {
		p.setHighWatermark(start)
	}
	p.advance(true)
	p.updateGate()
	p.markFollowers()
	if following := p.following.Load(); following != nil {
		following.watch.mark()
	}
	if p.needsReport() {
		p.manager.troubled.set(p, true)
	}
	if p.needsRepair() {
		p.manager.damaged.set(p, true)
	}
}

func (p *Partition) failed() bool {
	err := p.Log().Err()
	return err != nil && !errors.Is(err, segstore.ErrRemoved)
}

// Log is for reading and describing the partition. Appends go through the partition.
func (p *Partition) Log() *segstore.Log { return p.log.Load() }

// LeaderEpoch is the latest epoch that this broker knows of.
func (p *Partition) LeaderEpoch() int32 { return p.role.Load().LeaderEpoch }

// leadsUnder reports whether this broker is still the leader of an epoch. Whoever has read the log or the high
// watermark asks afterwards, since under a later epoch the same offsets may hold other records.
func (p *Partition) leadsUnder(epoch int32) bool {
	r := p.role.Load()
	return r.leads && r.LeaderEpoch == epoch
}

// Leads reports whether the metadata makes this broker the leader.
func (p *Partition) Leads() bool { return p.role.Load().leads }

// UnderMinISR reports whether too few replicas are in sync for anything to be committed.
func (p *Partition) UnderMinISR() bool { return p.role.Load().underMinISR() }

// UnderReplicated reports whether the ISR lacks a replica, other than those that a move is adding.
func (p *Partition) UnderReplicated() bool { return p.role.Load().underReplicated() }
