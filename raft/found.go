package raft

import (
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"
	"syscall"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

// found starts a quorum in one atomic step: a log whose first entry, already committed, makes this node the voter.
func (s *store) found(nodeID int32) error {
	// The id is random so that a wiped node can never pass for its former self. Raft keeps zero and the top for itself.
	id := 1 + rand.Uint64N(math.MaxInt64)
	change, err := proto.Marshal(&pb.ConfChangeV2{
		Changes: []*pb.ConfChangeSingle{{Type: pb.ConfChangeAddNode.Enum(), NodeId: &id}},
	})
	if err != nil {
		return err
	}
	const first = uint64(1)
	content := &logContent{
		header:  logHeader{RaftID: id, NodeID: nodeID},
		state:   &pb.HardState{Term: new(first), Commit: new(first)},
		entries: []*pb.Entry{{Term: new(first), Index: new(first), Type: pb.EntryConfChangeV2.Enum(), Data: change}},
	}
	if err := makeDurableDir(s.files, s.dir); err != nil {
		return err
	}
	if s.log, err = replaceLog(s.files, logPath(s.dir), content); err != nil {
		return err
	}
	s.state = content.state
	return s.Append(content.entries)
}

// makeDurableDir syncs every directory above dir, since any of them may be new. One that cannot be opened or does not
// support syncing was not made by this program, and neither were those above it.
func makeDurableDir(files disk.FS, dir string) error {
	err := files.MkdirAll(dir)
	for dir = filepath.Clean(dir); err == nil && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if err = files.SyncDir(dir); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) {
			return nil
		}
	}
	return err
}
