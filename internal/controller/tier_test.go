package controller

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestAListOfUploadsIsTakenOnlyFromTheLeaderAndInItsTurn(t *testing.T) {
	w := newWorld(t, meta.Supported())
	w.bringUp(registration(1))
	id, tier, only := uuid.UUID{100}, uuid.UUID{101}, []int32{1}
	w.apply(append(meta.CreateTopic(&meta.Topic{
		ID: id, Name: "t", Partitions: []meta.Partition{{Leader: 1, LeaderEpoch: 5, MinISR: 1, Replicas: only, ISR: only}},
	}), meta.BeginTier(id, tier))...)
	first, second := meta.TierPointer{End: 10, Version: 1, List: "a"}, meta.TierPointer{End: 20, Version: 2, List: "b"}
	trimmed := second
	trimmed.Start = 7
	for _, step := range []struct {
		what          string
		tier          uuid.UUID
		leaderEpoch   int32
		offered, want meta.TierPointer
		refusal       error
	}{
		{"the first list", tier, 5, first, first, nil},
		{"its repeat", tier, 5, first, first, nil},
		{"a deposed leader's list", tier, 4, second, first, kerr.FencedLeaderEpoch},
		{"a deposed leader's start", tier, 4, meta.TierPointer{Start: 7}, first, kerr.FencedLeaderEpoch},
		{"a list from an earlier tiering", uuid.UUID{102}, 5, second, first, kerr.FencedLeaderEpoch},
		{"a rival of the first list", tier, 5, meta.TierPointer{End: 15, Version: 1, List: "c"}, first, kerr.InvalidUpdateVersion},
		{"a list out of turn", tier, 5, meta.TierPointer{End: 30, Version: 3, List: "d"}, first, kerr.InvalidUpdateVersion},
		{"the second list", tier, 5, second, second, nil},
		{"a later start", tier, 5, meta.TierPointer{Start: 7}, trimmed, nil},
		{"a late repeat of the second list", tier, 5, second, trimmed, nil},
	} {
		var err error
		w.decide(func(d *decision) {
			err = d.commitTier(peer.TierCommit{
				PartitionID: peer.PartitionID{Topic: id}, Tier: step.tier, LeaderEpoch: step.leaderEpoch, Pointer: step.offered,
			})
		})
		if got := w.image.Topic("t").Tier.Pointers[0]; !errors.Is(err, step.refusal) || got != step.want {
			t.Fatalf("%s gives %v and leaves %+v, want %v and %+v", step.what, err, got, step.refusal, step.want)
		}
	}
}
