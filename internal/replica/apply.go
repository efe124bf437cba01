package replica

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

// plausibleEpochs is more leader epochs than a replica is likely to miss, and far fewer than a quorum's recovery skips.
const plausibleEpochs = 1000

// Apply follows a change of the metadata or of the broker's settings. The first call must list every topic.
func (m *Manager) Apply(delta *meta.Delta, settings *config.Settings) {
	previous := m.settings.Swap(settings)
	m.image.Store(delta.Image)
	m.options.Store.AllowCompaction(delta.Image.Level >= meta.LevelCoordinators)
	wasSynced := m.synced > 0
	if previous == nil || len(delta.Removed) > 0 {
		m.removeTopics(delta, previous == nil)
	}
	changed := slices.Values(delta.Changed)
	if settings != previous { // the defaults of every topic may have changed
		changed = delta.Image.Topics()
	}
	var updated []*Topic
	for source := range changed {
		if !meta.IsInternal(source.Name) {
			updated = append(updated, m.update(source, settings != previous, previous == nil))
		}
	}
	// These come last, since whether they are synced follows from all the others.
	renew := settings != previous || wasSynced != (m.synced > 0)
	for _, name := range meta.CoordinatorTopics() {
		if source := delta.Image.Topic(name); source != nil && (renew || slices.Contains(delta.Changed, source)) {
			updated = append(updated, m.update(source, renew, previous == nil))
		}
	}
	m.publish()
	for _, topic := range updated {
		for _, partition := range topic.Replicas() {
			m.refollow(partition)
		}
	}
	m.closeIdleLinks()
}

// removeTopics deletes only what the metadata says was deleted. What it merely lacks is set aside, since then the
// metadata may be what is wrong.
func (m *Manager) removeTopics(delta *meta.Delta, starting bool) {
	deleted := map[uuid.UUID]bool{}
	for _, id := range delta.Image.RemovedTopics() {
		deleted[id] = true
	}
	for _, removed := range delta.Removed {
		m.draft.byID.Delete(string(removed.ID[:]))
		topic, _ := m.draft.byName.Delete(removed.Name)
		m.countSynced(topic, -1)
		for _, partition := range topic.Replicas() {
			m.release(partition, deleted[removed.ID])
		}
	}
	if !starting {
		return
	}
	for _, log := range m.options.Store.Logs() {
		switch topic := delta.Image.Topic(log.Topic); {
		case topic == nil || log.TopicID != topic.ID && !log.TopicID.IsZero() || int(log.Partition) >= len(topic.Partitions):
			log.Discard(deleted[log.TopicID])
		case !slices.Contains(topic.Partitions[log.Partition].Replicas, m.run.ID):
			log.Discard(movedAway(log, log.LastEpoch(), &topic.Partitions[log.Partition]))
		}
	}
}

// movedAway tells a replica that was taken off this broker after an epoch, which raises that by a little, from one that
// metadata restored from the past has never heard of. The latter may be the partition's only true copy.
func movedAway(log *segstore.Log, lastEpoch int32, state *meta.Partition) bool {
	missed := state.LeaderEpoch - lastEpoch
	return !log.TopicID.IsZero() && missed > 0 && missed < plausibleEpochs && state.Leader >= 0
}

func (m *Manager) update(source *meta.Topic, newDefaults, starting bool) *Topic {
	topic := &Topic{Topic: source, Internal: meta.IsInternal(source.Name), held: make([]*Partition, len(source.Partitions))}
	old, known := m.draft.byName.Get(source.Name)
	if topic.Traffic = new(Traffic); known {
		topic.Traffic, topic.Settings = old.Traffic, old.Settings
		m.countSynced(old, -1)
		for index, partition := range old.Replicas() {
			if index < len(topic.held) {
				topic.held[index] = partition
			} else { // the metadata was restored from the past
				m.release(partition, false)
			}
		}
	}
	if !known || newDefaults || !maps.Equal(old.Config, source.Config) {
		topic.Settings = m.settingsOf(source)
	}
	m.countSynced(topic, 1)
	topic.Rules = rulesOf(topic.Settings)
	for index, partition := range topic.held {
		state := &source.Partitions[index]
		switch assigned := slices.Contains(state.Replicas, m.run.ID); {
		case assigned && partition == nil:
			key := segstore.Key{Topic: source.Name, TopicID: source.ID, Partition: int32(index)}
			topic.held[index] = newPartition(m, source, m.openLog(key, state, starting), state, topic.Settings)
		case assigned:
			partition.retier(source)
			partition.configure(state, topic.Settings, source.Origin)
		case partition != nil:
			m.release(partition, movedAway(partition.Log(), partition.LeaderEpoch(), state))
			topic.held[index] = nil
		}
	}
	m.draft.byName.Set(topic.Name, topic)
	m.draft.byID.Set(string(topic.ID[:]), topic)
	return topic
}

// settingsOf syncs the coordinators' topics while any other topic is synced. Otherwise a power cut could keep a
// transaction's records and lose its outcome, or the offsets that it committed.
func (m *Manager) settingsOf(source *meta.Topic) *config.Topic {
	settings := m.settings.Load().Topic(source.Config)
	if m.synced == 0 || !meta.IsInternal(source.Name) {
		return settings
	}
	synced := *settings
	synced.FlushMessages = 1
	return &synced
}

func (m *Manager) countSynced(topic *Topic, step int) {
	if topic.Settings.FlushMessages == 1 && !meta.IsInternal(topic.Name) {
		m.synced += step
	}
}

// openLog sets a damaged log aside, to be copied again, if enough other replicas hold all that was committed.
func (m *Manager) openLog(key segstore.Key, state *meta.Partition, starting bool) *segstore.Log {
	if starting {
		spare := state.Leader >= 0 && len(state.ISR) >= int(state.MinISR) && !slices.Contains(state.ISR, m.run.ID)
		log := m.options.Store.Find(key)
		if log != nil && spare && log.IsWrecked() {
			if fresh, err := m.replaceLog(log, key); err == nil {
				return fresh
			}
		}
		if log != nil {
			return log
		}
	}
	return m.options.Store.Create(key, m.moves.takePreference(key.Topic, key.Partition))
}

// release ends a replica, and deletes its log or sets it aside.
func (m *Manager) release(p *Partition, deleted bool) {
	if !deleted {
		p.hasAside.Store(false) // so that it is kept
	}
	p.configure(&meta.Partition{Leader: -1, LeaderEpoch: -1}, p.role.Load().settings, meta.Origin{})
	m.refollow(p)
	p.endMove()
	p.writers.Lock()
	defer p.writers.Unlock()
	p.Log().Discard(deleted)
}
