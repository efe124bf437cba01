package raft

import (
	"io"
	"log"
	"testing"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// everyRoster returns those in which each of three nodes is a voter, a learner or absent.
func everyRoster() (sound []roster) {
	for number := range 3 * 3 * 3 {
		var r roster
		for id := range uint64(3) {
			if number%3 > 0 {
				r = r.with(seat{Member: Member{RaftID: id + 1}, Voter: number%3 == 2})
			}
			number /= 3
		}
		if r.check() == nil {
			sound = append(sound, r)
		}
	}
	return sound
}

func TestStepsLeadRaftFromAnyRosterToAnyOther(t *testing.T) {
	for _, from := range everyRoster() {
		for _, to := range everyRoster() {
			raw, err := etcd.NewRawNode(&etcd.Config{
				ID: 1, ElectionTick: 2, HeartbeatTick: 1, MaxInflightMsgs: 1, Storage: etcd.NewMemoryStorage(),
				Logger: &etcd.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
			})
			must(t, err)
			var state *pb.ConfState
			for _, step := range append(roster{}.stepsTo(from), from.stepsTo(to)...) {
				state = raw.ApplyConfChange(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{step}})
			}
			if err := state.Equivalent(to.confState()); err != nil {
				t.Errorf("from %+v to %+v: %v", from, to, err)
			}
		}
	}
}
