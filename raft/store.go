package raft

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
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
	state *pb.HardState
	// members is the configuration as of the last entry applied.
	members *pb.ConfState
}

// Exists reports whether a founded quorum is stored in dir.
func Exists(files disk.FS, dir string) (bool, error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.Contains(names, logName) || slices.Contains(names, snapshotName), err
}

// openStore also returns the snapshot that the log continues, which is nil before the first.
func openStore(o Options) (*store, *pb.Snapshot, error) {
	exists, err := Exists(o.Files, o.Dir)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range []string{logPath(o.Dir), snapshotPath(o.Dir)} {
		if err := disk.RemoveIfExists(o.Files, path+disk.TempSuffix); err != nil {
			return nil, nil, err
		}
	}
	s := &store{MemoryStorage: etcd.NewMemoryStorage(), files: o.Files, dir: o.Dir, members: &pb.ConfState{}}
	if !exists {
		return s, nil, s.found(o.NodeID)
	}
	snapshot, err := s.recover(o)
	return s, snapshot, err
}

func (s *store) recover(o Options) (_ *pb.Snapshot, err error) {
	// The last process may have died between a rename and its sync.
	if err := s.files.SyncDir(s.dir); err != nil {
		return nil, err
	}
	var content *logContent
	if s.log, content, err = recoverLog(s.files, logPath(s.dir), o.Logger); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", s.dir, damaged("there is a snapshot but no log"))
	} else if err != nil {
		return nil, err
	}
	defer closeOnError(s.log.file, &err)
	if content.header.NodeID != o.NodeID {
		return nil, fmt.Errorf("%s belongs to node %d, but node.id is %d", s.dir, content.header.NodeID, o.NodeID)
	}
	snapshot, err := s.loadSnapshot(content)
	if err != nil {
		return nil, err
	}
	if metadata := snapshot.GetMetadata(); metadata != nil {
		// The stored commit index may lag, and a snapshot holds only what is committed.
		content.state.Commit = new(max(content.state.GetCommit(), metadata.GetIndex()))
		s.members = metadata.GetConfState()
		if err := s.ApplySnapshot(&pb.Snapshot{Metadata: metadata}); err != nil {
			return nil, err
		}
	}
	s.state = content.state
	return snapshot, s.Append(content.entries)
}

func (s *store) loadSnapshot(log *logContent) (*pb.Snapshot, error) {
	path := snapshotPath(s.dir)
	file, err := disk.ReadFile(s.files, path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && log.header.After == 0:
		return nil, nil //nolint:nilnil // a log that starts at the founding needs no snapshot
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", path, damaged("it is missing, and the log starts after %d", log.header.After))
	case err != nil:
		return nil, err
	}
	header, snapshot, err := parseSnapshot(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	switch index := snapshot.GetMetadata().GetIndex(); {
	case header.RaftID != log.header.RaftID:
		return nil, fmt.Errorf("%s: %w", path, damaged("it was made by another node than the log beside it"))
	case index < log.header.After || index > log.lastIndex():
		return nil, fmt.Errorf("%s: %w", path,
			damaged("it is at index %d, and the log runs from %d to %d", index, log.header.After, log.lastIndex()))
	}
	return snapshot, nil
}

// InitialState implements etcd.Storage.
func (s *store) InitialState() (*pb.HardState, *pb.ConfState, error) { return s.state, s.members, nil }

// save stores what raft asks to. A change of the commit index alone waits for the next record: the next election would
// work it out again.
func (s *store) save(ready etcd.Ready, spare int64) error {
	state := s.state
	if !etcd.IsEmptyHardState(ready.HardState) {
		state = ready.HardState
	}
	if ready.MustSync {
		if err := s.log.append(state, ready.Entries, spare); err != nil {
			return err
		}
	}
	s.state = state
	return s.Append(ready.Entries)
}

// compact drops the entries up to index, which a durable snapshot must cover.
func (s *store) compact(index uint64) error {
	content := &logContent{header: s.log.header, state: s.state}
	content.header.After = index
	last, err := s.LastIndex()
	if err == nil && last > index {
		content.entries, err = s.Entries(index+1, last+1, math.MaxUint64)
	}
	if err != nil {
		return err
	}
	fresh, err := replaceLog(s.files, logPath(s.dir), content)
	if err != nil {
		return err
	}
	_ = s.log.file.Close() // nothing in it matters any more
	s.log = fresh
	return s.Compact(index)
}
