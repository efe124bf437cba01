package raft

import (
	"encoding/binary"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

// The log file is a header, a mark, and then records, each of which is one frame.
var logFormat = disk.Document{Kind: "raft-log", Version: 1}

// The raft id shares a file with the vote, so that neither can outlive the other.
type logHeader struct {
	identity
	// Founders are the initial controllers that Format was given, until the node is in a quorum.
	Founders []Member `json:"founders,omitempty"`
	// After is the index before the first entry. A snapshot covers everything up to it.
	After uint64 `json:"after"`
}

// A mark tells damage from a torn tail. It is rewritten in place after each sync, so it is true whenever it reaches the
// device. A mark that is itself unreadable claims nothing.
type mark struct {
	synced   int64 // the file is durable up to here
	reserved int64 // and preallocated up to here
}

const markBytes = frameHeaderBytes + 16

func (m mark) encode() []byte {
	return frame(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(m.synced)), uint64(m.reserved)))
}

func parseMark(data []byte) mark {
	payload, rest, ok := cutFrame(data)
	if !ok || len(rest) > 0 {
		return mark{}
	}
	return mark{synced: int64(binary.BigEndian.Uint64(payload)), reserved: int64(binary.BigEndian.Uint64(payload[8:]))}
}

// encodeRecord frames a state and entries together, so that a crash keeps both or neither.
func encodeRecord(state *pb.HardState, entries []*pb.Entry) ([]byte, error) {
	payload, err := proto.Marshal(&pb.Message{
		Type: pb.MsgStorageAppend.Enum(),
		Term: new(state.GetTerm()), Vote: new(state.GetVote()), Commit: new(state.GetCommit()),
		Entries: entries,
	})
	if len(payload) > maxPayloadBytes {
		return nil, fmt.Errorf("a record of %d bytes is over the limit of %d", len(payload), maxPayloadBytes)
	}
	return frame(payload), err
}

// logContent is what a log file holds.
type logContent struct {
	header  logHeader
	state   *pb.HardState
	entries []*pb.Entry

	mark         mark
	markPosition int64
	end          int64 // of the last whole record
}

func parseLog(file []byte) (*logContent, error) {
	c := &logContent{}
	rest, err := cutDocument(logFormat, file, &c.header)
	if err != nil {
		return nil, err
	}
	if len(rest) < markBytes {
		return nil, damaged("it ends after its header")
	}
	c.mark, c.markPosition = parseMark(rest[:markBytes]), int64(len(file)-len(rest))
	for c.end = c.markPosition + markBytes; ; {
		payload, _, ok := cutFrame(file[c.end:])
		if !ok {
			break
		}
		if err := c.replay(payload); err != nil {
			return nil, fmt.Errorf("record at byte %d: %w", c.end, err)
		}
		c.end += int64(frameHeaderBytes + len(payload))
	}
	if c.state == nil || c.end < c.mark.synced {
		return nil, damaged("the record at byte %d was synced, and is now unreadable", c.end)
	}
	return c, nil
}

func (c *logContent) lastIndex() uint64 { return c.header.After + uint64(len(c.entries)) }

// leadsTo reports whether the log holds the given entry, or starts right after its index.
func (c *logContent) leadsTo(index, term uint64) bool {
	after := c.header.After
	return index == after || index > after && index <= c.lastIndex() && c.entries[index-after-1].GetTerm() == term
}

func (c *logContent) replay(payload []byte) error {
	record := &pb.Message{}
	if err := proto.Unmarshal(payload, record); err != nil {
		return damaged("%v", err)
	}
	if record.GetType() != pb.MsgStorageAppend {
		return fmt.Errorf("record type %d is from a later release", record.GetType())
	}
	for _, entry := range record.GetEntries() {
		if err := c.add(entry, record.GetTerm()); err != nil {
			return err
		}
	}
	if record.GetTerm() < c.state.GetTerm() || record.GetCommit() > c.lastIndex() {
		return damaged("term %d and commit index %d do not fit the log before them", record.GetTerm(), record.GetCommit())
	}
	c.state = &pb.HardState{Term: new(record.GetTerm()), Vote: new(record.GetVote()), Commit: new(record.GetCommit())}
	return nil
}

// add appends an entry. One that repeats an uncommitted index replaces the log from there, as raft requires.
func (c *logContent) add(entry *pb.Entry, term uint64) error {
	if err := checkEntryType(entry); err != nil {
		return err
	}
	index := entry.GetIndex()
	if index <= max(c.header.After, c.state.GetCommit()) || index > c.lastIndex()+1 || entry.GetTerm() > term {
		return damaged("entry %d of term %d cannot follow entry %d", index, entry.GetTerm(), c.lastIndex())
	}
	c.entries = append(c.entries[:index-c.header.After-1], entry)
	return nil
}

func checkEntryType(entry *pb.Entry) error {
	if kind := entry.GetType(); kind != pb.EntryNormal && kind != pb.EntryConfChangeV2 {
		return fmt.Errorf("entry type %d is from a later release", kind)
	}
	return nil
}
