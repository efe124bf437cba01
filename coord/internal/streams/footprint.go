package streams

// About what each takes in memory, with its entries in the group's maps and without its strings.
const (
	groupBytes       = 3584
	memberBytes      = 1280
	subtopologyBytes = 384
	topicBytes       = 256
	entryBytes       = 80 // of a map by task, or a tag
)

// Footprint estimates the group's memory.
func (g *Group) Footprint() int {
	size := groupBytes + g.bytes + entryBytes*(len(g.owners)+len(g.copies)+g.offsets)
	if t := g.topology; t != nil {
		size += 3*len(t.encoding) + len(t.description) + subtopologyBytes*len(t.subtopologies) + topicBytes*len(t.topics)
	}
	return size
}

func (m *member) footprint() int {
	if m.stored == 0 {
		return 0
	}
	return memberBytes + len(m.id) + m.profile.footprint() + entryBytes*(len(m.target)+len(m.assigned)+len(m.revoking))
}

func (p *profile) footprint() int {
	size := len(p.instanceID) + len(p.rack) + len(p.clientID) + len(p.host) + len(p.process) + entryBytes*len(p.tags)
	if p.endpoint != nil {
		size += len(p.endpoint.Host)
	}
	for _, tag := range p.tags {
		size += len(tag.Key) + len(tag.Value)
	}
	return size
}
