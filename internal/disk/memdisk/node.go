package memdisk

import (
	"maps"
	"slices"
)

// A node is a file or a directory.
type node struct {
	content
	// entries is nil in a file. storedEntries is what the device holds.
	entries, storedEntries map[string]*node
	// references counts names and open files; the node's space is free once it is zero.
	references int
	locked     bool
}

func newDir() *node {
	return &node{entries: map[string]*node{}, storedEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) names() []string { return slices.Sorted(maps.Keys(n.entries)) }

// walk visits a node and then what is below it, in an order that does not vary, so that a seed fixes a crash.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, name := range n.names() {
		n.entries[name].walk(visit)
	}
}

func (n *node) losePower(luck luck) {
	n.entries = maps.Clone(n.storedEntries)
	n.content.losePower(luck)
}

// An edit is one directory operation. It survives a power cut whole or not at all.
type edit []change

// A change points a name at another node; nil stands for no entry.
type change struct {
	dir           *node
	name          string
	before, after *node
}

// possible reports whether the edits that this one builds on reached the device.
func (e edit) possible() bool {
	return !slices.ContainsFunc(e, func(c change) bool { return c.dir.storedEntries[c.name] != c.before })
}

func (e edit) persist() {
	for _, c := range e {
		c.applyTo(c.dir.storedEntries)
	}
}

func (c change) applyTo(entries map[string]*node) {
	if c.after == nil {
		delete(entries, c.name)
	} else {
		entries[c.name] = c.after
	}
}

// A cloner copies nodes, each once however many names lead to it.
type cloner map[*node]*node

func (c cloner) node(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	twin := &node{content: n.clone()}
	c[n] = twin
	twin.entries, twin.storedEntries = c.entries(n.entries), c.entries(n.storedEntries)
	return twin
}

func (c cloner) entries(entries map[string]*node) map[string]*node {
	twins := maps.Clone(entries)
	for name, n := range entries {
		twins[name] = c.node(n)
	}
	return twins
}

func (c cloner) edit(e edit) edit {
	twin := make(edit, len(e))
	for i, old := range e {
		twin[i] = change{dir: c.node(old.dir), name: old.name, before: c.node(old.before), after: c.node(old.after)}
	}
	return twin
}
