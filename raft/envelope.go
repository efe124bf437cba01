package raft

import (
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	// MaxMessageBytes is the size of the largest message for Ask, which is a snapshot. Those for Send are at most
	// 1 MiB larger than MaxEntryBytes.
	MaxMessageBytes = 1 << 30

	envelopeVersion = 1
	maxHeaderBytes  = 16 << 10
)

// An identity says whose a directory is.
type identity struct {
	Member
	ClusterID string `json:"clusterId,omitempty"`
	// Quorum is random, and tells the quorums of one cluster apart. It is zero until the directory is given a log.
	Quorum uint64 `json:"quorum,string,omitempty"`
	// Generation is the term at which Recover made the quorum, or zero.
	Generation uint64 `json:"generation,omitempty"`
}

func (i identity) blank() bool { return i.Quorum == 0 }

// An envelope is a version byte, a frame of JSON, and raft's message if there is one. Without a message it is a knock,
// by which a node with no leader looks for one, or a reply.
type envelope struct {
	From identity `json:"from"`
	// Founders are the node ids with which the sender would found a quorum.
	Founders []int32 `json:"founders,omitempty"`
	// Listed says that the sender is a static voter or an initial controller, and so asks to be a voter.
	Listed bool `json:"listed,omitempty"`

	// These are for replies. Duplicate says that the refusal is over a node id in use.
	Leader    string `json:"leader,omitempty"`
	Refusal   string `json:"refusal,omitempty"`
	Duplicate bool   `json:"duplicate,omitempty"`

	message *pb.Message
}

func (e *envelope) encode() ([]byte, error) {
	header, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	data, err := proto.MarshalOptions{}.MarshalAppend(append([]byte{envelopeVersion}, frame(header)...), e.message)
	if len(data) > MaxMessageBytes {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), MaxMessageBytes)
	}
	return data, err
}

func parseEnvelope(data []byte) (*envelope, error) {
	if len(data) == 0 {
		return nil, errors.New("the quorum message is empty")
	}
	if data[0] != envelopeVersion {
		return nil, fmt.Errorf("the quorum message has version %d, and this release reads %d", data[0], envelopeVersion)
	}
	header, body, ok := cutFrame(data[1:])
	e := &envelope{}
	if !ok || len(header) > maxHeaderBytes || json.Unmarshal(header, e) != nil || !validRaftID(e.From.RaftID) {
		return nil, errors.New("the quorum message has a bad header")
	}
	if len(body) == 0 {
		return e, nil
	}
	e.message = &pb.Message{}
	if err := proto.Unmarshal(body, e.message); err != nil {
		return nil, fmt.Errorf("the quorum message has a bad body: %w", err)
	}
	if err := checkMessage(e.message, e.From.RaftID); err != nil {
		return nil, fmt.Errorf("the quorum message from node %d is refused: %w", e.From.NodeID, err)
	}
	return e, nil
}

// checkMessage keeps from raft what it would take for a local command, or what could not be read back once stored.
func checkMessage(m *pb.Message, sender uint64) error {
	if m.GetFrom() != sender || m.GetTerm() == 0 {
		return errors.New("it has no term, or another sender than its envelope")
	}
	switch m.GetType() {
	case pb.MsgApp:
		for i, entry := range m.GetEntries() {
			if entry.GetIndex() != m.GetIndex()+1+uint64(i) || entry.GetTerm() > m.GetTerm() {
				return errors.New("its entries are out of order")
			}
			if err := checkEntryType(entry); err != nil {
				return err
			}
		}
		return nil
	case pb.MsgSnap:
		snapshot, err := parseSnapshot(m.GetSnapshot().GetData())
		if err == nil {
			m.Snapshot.Metadata = snapshot.metadata()
		}
		return err
	case pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgTimeoutNow,
		pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp:
		return nil
	default:
		return fmt.Errorf("type %d is not sent between nodes", m.GetType())
	}
}
