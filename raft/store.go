package raft

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	logName      = "log"
	snapshotName = "snapshot"
)

func logPath(dir string) string      { return filepath.Join(dir, logName) }
func snapshotPath(dir string) string { return filepath.Join(dir, snapshotName) }

// A store is raft's storage: the log since the last snapshot, in memory and on disk.
type store struct {
	*etcd.MemoryStorage
	files disk.FS
	dir   string
	log   *logFile
	// fresh is a log that a write has put in place, until the driver adopts it.
	fresh *logFile

	state        *pb.HardState
	syncedCommit uint64
	// roster is as of the last entry applied.
	roster roster
}

// Exists reports whether dir has been formatted, by Format or by Open.
func Exists(files disk.FS, dir string) (bool, error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.Contains(names, logName) || slices.Contains(names, snapshotName), err
}

// openStore also returns the snapshot that the log continues, which is nil before the first.
func openStore(o Options) (*store, *snapshot, error) {
	exists, err := Exists(o.Files, o.Dir)
	if err != nil {
		return nil, nil, err
	}
	s := &store{MemoryStorage: etcd.NewMemoryStorage(), files: o.Files, dir: o.Dir}
	if err := removeTemporaries(o); err != nil {
		return nil, nil, err
	}
	if exists {
		snapshot, err := s.recover(o)
		return s, snapshot, err
	}
	var founders []Member
	if o.Mode == FoundAlone {
		founders = []Member{{NodeID: o.NodeID}}
	} else {
		o.ClusterID = "" // a mistyped one can be corrected until the node has joined
	}
	var content *logContent
	if s.log, content, err = format(o, founders); err != nil {
		return nil, nil, err
	}
	return s, nil, s.load(content, nil)
}

func removeTemporaries(o Options) error {
	if err := disk.RemoveIfExists(o.Files, logPath(o.Dir)+disk.TempSuffix); err != nil {
		return err
	}
	return disk.RemoveIfExists(o.Files, snapshotPath(o.Dir)+disk.TempSuffix)
}

func (s *store) recover(o Options) (_ *snapshot, err error) {
	// The last process may have died between a rename and its sync.
	if err := s.files.SyncDir(s.dir); err != nil {
		return nil, err
	}
	var stored *logContent
	if s.log, stored, err = recoverLog(s.files, logPath(s.dir), o.Logger); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", s.dir, damaged("there is a snapshot but no log"))
	} else if err != nil {
		return nil, err
	}
	defer func() { closeOnError(s.log.file, &err) }()
	snapshot, content, err := loadSnapshot(s.files, s.dir, stored)
	if err != nil {
		return nil, err
	}
	switch owner := content.header; {
	case owner.NodeID != o.NodeID:
		return nil, fmt.Errorf("%s belongs to node %d, but node.id is %d", s.dir, owner.NodeID, o.NodeID)
	case owner.ClusterID != o.ClusterID && owner.ClusterID != "" && o.ClusterID != "":
		return nil, fmt.Errorf("%s belongs to cluster %q, but this node to cluster %q",
			s.dir, owner.ClusterID, o.ClusterID)
	}
	if content != stored {
		if err := s.replace(content); err != nil {
			return nil, err
		}
	}
	return snapshot, s.load(content, snapshot)
}

// loadSnapshot returns the snapshot, if any, and the log that continues it: the given one, unless that is superseded.
func loadSnapshot(files disk.FS, dir string, log *logContent) (*snapshot, *logContent, error) {
	path := snapshotPath(dir)
	file, err := disk.ReadFile(files, path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && log.header.After == 0:
		return nil, log, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("%s: %w", path,
			damaged("it is missing, and the log starts after %d", log.header.After))
	case err != nil:
		return nil, nil, err
	}
	s, err := parseSnapshot(file)
	switch {
	case err != nil:
	case s.Owner.RaftID != log.header.RaftID:
		err = damaged("it was made by another node than the log beside it")
	case log.leadsTo(s.Index, s.Term):
		return s, log, nil
	case s.Supersedes && s.Index > log.header.After:
		return s, s.emptyLog(log.state), nil
	default:
		err = damaged("it is at index %d, and the log runs from %d to %d", s.Index, log.header.After, log.lastIndex())
	}
	return nil, nil, fmt.Errorf("%s: %w", path, err)
}

// load makes memory match a log that is on the disk, and the snapshot, if any, that it continues.
func (s *store) load(content *logContent, snapshot *snapshot) error {
	s.adopt()
	s.state = content.state
	if snapshot != nil {
		if err := s.ApplySnapshot(&pb.Snapshot{Metadata: snapshot.metadata()}); err != nil {
			return err
		}
	}
	s.syncedCommit = s.state.GetCommit()
	return s.Append(content.entries)
}

// withCommit returns the state with a commit index of at least the given one.
func withCommit(state *pb.HardState, commit uint64) *pb.HardState {
	commit = max(state.GetCommit(), commit)
	return &pb.HardState{Term: new(state.GetTerm()), Vote: new(state.GetVote()), Commit: &commit}
}

// replace puts a new log on the disk, for adopt to use.
func (s *store) replace(content *logContent) (err error) {
	s.fresh, err = replaceLog(s.files, logPath(s.dir), content)
	return err
}

func (s *store) adopt() {
	if s.fresh != nil {
		_ = s.log.file.Close() // nothing in it matters any more
		s.log, s.fresh = s.fresh, nil
	}
}

// InitialState implements etcd.Storage.
func (s *store) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return s.state, s.roster.confState(), nil
}

// Snapshot implements etcd.Storage. It says only where the log starts: the state is added when the message is sent.
func (s *store) Snapshot() (*pb.Snapshot, error) {
	first, err := s.FirstIndex()
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(first - 1)}}, err
}
