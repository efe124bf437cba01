package consumer

import (
	"errors"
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
		err = g.replayStamp(kind, &g.epoch, e.Value)
	case assignmentKey:
		err = g.replayStamp(kind, &g.assigned, e.Value)
	case profileKey, targetKey, progressKey, patternKey:
		err = g.replayNamed(kind, &key, e.Value)
	}
	if err != nil {
		return fmt.Errorf("record of type %d of group %.255q: %w", kind, g.id, err)
	}
	return nil
}

func (g *Group) replayStamp(kind flex.KeyType, into *epochs.Stamp, value []byte) error {
	err := flex.Replay(into, value, epochs.ReadStamp, epochs.Stamp{Epoch: epochs.Initial})
	if err == nil {
		g.stored.Put(kind, value != nil)
	}
	return err
}

func (g *Group) replayNamed(kind flex.KeyType, key *kbin.Reader, value []byte) error {
	name := key.String()
	if err := key.Complete(); err != nil {
		return err
	}
	if kind == patternKey {
		return g.replayPattern(name, value)
	}
	m := g.members[name]
	if m == nil {
		m = &member{id: name}
	}
	var err error
	before := m.footprint()
	switch kind {
	case profileKey:
		err = g.replayProfile(m, value)
	case targetKey:
		err = m.replayTarget(value)
	default:
		err = g.replayProgress(m, value)
	}
	if err != nil {
		return err
	}
	if m.stored.Put(kind, value != nil); m.stored == 0 {
		delete(g.members, name)
	} else {
		g.members[name] = m
	}
	g.bytes += m.footprint() - before
	return nil
}

func (g *Group) replayProfile(m *member, value []byte) error {
	p, err := flex.Decode(value, g.readProfile)
	if err == nil && value != nil {
		err = p.validate()
	}
	if err != nil {
		return err
	}
	g.countProfile(&p, +1) // first, so that a subscription that stays is not dropped in between
	g.countProfile(&m.profile, -1)
	if g.byInstance[m.instanceID] == m {
		delete(g.byInstance, m.instanceID)
	}
	if m.profile = p; p.instanceID != "" {
		g.byInstance[p.instanceID] = m
	}
	return nil
}

func (p *profile) validate() error {
	switch {
	case p.classic != nil && len(p.classic.protocols) == 0:
		return errors.New("a classic member has no protocol")
	case p.subscription.users > 0:
		return nil
	}
	_, err := newPattern(p.subscription.pattern)
	return err
}

func (g *Group) countProfile(p *profile, delta int) {
	if p.assignor != "" {
		g.assignorVotes.Add(p.assignor, delta)
	}
	if p.classic != nil {
		g.classicMembers += delta
	}
	sub := p.subscription
	if sub == nil {
		return
	}
	switch sub.users += delta; sub.users {
	case 0:
		delete(g.subscriptions, sub.encoding)
	case delta:
		g.subscriptions[sub.encoding] = sub
	default:
		return
	}
	g.bytes += delta * sub.footprint()
	g.countTopics(sub.names, delta)
	if sub.pattern != "" {
		g.patternUsers.Add(sub.pattern, delta)
	}
}

func (g *Group) countTopics(names []string, delta int) {
	for _, name := range names {
		g.topics.Add(name, delta)
	}
}

func (m *member) replayTarget(value []byte) error {
	target, err := flex.Decode(value, readTarget)
	if err != nil {
		return err
	}
	if m.target = nil; value != nil {
		m.target = target.assignment()
	}
	return nil
}

func (g *Group) replayProgress(m *member, value []byte) error {
	p, err := flex.Decode(value, readProgress)
	if err != nil {
		return err
	}
	g.countClaims(&m.progress, -1)
	m.progress = p
	g.countClaims(&m.progress, +1)
	return nil
}

func (g *Group) countClaims(p *progress, delta int) {
	for _, held := range []claims{p.assigned, p.revoking} {
		for _, c := range held {
			g.claims.Add(c.partition, delta)
		}
	}
}

func (g *Group) replayPattern(expression string, value []byte) error {
	res, err := flex.Decode(value, readResolution)
	if err != nil {
		return err
	}
	p := g.patterns[expression]
	if p == nil {
		var err error
		if p, err = newPattern(expression); err != nil {
			return err
		}
	} else {
		g.bytes -= p.footprint()
	}
	g.countTopics(p.topics, -1)
	p.topics = res.topics
	g.countTopics(p.topics, +1)
	if value == nil {
		delete(g.patterns, expression)
	} else {
		g.patterns[expression] = p
		g.bytes += p.footprint()
	}
	return nil
}
