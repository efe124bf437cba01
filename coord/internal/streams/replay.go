package streams

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
)

// Replay applies one of the group's records. Each stands alone, because compaction may have removed any that came
// before it. A record that cannot be read changes nothing.
func (g *Group) Replay(e coord.Entry) error {
	key := kbin.Reader{Src: e.Key}
	kind := flex.KeyType(key.Int16())
	key.Span(int(key.Int16())) // the group id
	var err error
	switch kind {
	case groupKey:
		err = flex.Replay(&g.inputs, e.Value, readInputs, noInputs)
	case assignmentKey:
		err = flex.Replay(&g.assigned, e.Value, epochs.ReadStamp, epochs.Stamp{Epoch: epochs.Initial})
	case topologyKey:
		err = g.replayTopology(e.Value)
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

func (g *Group) replayTopology(value []byte) error {
	if value == nil {
		g.topology = nil
		return nil
	}
	stored, err := flex.Decode(value, readTopology)
	if err != nil {
		return err
	}
	t, err := newTopology(stored.epoch, stored.subtopologies)
	if err == nil {
		g.topology, t.description = t, stored.description
	}
	return err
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
	endpoint, assigned, before := m.endpoint, m.assigned, m.footprint()
	g.index(m, -1)
	switch kind {
	case profileKey:
		err = flex.Replay(&m.profile, value, readProfile, profile{})
	case targetKey:
		err = flex.Replay(&m.target, value, readTarget, nil)
	default:
		err = flex.Replay(&m.progress, value, readProgress, progress{})
	}
	if g.index(m, +1); err != nil {
		return err
	}
	g.endpoints.touch(m.endpoint != endpoint || m.endpoint != nil && !m.assigned.isSame(assigned))
	if m.stored.Put(kind, value != nil); m.stored == 0 {
		delete(g.members, id)
	} else {
		g.members[id] = m
	}
	g.bytes += m.footprint() - before
	return nil
}

// index adds a member to what is derived from the members, or takes it out.
func (g *Group) index(m *member, delta int) {
	if delta > 0 && m.instanceID != "" {
		g.byInstance[m.instanceID] = m
	} else if g.byInstance[m.instanceID] == m {
		delete(g.byInstance, m.instanceID)
	}
	for _, held := range []duties{m.assigned, m.revoking} {
		for d := range held {
			if g.copies.Add(localTask{d.Task, m.process}, delta); d.role == active {
				g.owners.Add(d.Task, delta)
			}
		}
	}
}
