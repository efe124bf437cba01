package raft

import (
	"errors"
	"fmt"
	"math"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

const maxMembers = 64

var rosterFormat = disk.Document{Kind: "raft-members", Version: 1}

// Member names one directory of one controller.
type Member struct {
	NodeID      int32     `json:"nodeId"`
	DirectoryID uuid.UUID `json:"directoryId"`
	// RaftID is made when the directory is formatted. It is random, so a wiped node cannot pass for its former self.
	RaftID  uint64 `json:"raftId,string,omitempty"`
	Address string `json:"address,omitempty"`
}

// Raft keeps zero and the highest numbers for itself.
func validRaftID(id uint64) bool { return id > 0 && id <= math.MaxInt64 }

type seat struct {
	Member
	Voter bool `json:"voter,omitempty"`
	// Promote marks a learner that becomes a voter once it has caught up.
	Promote bool `json:"promote,omitempty"`
}

// A roster is the quorum's membership. Each change carries the whole new one, and so does each snapshot. It is never
// changed in place.
type roster struct {
	Seats []seat `json:"members"`
	// Founding holds back the first leader until every voter has the log. A voter that still looked blank could
	// otherwise found a second cluster once the others were wiped.
	Founding bool `json:"founding,omitempty"`
}

func (r roster) find(match func(seat) bool) (seat, bool) {
	if i := slices.IndexFunc(r.Seats, match); i >= 0 {
		return r.Seats[i], true
	}
	return seat{}, false
}

func (r roster) seat(raftID uint64) (seat, bool) {
	return r.find(func(s seat) bool { return s.RaftID == raftID })
}

// with replaces the seat of the same raft id, or adds one.
func (r roster) with(changed seat) roster {
	r.Seats = slices.Clone(r.Seats)
	if i := slices.IndexFunc(r.Seats, func(s seat) bool { return s.RaftID == changed.RaftID }); i >= 0 {
		r.Seats[i] = changed
	} else {
		r.Seats = append(r.Seats, changed)
	}
	return r
}

func (r roster) without(raftID uint64) roster {
	r.Seats = slices.DeleteFunc(slices.Clone(r.Seats), func(s seat) bool { return s.RaftID == raftID })
	return r
}

func (r roster) voters() []uint64 { return r.confState().GetVoters() }

func (r roster) confState() *pb.ConfState {
	state := &pb.ConfState{}
	for _, s := range r.Seats {
		if s.Voter {
			state.Voters = append(state.Voters, s.RaftID)
		} else {
			state.Learners = append(state.Learners, s.RaftID)
		}
	}
	return state
}

func (r roster) check() error {
	if len(r.voters()) == 0 {
		return errors.New("the quorum has no voter")
	}
	seen := map[uint64]bool{}
	for _, s := range r.Seats {
		if !validRaftID(s.RaftID) || seen[s.RaftID] {
			return fmt.Errorf("node %d has a bad or repeated raft id", s.NodeID)
		}
		seen[s.RaftID] = true
	}
	return nil
}

// changeTo returns the data of the entry that leads to the next roster. Its steps are there for earlier releases.
func (r roster) changeTo(next roster) ([]byte, error) {
	context, err := rosterFormat.Encode(next)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&pb.ConfChangeV2{Context: context, Changes: r.stepsTo(next)})
}

// stepsTo names the voters first, since raft panics on a step that leaves none.
func (r roster) stepsTo(next roster) (steps []*pb.ConfChangeSingle) {
	add := func(kind pb.ConfChangeType, id uint64) {
		steps = append(steps, &pb.ConfChangeSingle{Type: &kind, NodeId: &id})
	}
	state := next.confState()
	for _, id := range state.GetVoters() {
		if old, _ := r.seat(id); !old.Voter {
			add(pb.ConfChangeAddNode, id)
		}
	}
	for _, id := range state.GetLearners() {
		if old, known := r.seat(id); !known || old.Voter {
			add(pb.ConfChangeAddLearnerNode, id)
		}
	}
	for _, s := range r.Seats {
		if _, stays := next.seat(s.RaftID); !stays {
			add(pb.ConfChangeRemoveNode, s.RaftID)
		}
	}
	if len(steps) == 0 { // raft would take an empty list for the end of a joint configuration
		add(pb.ConfChangeUpdateNode, next.Seats[0].RaftID)
	}
	return steps
}

// parseChange passes over the entry's own steps, on which raft would panic if they did not fit the roster.
func parseChange(data []byte) (next roster, _ error) {
	change := &pb.ConfChangeV2{}
	if err := proto.Unmarshal(data, change); err != nil {
		return next, err
	}
	if err := rosterFormat.Decode(change.GetContext(), &next); err != nil {
		return next, err
	}
	return next, next.check()
}
