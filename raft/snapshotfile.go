package raft

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

// The snapshot file is a header and then one frame, of the machine's state.
var snapshotFormat = disk.Document{Kind: "raft-snapshot", Version: 1}

type snapshotHeader struct {
	Owner  identity `json:"owner"`
	Index  uint64   `json:"index"`
	Term   uint64   `json:"term"`
	Roster roster   `json:"quorum"`
	// Supersedes marks a snapshot that was not made from the log beside it. Saving it is the one step that puts it in
	// force: a log that does not lead up to it is void.
	Supersedes bool `json:"supersedes,omitempty"`
}

type snapshot struct {
	snapshotHeader
	data []byte
}

func (s *snapshot) metadata() *pb.SnapshotMetadata {
	return &pb.SnapshotMetadata{Index: new(s.Index), Term: new(s.Term), ConfState: s.Roster.confState()}
}

// emptyLog returns the log that continues the snapshot, for a node in the given state.
func (s *snapshot) emptyLog(state *pb.HardState) *logContent {
	if state.GetTerm() < s.Term {
		state = &pb.HardState{Term: new(s.Term)}
	}
	return &logContent{header: logHeader{identity: s.Owner, After: s.Index}, state: withCommit(state, s.Index)}
}

func (s *snapshot) encode() ([][]byte, error) {
	if len(s.data) > maxPayloadBytes {
		return nil, fmt.Errorf("a snapshot of %d bytes is over the limit of %d", len(s.data), maxPayloadBytes)
	}
	head, err := snapshotFormat.Encode(s.snapshotHeader)
	return [][]byte{append(head, frameHeader(s.data)...), s.data}, err
}

func (s *snapshot) save(files disk.FS, dir string) error {
	parts, err := s.encode()
	if err != nil {
		return err
	}
	return disk.Replace(files, snapshotPath(dir), parts...)
}

func parseSnapshot(file []byte) (*snapshot, error) {
	s := &snapshot{}
	rest, err := cutDocument(snapshotFormat, file, &s.snapshotHeader)
	if err != nil {
		return nil, err
	}
	var ok bool
	if s.data, rest, ok = cutFrame(rest); !ok || len(rest) > 0 {
		return nil, damaged("the content does not match its checksum")
	}
	if err := s.Roster.check(); err != nil {
		return nil, damaged("%v", err)
	}
	return s, nil
}
