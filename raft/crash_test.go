package raft

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// Entries span sectors, so that they can tear, and every third or so is followed by a snapshot.
const (
	crashEntryBytes    = 700
	crashSnapshotBytes = 2000
)

// A wreck is a disk as a crash left it, with how many entries had been applied by then.
type wreck struct {
	disk  *memdisk.Disk
	acked int
}

// wrecks runs a node until it has committed all of entries, and crashes a copy of the disk before every operation.
func wrecks(t *testing.T, from wreck, entries []string, crash func(*memdisk.Disk) []*memdisk.Disk) []wreck {
	t.Helper()
	var mu sync.Mutex
	var all []wreck
	var acked atomic.Int64
	acked.Store(int64(from.acked))
	from.disk.Intercept(func(memdisk.Op) error {
		mu.Lock()
		defer mu.Unlock()
		count := int(acked.Load())
		for _, crashed := range crash(from.disk) {
			all = append(all, wreck{crashed, count})
		}
		return nil
	})
	v := start(t, from.disk, crashSnapshotBytes)
	have := v.applied()
	wantPrefix(t, have, entries, from.acked)
	for i := len(have); i < len(entries); i++ {
		acked.Store(int64(i))
		v.mustCommit(t, entries[i])
	}
	acked.Store(int64(len(entries)))
	v.mustClose(t)
	return all
}

func wantPrefix(t *testing.T, got, proposed []string, acked int) {
	t.Helper()
	wantEntries(t, got, proposed[:min(max(len(got), acked), len(proposed))])
}

func TestCrashAtEveryOperation(t *testing.T) {
	random, entries := rand.New(rand.NewPCG(1, 1)), numbered(12, crashEntryBytes)
	all := wrecks(t, wreck{disk: memdisk.New()}, entries, func(d *memdisk.Disk) []*memdisk.Disk {
		return []*memdisk.Disk{d.Kill(), d.Crash(nil), d.Crash(random), d.Crash(random), d.Crash(random)}
	})
	for _, w := range all {
		wantPrefix(t, recovered(t, w.disk), entries, w.acked)
	}
}

// What a recovery has shown must survive the next power cut, even if it was only in the page cache.
func TestCrashAgainAtEveryOperation(t *testing.T) {
	random, entries := rand.New(rand.NewPCG(2, 2)), numbered(5, crashEntryBytes)
	first := wrecks(t, wreck{disk: memdisk.New()}, entries, func(d *memdisk.Disk) []*memdisk.Disk {
		return []*memdisk.Disk{d.Kill(), d.Crash(random)}
	})
	powerCut := func(d *memdisk.Disk) []*memdisk.Disk { return []*memdisk.Disk{d.Crash(random)} }
	for _, w := range first {
		for _, again := range wrecks(t, w, entries, powerCut) {
			wantPrefix(t, recovered(t, again.disk), entries, again.acked)
		}
	}
}

// runWithFault fails the nth operation, and returns the entries that were applied and those whose fate is unknown.
func runWithFault(t *testing.T, files *memdisk.Disk, n int64, fault error) (acked, doubtful []string, reached bool) {
	t.Helper()
	var count atomic.Int64
	files.Intercept(func(memdisk.Op) error {
		if count.Add(1) == n {
			return fault
		}
		return nil
	})
	defer files.Intercept(nil)
	v, err := open(files, testDir, crashSnapshotBytes)
	if err == nil {
		for _, entry := range numbered(7, crashEntryBytes) {
			if v.commit(entry) {
				acked = append(acked, entry)
			} else if v.awaitLead() == 0 {
				doubtful = []string{entry}
				break
			}
			synctest.Wait() // for a snapshot, so that operations come in one order
		}
		err = v.Close()
	}
	if err != nil && !errors.Is(err, fault) {
		t.Fatalf("operation %d: the node stopped with %v", n, err)
	}
	return acked, doubtful, count.Load() >= n
}

func TestFaultAtEveryOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 3))
		for _, fault := range []error{syscall.EIO, syscall.ENOSPC} {
			for n, reached := int64(1), true; reached; n++ {
				var acked, doubtful []string
				files := memdisk.New()
				acked, doubtful, reached = runWithFault(t, files, n, fault)
				proposed := slices.Concat(acked, doubtful)
				wantPrefix(t, recovered(t, files.Crash(random)), proposed, len(acked))

				// A restart without a reboot finds the page cache as the fault left it.
				restarted := files.Kill()
				shown := recovered(t, restarted)
				wantPrefix(t, shown, proposed, len(acked))
				wantEntries(t, recovered(t, restarted.Crash(nil)), shown)
			}
		}
	})
}

func TestFailedSyncStopsTheNode(t *testing.T) {
	files := memdisk.New()
	v := start(t, files, 0)
	term := v.awaitLead()
	var syncs atomic.Int64
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Sync && syncs.Add(1) == 1 {
			return syscall.EIO
		}
		return nil
	})
	if v.commit("lost") {
		t.Fatal("an entry was applied though its sync failed")
	}
	<-v.Done()
	if !errors.Is(v.Err(), syscall.EIO) || syncs.Load() != 1 {
		t.Fatalf("stopped with %v after %d syncs", v.Err(), syncs.Load())
	}
	if err := v.Propose(term, []byte("late")); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("Propose after the failure: %v", err)
	}
}
