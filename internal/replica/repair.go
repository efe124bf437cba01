package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/inspect"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

// A damaged replica says so to the controller, which takes it offline if the partition can spare it. Either way it asks
// the other replicas for the batches that it has lost, and writes them in place. If that fails and it is offline, it
// sets its log aside and begins an empty one. The controller lets it follow again once it is sound, or no other is.

const (
	repairInterval = time.Second
	// stretchTimeout is how long another replica gets to send its batches.
	stretchTimeout = 3 * time.Second
	// mendRounds is how often mending must fail before the whole log is copied instead. The others may have to mend
	// themselves first. A replica that cannot be spared then tries only every slowRounds.
	mendRounds, slowRounds = 3, 10
	// shownDamage is how many of a replica's damaged stretches are named.
	shownDamage = 3
)

// isDamaged reports whether the log has damage that it can work around.
func (p *Partition) isDamaged() bool { return len(p.Log().Damage()) > 0 }

func (p *Partition) isOffline(r *role) bool { return slices.Contains(r.Offline, p.manager.run.ID) }

func (p *Partition) needsRepair() bool {
	return p.hasAside.Load() || p.Log().IsWrecked() || p.isDamaged()
}

func (p *Partition) key() segstore.Key {
	return segstore.Key{Topic: p.Log().Topic, TopicID: p.id.Topic, Partition: p.id.Partition}
}

// rounds counts those in which a replica has stayed damaged, and the last of them in which it was free to begin again.
type rounds struct{ damaged, spared int }

func (m *Manager) repairReplicas() {
	failures := map[*Partition]rounds{}
	for {
		var again <-chan time.Time
		for _, p := range m.damaged.all() {
			p.settleAside()
			failed := p.repair(failures[p])
			p.mu.Lock()
			needed := p.needsRepair()
			m.damaged.set(p, needed)
			if p.mu.Unlock(); needed {
				again = time.After(repairInterval)
			}
			if failures[p] = failed; !needed || failed.damaged == 0 {
				delete(failures, p)
			}
		}
		grown := m.damaged.grown
		if len(failures) > 0 { // their rounds must take time
			grown = nil
		}
		select {
		case <-m.stopping.Done():
			return
		case <-grown:
		case <-again:
		}
	}
}

// repair takes the next step. It waits before it begins again however long it has been damaged, since a new controller
// takes the other replicas for sound until they have all reported.
func (p *Partition) repair(failed rounds) rounds {
	spared := p.mayReplace()
	if failed.damaged < mendRounds || spared && failed.spared < mendRounds || failed.damaged%slowRounds == 0 {
		p.mend()
	}
	wrecked := p.Log().IsWrecked()
	switch {
	case !wrecked && !p.isDamaged(), (wrecked || failed.spared >= mendRounds) && p.replace():
		return rounds{}
	case spared:
		return rounds{failed.damaged + 1, failed.spared + 1}
	default:
		return rounds{damaged: failed.damaged + 1}
	}
}

// settleAside deletes the damaged log once its copy is in sync and durable. A copy that was made the only leader is in
// sync by decree, and may be far from complete.
func (p *Partition) settleAside() {
	r, store := p.role.Load(), p.manager.options.Store
	var err error
	switch {
	case !p.hasAside.Load():
		return
	case p.ledAlone.Load():
		err = store.KeepAside(p.key())
	case len(r.Replicas) == 0, slices.Contains(r.ISR, p.manager.run.ID) && !p.isDamaged() && p.Log().Sync() == nil && p.Log().Err() == nil:
		err = store.DeleteAside(p.key())
	default:
		return
	}
	if err == nil {
		p.hasAside.Store(false)
	}
}

