package raft

import (
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestRotUnderARunningNodeIsMendedFromMemory(t *testing.T) {
	for _, path := range []string{logPath(testDir), snapshotPath(testDir)} {
		for name, harm := range map[string]func(files *memdisk.Disk, size int64) error{
			"flipped":   func(files *memdisk.Disk, size int64) error { return files.Flip(path, size/2, 1) },
			"shortened": func(files *memdisk.Disk, size int64) error { return files.Shorten(path, size-1) },
			"removed":   func(files *memdisk.Disk, _ int64) error { return files.Remove(path) },
		} {
			t.Run(path+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					files, long := history(t, 2), numbered(1, 5000)[0] // its middle is in a sector that no append rewrites
					v := start(t, files, 0)
					defer v.mustClose(t)
					v.mustCommit(t, long)
					synctest.Wait()
					must(t, harm(files, int64(len(readFile(t, files, path)))))
					time.Sleep(scrubInterval + time.Second)
					v.mustCommit(t, "after")
					wantEntries(t, recovered(t, files.Crash(nil)), append(historyEntries(), long, "after"))
				})
			})
		}
	}
}

func TestASnapshotIsScrubbedThoughTheLogWasNeverCutBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, entries := uncutLog(t)
		v := start(t, files, 0)
		defer v.mustClose(t)
		must(t, files.Flip(snapshotPath(testDir), 40, 1))
		time.Sleep(scrubInterval + time.Second)
		wantEntries(t, recovered(t, files.Crash(nil)), entries)
	})
}

func TestAppendsDuringAScrubAreNotTakenForDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, reading := history(t, 2), make(chan struct{})
		v := start(t, files, 0)
		defer v.mustClose(t)
		var reads, replacements atomic.Int64
		files.Intercept(func(op memdisk.Op) error {
			switch op.Kind {
			case memdisk.Read:
				reads.Add(1)
				<-reading
			case memdisk.Rename:
				replacements.Add(1)
			}
			return nil
		})
		time.Sleep(scrubInterval + time.Second)
		v.mustCommit(t, numbered(3, 5000)...)
		close(reading)
		if synctest.Wait(); reads.Load() != 2 || replacements.Load() != 0 {
			t.Errorf("%d files were read and %d replaced, want 2 and none", reads.Load(), replacements.Load())
		}
	})
}

func TestAMendingThatFailsIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := history(t, 2)
		v := start(t, files, 0)
		defer v.mustClose(t)
		must(t, files.Flip(snapshotPath(testDir), 40, 1))
		var failed atomic.Bool
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == memdisk.Create && !failed.Swap(true) {
				return syscall.ENOSPC
			}
			return nil
		})
		time.Sleep(scrubInterval + snapshotRetryDelay + time.Second)
		if !failed.Load() {
			t.Fatal("nothing has failed")
		}
		wantEntries(t, recovered(t, files.Crash(nil)), historyEntries())
	})
}

func TestALeadersRottenFilesReachNoOtherNode(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.commit(100)
		time.Sleep(time.Second)
		leader := c.awaitLeader()
		for _, path := range []string{logPath(testDir), snapshotPath(testDir)} {
			must(c.t, leader.disk.Flip(path, int64(len(readFile(c.t, leader.disk, path)))-1, 1))
		}
		leader.disk.Evict()
		id := c.others(leader)[0]
		c.crash(id, wiped)
		c.start(id)
		c.converge(1, 2, 3) // which compares all that it restores and applies
		if c.hosts[id].restores == 0 || c.leader() != leader {
			c.t.Error("the wiped node got no snapshot from that leader")
		}
	})
}
