package raft

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

const snapshotRetryDelay = 10 * time.Second

var snapshotFormat = disk.Document{Kind: "raft-snapshot", Version: 1}

type snapshotHeader struct {
	RaftID uint64 `json:"raftId,string"`
}

// A snapshotter is the driver's state for taking snapshots, one at a time.
type snapshotter struct {
	bytesSince int64 // of entries applied since the last snapshot
	// While one is being saved: its index, how much of bytesSince it covers, and where the outcome arrives.
	index        uint64
	bytesCovered int64
	saved        chan error
	retry        <-chan time.Time // set for a while after a failure
}

func (d *driver) maybeSnapshot() {
	s := &d.snapshots
	if s.saved != nil || s.retry != nil || s.bytesSince < max(1, d.SnapshotBytes) {
		return
	}
	saved := make(chan error, 1)
	s.index, s.bytesCovered, s.saved = d.applied, s.bytesSince, saved
	term, err := d.store.Term(d.applied)
	if err != nil {
		saved <- err
		return
	}
	metadata := &pb.SnapshotMetadata{Index: new(d.applied), Term: &term, ConfState: proto.CloneOf(d.store.members)}
	header, encode := snapshotHeader{RaftID: d.store.log.header.RaftID}, d.Machine.Snapshot()
	go func() {
		data, err := encode()
		if err == nil {
			err = saveSnapshot(d.Files, snapshotPath(d.Dir), header, &pb.Snapshot{Metadata: metadata, Data: data})
		}
		saved <- err
	}()
}

// finishSnapshot drops the log behind a snapshot that is durable. A failure costs only a longer log.
func (d *driver) finishSnapshot(err error) error {
	s := &d.snapshots
	s.saved = nil
	if err == nil {
		if err = d.store.compact(s.index); errors.Is(err, errLogInDoubt) {
			return err
		}
	}
	if err != nil {
		d.Logger.Warn("A metadata snapshot failed and will be tried again", "dir", d.Dir, "error", err)
		s.retry = time.After(snapshotRetryDelay)
		return nil
	}
	s.bytesSince -= s.bytesCovered
	return nil
}

// wait lets a save end. Its outcome no longer matters, since the log is still whole.
func (s *snapshotter) wait() {
	if s.saved != nil {
		<-s.saved
	}
}

func saveSnapshot(files disk.FS, path string, header snapshotHeader, snapshot *pb.Snapshot) error {
	data := snapshot.GetData()
	if len(data) > maxPayloadBytes {
		return fmt.Errorf("a snapshot of %d bytes is over the limit of %d", len(data), maxPayloadBytes)
	}
	head, err := snapshotFormat.Encode(header)
	if err != nil {
		return err
	}
	metadata, err := proto.Marshal(snapshot.GetMetadata())
	if err != nil {
		return err
	}
	return disk.Replace(files, path, slices.Concat(head, frameHeader(metadata), metadata, frameHeader(data)), data)
}

func parseSnapshot(file []byte) (snapshotHeader, *pb.Snapshot, error) {
	var header snapshotHeader
	rest, err := cutDocument(snapshotFormat, file, &header)
	if err != nil {
		return header, nil, err
	}
	metadata, rest, metadataOK := cutFrame(rest)
	data, rest, dataOK := cutFrame(rest)
	snapshot := &pb.Snapshot{Metadata: &pb.SnapshotMetadata{}, Data: data}
	if !metadataOK || !dataOK || len(rest) > 0 || proto.Unmarshal(metadata, snapshot.GetMetadata()) != nil {
		return header, nil, damaged("the content does not match its checksum")
	}
	return header, snapshot, nil
}
