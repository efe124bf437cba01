package raft

import (
	"io"
	"log"
	"slices"
	"testing"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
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

func TestTheStepsInAnEntryAreNotTrusted(t *testing.T) {
	files := history(t, 0)
	stored, change := storedLog(t, files), &pb.ConfChangeV2{}
	must(t, proto.Unmarshal(stored.entries[0].GetData(), change))
	change.Changes[0].Type = new(pb.ConfChangeType(99))
	data, err := proto.Marshal(change)
	must(t, err)
	stored.entries[0].Data = data
	header, err := logFormat.Encode(stored.header)
	must(t, err)
	record, err := encodeRecord(stored.state, stored.entries)
	must(t, err)
	must(t, disk.Replace(files, logPath(testDir), slices.Concat(header, mark{}.encode(), record)))
	wantEntries(t, recovered(t, files), historyEntries())
}