// mend goes on for as long as it gets anywhere. The replica's own page cache may still have what the device has lost.
func (p *Partition) mend() {
	m, log := p.manager, p.Log()
	others := slices.DeleteFunc(slices.Clone(p.role.Load().Replicas), func(id int32) bool { return id == m.run.ID })
	sources := append([]int32{m.run.ID}, others...)
	for mended := true; mended && m.stopping.Err() == nil; {
		mended = false
		for _, damage := range log.Damage() {
			for _, id := range slices.Clone(sources) {
				batches, err := p.askFor(damage, id)
				if err != nil { // one that is away is waited for only once
					sources = slices.DeleteFunc(sources, func(source int32) bool { return source == id })
				} else if len(batches) > 0 && log.Mend(damage, batches) == nil {
					m.options.Logger.Warn("Mended a damaged replica", "partition", log.String(), "offset", damage.From, "from", id)
					mended = true
					break
				}
			}
		}
	}
}

func (p *Partition) askFor(damage segstore.Damage, id int32) ([]byte, error) {
	m := p.manager
	ctx, cancel := context.WithTimeout(m.stopping, stretchTimeout)
	defer cancel()
	return m.options.ReadStretch(ctx, m.image.Load().Broker(id), peer.Stretch{PartitionID: p.id, From: damage.From, To: damage.To})
}

// ReadStretch answers peer.ReadStretch. Any replica may, since the one that asks knows the batches' leader epochs.
func (m *Manager) ReadStretch(_ context.Context, wanted peer.Stretch) ([]byte, error) {
	if p := m.TopicByID(&wanted.Topic).Replica(wanted.Partition); p != nil {
		return p.Log().ReadStretch(wanted.From, wanted.To), nil
	}
	return nil, nil
}

// mayReplace says that the replica can be neither elected nor let into the ISR before a new leader epoch, and that
// another has all that was committed.
func (p *Partition) mayReplace() bool {
	r := p.role.Load()
	return p.isOffline(r) && r.Leader >= 0
}

func (p *Partition) replace() (replaced bool) {
	if !p.mayReplace() {
		return false
	}
	p.endMove()
	p.writers.Lock()
	if p.mayReplace() {
		fresh, err := p.manager.replaceLog(p.Log(), p.key())
		if p.lacksRoom.Store(errors.Is(err, segstore.ErrNoRoom)); err == nil {
			p.ledAlone.Store(false)
			p.hasAside.Store(true)
			p.adopt(fresh)
			replaced = true
		}
	}
	p.writers.Unlock()
	p.logChanged()
	return replaced
}

func (m *Manager) replaceLog(damaged *segstore.Log, key segstore.Key) (*segstore.Log, error) {
	fresh, err := m.options.Store.Replace(damaged, key)
	if err == nil {
		m.options.Logger.Warn("Copying a damaged replica again from its leader; its files are kept until it is in sync",
			"partition", key.String(), "dir", damaged.Dir())
	}
	return fresh, err
}

// Damaged describes the replicas that have damage.
func (m *Manager) Damaged() []inspect.Damaged {
	all := []inspect.Damaged{}
	for _, p := range m.damaged.all() {
		log, r := p.Log(), p.role.Load()
		described := inspect.Damaged{Topic: log.Topic, Partition: log.Partition}
		switch damage := log.Damage(); {
		case log.IsWrecked():
			described.Found = log.Err().Error()
		case len(damage) > 0:
			described.Found = describeDamage(damage)
		default:
			continue
		}
		switch {
		case len(r.Replicas) == 1:
			described.Obstacle = inspect.OnlyReplica
		case !p.mayReplace():
			described.Obstacle = inspect.Needed
		case p.lacksRoom.Load():
			described.Obstacle = inspect.NoRoom
		}
		all = append(all, described)
	}
	return all
}

func describeDamage(damage []segstore.Damage) string {
	var places []string
	for _, d := range damage[:min(len(damage), shownDamage)] {
		places = append(places, fmt.Sprintf("%v (the file ends at offset %d)", d, d.FileEnd))
	}
	if more := len(damage) - shownDamage; more > 0 {
		places = append(places, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(places, "; ")
}
