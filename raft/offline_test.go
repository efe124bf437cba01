package raft

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func backup(t *testing.T, files disk.FS) Snapshot {
	t.Helper()
	contents, err := Read(files, testDir)
	must(t, err)
	state, err := contents.Replay(&list{})
	must(t, err)
	return state
}

func TestReadChangesNothing(t *testing.T) {
	files := history(t, 2)
	appendToLog(t, files, []byte("a torn tail"))
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind != memdisk.Open && op.Kind != memdisk.Read {
			t.Errorf("%v", op)
		}
		return nil
	})
	var entries []string
	must(t, json.Unmarshal(backup(t, files).Data, &entries))
	wantEntries(t, entries, historyEntries())
}

func TestRecoverFromTheLastSurvivor(t *testing.T) {
	withThree(t, func(c *cluster) {
		c.commit(50)
		time.Sleep(tickInterval)
		c.converge(1, 2, 3)
		old := c.awaitLeader().Status()
		c.crash(1, wiped)
		c.crash(2, wiped)
		c.crash(3, unplugged)
		c.hosts[2].Mode = JoinOnly
		c.start(1, 2)
		stored, err := Recover(c.hosts[3].options(), backup(c.t, c.hosts[3].disk))
		must(c.t, err)
		if stored.Index < old.Commit+recoveryIndexGap || stored.Term < old.Term+recoveryTermGap {
			c.t.Fatalf("index %d and term %d after %+v", stored.Index, stored.Term, old)
		}
		c.start(3)
		c.commit(3)
		c.converge(1, 2, 3)
		if c.clusterID(1) != old.ClusterID {
			c.t.Fatalf("the cluster %s became %s", old.ClusterID, c.clusterID(1))
		}
	})
}

func TestOldMembersCannotDisturbAQuorumRecoveredFromABackup(t *testing.T) {
	withThree(t, func(c *cluster) {
		state, options := backup(c.t, c.hosts[1].disk), c.hosts[1].options()
		state.Term = 0
		clusterID := c.clusterID(1)
		c.crash(1, wiped)
		c.crash(2, killed)
		c.crash(3, killed)
		options.Files = c.hosts[1].disk
		_, err := Recover(options, state)
		wantError(c.t, err, "recovery needs the cluster's id")
		options.ClusterID = clusterID
		stored, err := Recover(options, state)
		must(c.t, err)

		c.start(1, 2, 3)
		for _, id := range []int32{2, 3} {
			c.awaitFailure(id, "the quorum was recovered without this node")
			c.crash(id, wiped)
		}
		c.start(2, 3)
		c.commit(3)
		c.converge(1, 2, 3)
		if term := c.hosts[1].Status().Term; term != stored.Term+1 {
			c.t.Fatalf("term %d after a recovery at %d", term, stored.Term)
		}

		time.Sleep(time.Second)
		options.Files = memdisk.New()
		again, err := Recover(options, state)
		if must(c.t, err); again.Index <= c.hosts[1].Status().Commit {
			c.t.Fatalf("a second recovery from the backup starts at %d", again.Index)
		}
	})
}

func TestRecoverIsOneStep(t *testing.T) {
	files := history(t, 2)
	var wrecks []*memdisk.Disk
	files.Intercept(func(memdisk.Op) error {
		wrecks = append(wrecks, files.Kill(), files.Crash(nil))
		return nil
	})
	_, err := Recover(Options{Files: files, Dir: testDir, NodeID: testNodeID}, Snapshot{Index: 1, Data: []byte(`["new"]`)})
	must(t, err)
	wantEntries(t, recovered(t, files.Crash(nil)), []string{"new"})
	oldQuorum := storedLog(t, wrecks[0]).header.Quorum
	for _, wreck := range wrecks {
		entries, want := recovered(t, wreck), []string{"new"}
		if storedLog(t, wreck).header.Quorum == oldQuorum {
			want = historyEntries()
		}
		if !slices.Equal(entries, want) {
			t.Fatalf("got %q, want %q", entries, want)
		}
	}
}
