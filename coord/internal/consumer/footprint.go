package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
)

// About what each takes in memory, with its entries in the group's maps and without its strings.
const (
	groupBytes  = 1792
	memberBytes = 640
	claimBytes  = 80
	nameBytes   = 64
)

// Footprint estimates the group's memory.
func (g *Group) Footprint() int { return groupBytes + g.bytes }

// footprint leaves out the subscription, which members share.
func (m *member) footprint() int {
	if m.stored == 0 {
		return 0
	}
	return memberBytes + len(m.id) + m.profile.footprint() + m.target.Footprint() + claimBytes*(len(m.assigned)+len(m.revoking))
}

func (p *profile) footprint() int {
	size := len(p.instanceID) + len(p.rack) + len(p.clientID) + len(p.host)
	if p.classic != nil {
		for _, offered := range p.classic.protocols {
			size += nameBytes + len(offered.name) + len(offered.metadata)
		}
	}
	return size
}

func (sub *subscription) footprint() int { return 2*len(sub.encoding) + nameBytes*len(sub.names) }

func (p *pattern) footprint() int {
	size := p.Footprint()
	for _, name := range p.topics {
		size += nameBytes + len(name)
	}
	return size
}

// checkGrowth refuses, on a full broker, a profile that takes more than a member has now. That is nil for a newcomer.
func checkGrowth(s *coord.Step, old *member, next func() profile) error {
	if old == nil {
		return s.Room.CheckGrowth(kerr.GroupMaxSizeReached)
	}
	full := s.Room.CheckMember(kerr.GroupMaxSizeReached)
	if full == nil {
		return nil
	}
	p, was := next(), old.subscription
	hasNewPattern := p.subscription.pattern != "" && p.subscription.pattern != was.pattern // whose length says little
	if hasNewPattern || p.footprint()+p.subscription.footprint() > old.profile.footprint()+was.footprint() {
		return full
	}
	return nil
}
