package raft

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	testDir    = "/data/quorum"
	testNodeID = 7
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// A list is a machine whose state is all the entries it has applied.
type list struct {
	// changed is signalled after every call.
	changed chan struct{}

	mu       sync.Mutex
	entries  []string
	index    uint64
	term     uint64 // zero when following
	lastTerm uint64
	restored bool
}

func (l *list) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *list) Restore(index uint64, snapshot []byte) (err error) {
	l.update(func() { l.index, l.restored, err = index, true, json.Unmarshal(snapshot, &l.entries) })
	return err
}

func (l *list) Apply(index uint64, entry []byte) (err error) {
	l.update(func() {
		if index <= l.index {
			err = fmt.Errorf("index %d after %d", index, l.index)
		}
		l.index, l.entries = index, append(l.entries, string(entry))
	})
	return err
}

func (l *list) Snapshot() func() ([]byte, error) {
	entries := l.applied()
	return func() ([]byte, error) { return json.Marshal(entries) }
}

func (l *list) Lead(term uint64) {
	l.update(func() {
		if l.term != 0 || term <= l.lastTerm {
			panic(fmt.Sprintf("Lead(%d) in term %d, after term %d", term, l.term, l.lastTerm))
		}
		l.term, l.lastTerm = term, term
	})
}

func (l *list) Follow() { l.update(func() { l.term = 0 }) }

func (l *list) applied() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// A voter is a running node with its machine.
type voter struct {
	*Node
	*list
}

func open(files disk.FS, dir string, snapshotBytes int64) (voter, error) {
	machine := &list{changed: make(chan struct{}, 1)}
	node, err := Open(Options{Files: files, Dir: dir, NodeID: testNodeID, SnapshotBytes: snapshotBytes, Machine: machine})
	return voter{node, machine}, err
}

// start opens the node in testDir and waits for it to lead. The caller closes it.
func start(t tester, files disk.FS, snapshotBytes int64) voter {
	t.Helper()
	v, err := open(files, testDir, snapshotBytes)
	if err != nil {
		t.Fatal(err)
	}
	if v.awaitLead() == 0 {
		t.Fatal(v.Err())
	}
	return v
}

// await waits for a condition on the machine, or for the node to stop.
func (v voter) await(condition func() bool) (met bool) {
	for stopped := false; ; {
		v.mu.Lock()
		met = condition()
		v.mu.Unlock()
		if met || stopped {
			return met
		}
		select {
		case <-v.changed:
		case <-v.Done():
			stopped = true
		}
	}
}

// awaitLead returns the term, or zero if the node stopped.
func (v voter) awaitLead() (term uint64) {
	v.await(func() bool {
		term = v.term
		return term != 0
	})
	return term
}

// commit proposes an entry and reports whether it was applied before its term ended.
func (v voter) commit(entry string) (applied bool) {
	term, before := v.awaitLead(), len(v.applied())
	if v.Propose(term, []byte(entry)) != nil {
		return false
	}
	v.await(func() bool {
		applied = len(v.entries) > before
		return applied || v.term != term
	})
	return applied
}

func (v voter) mustCommit(t tester, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		if !v.commit(entry) {
			t.Fatalf("%.20q was not committed: %v", entry, v.Err())
		}
	}
}

func (v voter) mustClose(t tester) {
	t.Helper()
	must(t, v.Close())
}

// recovered starts a node, and returns what it had applied when it came to lead.
func recovered(t tester, files disk.FS) []string {
	t.Helper()
	v := start(t, files, 0)
	v.mustClose(t)
	return v.applied()
}

// numbered returns distinct entries of about the given size.
func numbered(count, size int) []string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf("%0*d", size, i)
	}
	return entries
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEntries(t tester, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d entries %.12q, want %d: %.12q", len(got), got, len(want), want)
	}
}
