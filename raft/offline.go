package raft

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// A recovered quorum starts this far past what its source knew, which may have lagged behind the old leader.
	recoveryIndexGap = 1 << 32
	recoveryTermGap  = 1 << 16
	// It also starts past the clock, so that a second recovery from one backup is beyond the first. Terms count seconds
	// from 2020, and so fit Kafka's 32-bit epochs.
	recoveryTermEpoch = 1_577_836_800

	readAttempts = 3
)

// Snapshot is a machine's state at an index. Term is zero if unknown.
type Snapshot struct {
	Index, Term uint64
	Data        []byte
}

// Entry is an entry of the log. It has Data for the machine, or the Members after a change, or, opening a term, neither.
type Entry struct {
	Index, Term uint64
	Data        []byte
	Members     []MemberStatus
}

// Contents is what a directory holds.
type Contents struct {
	Self      Member
	ClusterID string
	// Commit is the last index that the disk knows to be committed. It lags, so later entries may be committed too.
	Term, Commit uint64
	// Snapshot has the index zero if there is none.
	Snapshot Snapshot
	Entries  []Entry // after the snapshot
	// Members are as of the last entry, without progress.
	Members []MemberStatus
}

// Read returns what a directory holds. It changes nothing, and the node may be running.
func Read(files disk.FS, dir string) (*Contents, error) {
	snapshot, log, err := readStore(files, dir)
	// A running node may replace its files between the reading of one and the other.
	for attempt := 1; attempt < readAttempts && errors.Is(err, disk.ErrCorrupt); attempt++ {
		snapshot, log, err = readStore(files, dir)
	}
	if err != nil {
		return nil, err
	}
	c := &Contents{
		Self: log.header.Member, ClusterID: log.header.ClusterID,
		Term: log.state.GetTerm(), Commit: log.state.GetCommit(),
	}
	if snapshot != nil {
		c.Snapshot = Snapshot{Index: snapshot.Index, Term: snapshot.Term, Data: snapshot.data}
		c.Members, c.Commit = snapshot.Roster.statuses(), max(c.Commit, snapshot.Index)
	}
	for _, stored := range log.entries[c.Snapshot.Index-log.header.After:] {
		entry := Entry{Index: stored.GetIndex(), Term: stored.GetTerm(), Data: stored.GetData()}
		if stored.GetType() == pb.EntryConfChangeV2 {
			next, err := parseChange(entry.Data)
			if err != nil {
				return nil, fmt.Errorf("%s: entry %d: %w", logPath(dir), entry.Index, err)
			}
			c.Members = next.statuses()
			entry.Data, entry.Members = nil, c.Members
		}
		c.Entries = append(c.Entries, entry)
	}
	return c, nil
}

func readStore(files disk.FS, dir string) (*snapshot, *logContent, error) {
	file, err := disk.ReadFile(files, logPath(dir))
	if err != nil {
		return nil, nil, err
	}
	log, err := parseLog(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", logPath(dir), err)
	}
	return loadSnapshot(files, dir, log)
}

// Replay feeds an empty machine the snapshot and every entry, also those past Commit, and returns its state then.
func (c *Contents) Replay(machine Machine) (state Snapshot, err error) {
	if state.Index, state.Term = c.Snapshot.Index, c.Term; state.Index > 0 {
		if err := machine.Restore(state.Index, c.Snapshot.Data); err != nil {
			return state, fmt.Errorf("restore the snapshot at index %d: %w", state.Index, err)
		}
	}
	for _, entry := range c.Entries {
		if state.Index = entry.Index; len(entry.Data) == 0 {
			continue
		}
		if err := machine.Apply(entry.Index, entry.Data); err != nil {
			return state, fmt.Errorf("apply entry %d: %w", entry.Index, err)
		}
	}
	state.Data, err = machine.Snapshot()()
	return state, err
}

// Recover makes a stopped node's directory, blank or not, the sole voter of a new quorum, in one atomic step. The state
// comes from a backup, or from Read and Replay. Recover returns it with the index and term at which it is now stored,
// which are far beyond the old quorum's. Blank nodes then join as usual, and the old quorum's members are refused.
// Of the options it uses Files, Dir and those that name the node; a blank directory needs ClusterID.
func Recover(options Options, state Snapshot) (_ Snapshot, err error) {
	options = options.withDefaults()
	if state.Index == 0 {
		return state, errors.New("there is no metadata to recover from: the source has never been in a quorum")
	}
	options.Mode = JoinOnly
	store, _, err := openStore(options)
	if err != nil {
		return state, err
	}
	defer func() { err = errors.Join(err, store.log.file.Close()) }()
	self := store.log.header.identity
	if self.ClusterID = cmp.Or(self.ClusterID, options.ClusterID); self.ClusterID == "" {
		return state, fmt.Errorf("%s is blank, so recovery needs the cluster's id", options.Dir)
	}
	last, _ := store.LastIndex()
	state.Index = beyond(max(state.Index, last), recoveryIndexGap, time.Now().UnixMicro())
	state.Term = beyond(max(state.Term, store.state.GetTerm()), recoveryTermGap, time.Now().Unix()-recoveryTermEpoch)
	self.Address, self.Quorum, self.Generation = options.Address, randomID(), state.Term
	fresh := &snapshot{data: state.Data, snapshotHeader: snapshotHeader{
		Owner: self, Index: state.Index, Term: state.Term, Supersedes: true,
		Roster: roster{Seats: []seat{{Member: self.Member, Voter: true}}},
	}}
	if err = fresh.save(options.Files, options.Dir); err == nil {
		err = store.replace(fresh.emptyLog(store.state))
	}
	store.adopt()
	return state, err
}

func beyond(known, gap uint64, clock int64) uint64 { return max(known+gap, uint64(max(0, clock))) }
