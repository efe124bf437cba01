package share

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
)

// Replay applies one of the group's records. Each stands alone, because compaction may have removed any that came
// before it. A record that cannot be read changes nothing.
func (g *Group) Replay(e coord.Entry) (err error) {
	key := kbin.Reader{Src: e.Key}
	kind, initial := flex.KeyType(key.Int16()), epochs.Stamp{Epoch: epochs.Initial}
	key.Span(int(key.Int16())) // the group id
	switch kind {
	case groupKey:
		err = flex.Replay(&g.epoch, e.Value, readEpoch, initial)
	case assignmentKey:
		err = flex.Replay(&g.assigned, e.Value, epochs.ReadStamp, initial)
	case grantsKey:
		g.bytes -= g.grants.footprint()
		err = flex.Replay(&g.grants, e.Value, readGrants, Grants{})
		g.bytes += g.grants.footprint()
	case profileKey, targetKey, progressKey:
		if err = g.replayMember(kind, &key, e.Value); err == nil {
			return nil
		}
	default:
		return nil
	}
	if err != nil {
		return fmt.Errorf("record of type %d of group %.255q: %w", kind, g.id, err)
	}
	g.stored.Put(kind, e.Value != nil)
	return nil
}

func (g *Group) replayMember(kind flex.KeyType, key *kbin.Reader, value []byte) (err error) {
	id := key.String()
	if err := key.Complete(); err != nil {
		return err
	}
	m := g.members[id]
	if m == nil {
		m = &member{id: id}
	}
	before := m.footprint()
	switch kind {
	case profileKey:
		g.countTopics(m, -1)
		err = flex.Replay(&m.profile, value, readProfile, profile{})
		g.countTopics(m, +1)
	case targetKey:
		err = flex.Replay(&m.target, value, readTarget, nil)
	default:
		err = flex.Replay(&m.progress, value, readProgress, progress{})
	}
	if err != nil {
		return err
	}
	if m.stored.Put(kind, value != nil); m.stored == 0 {
		delete(g.members, id)
	} else {
		g.members[id] = m
	}
	g.bytes += m.footprint() - before
	return nil
}

func (g *Group) countTopics(m *member, delta int) {
	for _, name := range m.topics {
		g.topics.Add(name, delta)
	}
}
