package raft

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestSnapshotAndSuffixEqualFullReplay(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		compacted, whole := memdisk.New(), memdisk.New()
		snapshotBytes := rapid.Int64Range(1, 500).Draw(r, "snapshotBytes")
		for _, run := range rapid.SliceOfN(rapid.SliceOf(rapid.StringN(1, 40, -1)), 1, 4).Draw(r, "runs") {
			a, b := start(r, compacted, snapshotBytes), start(r, whole, 0)
			a.mustCommit(r, run...)
			b.mustCommit(r, run...)
			a.mustClose(r)
			b.mustClose(r)
			compacted = compacted.Crash(nil)
		}
		a, b := start(r, compacted, 0), start(r, whole, 0)
		a.mustCommit(r, "last")
		b.mustCommit(r, "last")
		a.mustClose(r)
		b.mustClose(r)
		wantEntries(r, a.applied(), b.applied())
		if a.index != b.index || b.restored {
			r.Fatalf("index %d with snapshots and %d without", a.index, b.index)
		}
	})
}

func TestCommitsGoOnWhileASnapshotIsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries, release := memdisk.New(), numbered(13, 1000), make(chan struct{})
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Sync && strings.Contains(op.Path, snapshotName) {
				<-release
			}
			return nil
		})
		v := start(t, files, 10_000)
		v.mustCommit(t, entries...)
		close(release)
		synctest.Wait()
		v.mustClose(t)
		if kept := len(storedLog(t, files).entries); kept != 3 {
			t.Errorf("the log kept %d entries, want the 3 after the snapshot", kept)
		}
		wantEntries(t, recovered(t, files.Crash(nil)), entries)
	})
}

func TestFailedSnapshotIsRetriedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries := memdisk.New(), numbered(20, 100)
		var attempts atomic.Int64
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Write && strings.Contains(op.Path, snapshotName) && attempts.Add(1) == 1 {
				return syscall.ENOSPC
			}
			return nil
		})
		v := start(t, files, 500)
		defer v.mustClose(t)
		v.mustCommit(t, entries...)
		synctest.Wait()
		if names, err := files.List(testDir); attempts.Load() != 1 || len(names) != 1 {
			t.Fatalf("%d attempts left %v, %v", attempts.Load(), names, err)
		}
		time.Sleep(snapshotRetryDelay)
		synctest.Wait()
		wantEntries(t, recovered(t, files.Crash(nil)), entries)
		if kept := len(storedLog(t, files).entries); kept != 0 {
			t.Errorf("the log kept %d entries", kept)
		}
	})
}

// A sluggish machine takes long over each entry, however small.
type sluggish struct{ *list }

func (s sluggish) Apply(index uint64, entry []byte) error {
	time.Sleep(maxReplayTime / 10)
	return s.list.Apply(index, entry)
}

func TestASnapshotThatSlowReplayAskedForIsRetriedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, machine := memdisk.New(), &list{changed: make(chan struct{}, 1)}
		node, err := Open(Options{Files: files, Dir: testDir, NodeID: testNodeID, Machine: sluggish{machine}})
		must(t, err)
		v := voter{node, machine}
		defer v.mustClose(t)
		var attempts atomic.Int64
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Create && attempts.Add(1) == 1 {
				return syscall.ENOSPC
			}
			return nil
		})
		v.mustCommit(t, numbered(10, 10)...)
		time.Sleep(snapshotRetryDelay + time.Second)
		if kept := len(storedLog(t, files).entries); kept != 0 {
			t.Errorf("the log kept %d entries", kept)
		}
	})
}

func TestEntriesThatAreSlowToReplayGiveWayToASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries, machine := memdisk.New(), numbered(23, 10), &list{changed: make(chan struct{}, 1)}
		node, err := Open(Options{Files: files, Dir: testDir, NodeID: testNodeID, Machine: sluggish{machine}})
		if err != nil {
			t.Fatal(err)
		}
		v := voter{node, machine}
		v.awaitLead()
		for _, entry := range entries {
			v.mustCommit(t, entry)
			synctest.Wait()
		}
		v.mustClose(t)
		if kept := len(storedLog(t, files).entries); kept != 3 {
			t.Errorf("the log kept %d entries, want the 3 after the second snapshot", kept)
		}
		wantEntries(t, recovered(t, files.Crash(nil)), entries)
	})
}

// uncutLog returns a stopped node's disk, whose first snapshot was saved while the log could not be replaced.
func uncutLog(t *testing.T) (files *memdisk.Disk, entries []string) {
	files, entries = memdisk.New(), numbered(1, 5000)
	v := start(t, files, 1000)
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Create && strings.HasPrefix(op.Path, logPath(testDir)) {
			return syscall.ENOSPC
		}
		return nil
	})
	v.mustCommit(t, entries...)
	synctest.Wait()
	v.mustClose(t)
	files.Intercept(nil)
	if after := storedLog(t, files).header.After; after != 0 {
		t.Fatalf("the log was cut behind %d", after)
	}
	return files, entries
}

func TestASnapshotPastTheStoredCommitIndexCountsAsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries := uncutLog(t)
		snapshot, log, err := readStore(files, testDir)
		must(t, err)
		if commit := log.state.GetCommit(); commit >= snapshot.Index {
			t.Fatalf("the log has committed %d, and the snapshot is at %d", commit, snapshot.Index)
		}
		wantEntries(t, recovered(t, files.Crash(nil)), entries)
	})
}
