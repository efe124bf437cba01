package raft

import (
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestRestartOnRealDisk(t *testing.T) {
	dir, entries := filepath.Join(t.TempDir(), "new", "quorum"), numbered(12, 100)
	var lastTerm uint64
	for run := range 3 {
		exists, err := Exists(disk.OS{}, dir)
		if err != nil || exists != (run > 0) {
			t.Fatalf("run %d: Exists = %v, %v", run, exists, err)
		}
		v, err := open(disk.OS{}, dir, 600)
		must(t, err)
		term := v.awaitLead()
		if term <= lastTerm {
			t.Fatalf("term %d after %d: %v", term, lastTerm, v.Err())
		}
		lastTerm = term
		wantEntries(t, v.applied(), entries[:run*4])
		v.mustCommit(t, entries[run*4:][:4]...)
		v.mustClose(t)
	}
	if size := len(readFile(t, disk.OS{}, logPath(dir))); size > 4096 {
		t.Errorf("the log's apparent size is %d bytes", size)
	}
}

func TestEachFoundingHasItsOwnID(t *testing.T) {
	ids := map[uint64]bool{}
	for range 3 {
		files := memdisk.New()
		recovered(t, files)
		ids[storedLog(t, files).header.RaftID] = true
	}
	if len(ids) != 3 {
		t.Fatalf("ids: %v", ids)
	}
}

func TestAnotherNodesDirectoryIsRefused(t *testing.T) {
	files := memdisk.New()
	recovered(t, files)
	_, err := Open(Options{Files: files, Dir: testDir, NodeID: 8, Machine: &list{}})
	if err == nil || !strings.Contains(err.Error(), "belongs to node 7, but node.id is 8") {
		t.Fatal(err)
	}
}

func TestRefusedProposals(t *testing.T) {
	v := start(t, memdisk.New(), 0)
	term := v.awaitLead()
	check := func(term uint64, entry []byte, want error) {
		t.Helper()
		if err := v.Propose(term, entry); !errors.Is(err, want) {
			t.Errorf("%d bytes in term %d: got %v, want %v", len(entry), term, err, want)
		}
	}
	check(term-1, []byte("x"), ErrNotLeader)
	check(term+1, []byte("x"), ErrNotLeader)
	check(term, nil, ErrEntrySize)
	check(term, make([]byte, MaxEntryBytes+1), ErrEntrySize)
	v.mustCommit(t, "accepted")
	v.mustClose(t)
	check(term, []byte("x"), ErrNotLeader)
	check(0, []byte("x"), ErrNotLeader)
	wantEntries(t, v.applied(), []string{"accepted"})
	v.mustClose(t)
}

func TestQueueIsBounded(t *testing.T) {
	for size, want := range map[int]int{1: maxQueuedEntries, 1 << 20: maxQueuedBytes >> 20} {
		q, entry := newQueue(), make([]byte, size)
		q.reset(1)
		for range want {
			must(t, q.add(1, entry))
		}
		if err := q.add(1, entry); !errors.Is(err, ErrBusy) || len(q.take()) != want {
			t.Errorf("%d entries of %d bytes, and then: %v", want, size, err)
		}
		must(t, q.add(1, entry))
	}
}

func TestProposalsShareASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries := memdisk.New(), numbered(1000, 10)
		v := start(t, files, 0)
		defer v.mustClose(t)
		var syncs atomic.Int64
		release := make(chan struct{})
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Sync {
				syncs.Add(1)
				<-release
			}
			return nil
		})
		for _, entry := range entries {
			must(t, v.Propose(v.awaitLead(), []byte(entry)))
		}
		synctest.Wait()
		early := v.applied()
		close(release)
		synctest.Wait()
		wantEntries(t, early, nil)
		wantEntries(t, v.applied(), entries)
		if syncs.Load() > 2 {
			t.Errorf("%d syncs", syncs.Load())
		}
	})
}

func TestIdleNodeOnlyReadsItsDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memdisk.New()
		v := start(t, files, 1)
		synctest.Wait()
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind != memdisk.Read && op.Kind != memdisk.Open {
				t.Errorf("idle, yet: %v", op)
			}
			return nil
		})
		time.Sleep(90 * time.Minute) // past a scrub
		files.Intercept(nil)
		v.mustCommit(t, "still leading")
		v.mustClose(t)
	})
}

var errUnknownRecord = errors.New("unknown record")

// refuser is a machine that understands nothing.
type refuser struct{ *list }

func (refuser) Apply(uint64, []byte) error   { return errUnknownRecord }
func (refuser) Restore(uint64, []byte) error { return errUnknownRecord }

func TestMachineErrorStopsTheNode(t *testing.T) {
	for name, files := range map[string]disk.FS{"apply": history(t, 0), "restore": history(t, 1)} {
		machine := refuser{&list{}}
		node, err := Open(Options{Files: files, Dir: testDir, NodeID: testNodeID, Machine: machine})
		must(t, err)
		<-node.Done()
		if err := node.Close(); !errors.Is(err, errUnknownRecord) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
		if machine.lastTerm != 0 {
			t.Errorf("%s: led without the state", name)
		}
	}
}
