package controller

import (
	"fmt"
	"sync"

	"github.com/klamm-io/klamm/internal/meta"
)

// machine is the committed state. It implements raft.Machine.
type machine struct {
	clusterID string

	mu        sync.Mutex
	committed *meta.Builder
	journal   journal
	tenure    *tenure       // nil while this node does not lead
	changed   chan struct{} // closed and replaced whenever any of the above changes
}

// A tenure is one unbroken spell as the active controller. Within it, entries commit in the order proposed. When it
// ends, whatever was decided but not committed goes with it: there is no undo.
type tenure struct {
	term    uint64
	applied int // guarded by machine.mu

	// These belong to whoever holds Controller.turn.
	proposed int
	tip      *meta.Image // the image once all that is proposed commits
}

func newMachine(clusterID string) *machine {
	return &machine{clusterID: clusterID, committed: meta.NewBuilder(&meta.Image{}), changed: make(chan struct{})}
}

func (m *machine) Restore(index uint64, snapshot []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.committed, m.journal = meta.NewBuilder(&meta.Image{}), journal{start: index}
	return m.replay(index, snapshot)
}

func (m *machine) Apply(index uint64, entry []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.replay(index, entry); err != nil {
		return err
	}
	m.journal.add(index, entry)
	if m.tenure != nil {
		m.tenure.applied++
	}
	return nil
}

func (m *machine) replay(index uint64, batch []byte) error {
	err := m.committed.Apply(index, batch)
	if found := m.committed.View().ClusterID; err == nil && found != "" && found != m.clusterID {
		err = fmt.Errorf("the log belongs to cluster %q, but this node to cluster %q", found, m.clusterID)
	}
	if err != nil {
		// The node is about to stop. Until then nobody may be given half a batch, or another cluster's topics.
		m.committed, m.tenure = meta.NewBuilder(&meta.Image{}), nil
	}
	m.notify()
	return err
}

func (m *machine) Snapshot() func() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.committed.Image().Snapshot
}

func (m *machine) Lead(term uint64) { m.setTenure(&tenure{term: term}) }

func (m *machine) Follow() { m.setTenure(nil) }

func (m *machine) setTenure(t *tenure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tenure = t
	m.notify()
}

func (m *machine) notify() {
	close(m.changed)
	m.changed = make(chan struct{})
}
