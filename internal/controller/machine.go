package controller

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
)

// machine is the committed state. It implements raft.Machine.
type machine struct {
	clusterID        string // empty if this node takes the log's
	levels           meta.Levels
	logger           *slog.Logger
	leads            chan struct{} // signalled when a tenure begins
	uncleanElections atomic.Int64

	mu        sync.Mutex
	committed *meta.Builder
	latest    *meta.Image // of committed, if anybody has asked since it changed
	journal   journal
	replayed  bool          // some metadata, even if it then failed
	tenure    *tenure       // nil while this node does not lead
	changed   chan struct{} // closed and replaced whenever any of the above changes
}

// A tenure is one unbroken spell as the active controller. Within it, entries commit in the order proposed. When it
// ends, whatever was decided but not committed goes with it: there is no undo.
type tenure struct {
	term  uint64
	began time.Time

	// These are guarded by machine.mu.
	applied  int
	accounts map[int]*account // by the number of the entry that completes their decision

	// These belong to whoever holds Controller.turn.
	proposed   int
	tip        *meta.Image // the image once all that is proposed commits
	settled    bool        // no decision has been left half made
	reports    reports
	rebalanced time.Time
	swept      time.Time // for expired tokens
	suggested  bool      // a higher feature level
}

func newMachine(clusterID string, levels meta.Levels, logger *slog.Logger) *machine {
	return &machine{
		clusterID: clusterID, levels: levels, logger: logger, leads: make(chan struct{}, 1),
		committed: meta.NewBuilder(&meta.Image{}), changed: make(chan struct{}),
	}
}

// image needs the lock.
func (m *machine) image() *meta.Image {
	if m.latest == nil {
		m.latest = m.committed.Image()
	}
	return m.latest
}

func (m *machine) Restore(index uint64, snapshot []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.committed, m.journal = meta.NewBuilder(&meta.Image{}), journal{start: index}
	return m.replay(index, snapshot)
}

func (m *machine) Apply(index uint64, entry []byte) error {
	completed, err := m.apply(index, entry)
	if completed != nil {
		completed.log(m.logger)
	}
	return err
}

func (m *machine) apply(index uint64, entry []byte) (completed *account, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.replay(index, entry); err != nil {
		return nil, err
	}
	m.journal.add(index, entry)
	if t := m.tenure; t != nil {
		t.applied++
		if completed = t.accounts[t.applied]; completed != nil {
			delete(t.accounts, t.applied)
			m.uncleanElections.Add(int64(completed.uncleanElections))
		}
	}
	return completed, nil
}

func (m *machine) replay(index uint64, batch []byte) error {
	err := m.committed.Apply(index, batch)
	if err == nil {
		err = m.check(m.committed.View())
	}
	m.replayed = m.replayed || err != nil || m.committed.View().ClusterID != ""
	if err != nil {
		// The node is about to stop. Until then nobody may be given half a batch, or another cluster's topics.
		m.committed, m.tenure = meta.NewBuilder(&meta.Image{}), nil
	}
	m.latest = nil
	m.notify()
	return err
}

// check allows a level below this release's range, since an old part of the log may be what is replayed.
func (m *machine) check(image *meta.Image) error {
	if image.ClusterID != "" && m.clusterID != "" && image.ClusterID != m.clusterID {
		return fmt.Errorf("the log belongs to cluster %q, but this node to cluster %q", image.ClusterID, m.clusterID)
	}
	if image.Level > m.levels.Max {
		return fmt.Errorf("the cluster is at %s %d, but this release runs %v", meta.Feature, image.Level, m.levels)
	}
	return nil
}

func (m *machine) Snapshot() func() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.image().Snapshot
}

func (m *machine) Lead(term uint64) {
	now := time.Now()
	m.setTenure(&tenure{term: term, began: now, rebalanced: now, accounts: map[int]*account{}, reports: reports{}})
	await.Signal(m.leads)
}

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
