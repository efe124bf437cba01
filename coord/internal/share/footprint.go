package share

// About what each takes in memory, with its entries in the group's maps and without its strings.
const (
	groupBytes  = 1024
	memberBytes = 512
	nameBytes   = 64
)

// Footprint estimates the group's memory.
func (g *Group) Footprint() int { return groupBytes + g.bytes }

func (m *member) footprint() int {
	if m.stored == 0 {
		return 0
	}
	return memberBytes + len(m.id) + m.profile.footprint() + m.target.Footprint() + m.assigned.Footprint()
}

func (p *profile) footprint() int {
	size := len(p.rack) + len(p.clientID) + len(p.host)
	for _, name := range p.topics {
		size += nameBytes + len(name)
	}
	return size
}

func (all Grants) footprint() int { return all.Given.Footprint() + all.late.Footprint() }
