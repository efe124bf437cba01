package raft

import (
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestFullDiskStartsAndCommitsFromTheReserve(t *testing.T) {
	for _, name := range []string{"kept", "cannot be confirmed"} {
		t.Run("reserve "+name, func(t *testing.T) {
			files := history(t, 0)
			appendToLog(t, files, []byte("a torn tail"))
			files.SetCapacity(0)
			if name != "kept" { // XFS wants free space even to preallocate what is preallocated
				files.Intercept(failAll(memdisk.Preallocate, syscall.ENOSPC))
			}
			v := start(t, files, 1000)
			v.mustCommit(t, numbered(100, 30)...)

			term := v.awaitLead()
			if v.commit(strings.Repeat("x", reserveBytes+reserveStep)) {
				t.Fatal("an entry larger than the reserve was committed")
			}
			if next := v.awaitLead(); next <= term {
				t.Fatalf("term %d after %d: %v", next, term, v.Err())
			}
			v.mustCommit(t, "delete a topic")
			v.mustClose(t)
			wantEntries(t, recovered(t, files.Crash(nil)), v.applied())
		})
	}
}

func TestReserveIsToppedUp(t *testing.T) {
	files, entries := memdisk.New(), numbered(22, 256<<10)
	v := start(t, files, 0)
	defer v.mustClose(t)
	v.mustCommit(t, entries[:11]...)
	files.SetCapacity(0)
	v.mustCommit(t, entries[11:]...)
}

func TestProposalsLeaveRoomToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memdisk.New()
		v := start(t, files, 0)
		files.SetCapacity(0)
		for size := 1 << 20; size > 0; {
			if !v.commit(strings.Repeat("x", size)) {
				size /= 2
			}
		}
		// Each refusal costs an election, until those have used up their share too.
		for term := v.awaitLead(); v.Propose(term, []byte("x")) == nil; term++ {
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		must(t, v.Err())
		wantEntries(t, recovered(t, files.Crash(nil)), v.applied())

		files.SetCapacity(1 << 30)
		v.mustCommit(t, "space is back")
		v.mustClose(t)
	})
}

// A copied directory has no reserve, and neither has a file system that cannot preallocate.
func TestFullDiskWithoutReserveWaitsForSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := history(t, 0)
		writeFile(t, files, logPath(testDir), readFile(t, files, logPath(testDir)))
		files.SetCapacity(0)
		v, err := open(files, testDir, 0)
		must(t, err)
		time.Sleep(time.Minute)
		must(t, v.Err())
		files.SetCapacity(1 << 30)
		v.mustCommit(t, "space is back")
		v.mustClose(t)
		wantEntries(t, recovered(t, files.Crash(nil)), append(historyEntries(), "space is back"))
	})
}

func failAll(kind memdisk.Kind, err error) func(memdisk.Op) error {
	return func(op memdisk.Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	}
}
