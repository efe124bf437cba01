package sharestate

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
	"github.com/klamm-io/klamm/internal/peer"
)

type harness struct {
	*coordtest.Driver[*machine]
	t   *testing.T
	key key
}

func newHarness(t *testing.T) harness {
	d := coordtest.New(t, newMachine)
	return harness{d, t, key{peer.PartitionID{Topic: d.AddTopic("jobs", 1).ID}, "workers"}}
}

func (h harness) expect(want error, op func(*coord.Step) error) {
	h.t.Helper()
	var err error
	if h.Do(func(s *coord.Step) { err = op(s) }); !errors.Is(err, want) {
		h.t.Fatalf("got %v, want %v", err, want)
	}
}

func (h harness) load(epoch, leaderEpoch int32, want error) (state *peer.ShareState) {
	h.t.Helper()
	h.expect(want, func(s *coord.Step) (err error) {
		state, err = h.Machine.load(s, h.key, peer.ShareLoad{Epoch: epoch, LeaderEpoch: leaderEpoch, Start: new(int64(3))})
		return err
	})
	return state
}

func (h harness) save(state peer.ShareState, want error) {
	h.t.Helper()
	h.expect(want, func(s *coord.Step) error { return h.Machine.save(s, h.key, &state) })
}

func (h harness) holds(want *peer.ShareState) {
	h.t.Helper()
	h.Compact()
	if h.Reload(); !reflect.DeepEqual(h.Machine.read(h.key), want) {
		h.t.Fatalf("got %+v, want %+v", h.Machine.read(h.key), want)
	}
}

func TestAFullBrokerRefusesOnlyNewStates(t *testing.T) {
	h := newHarness(t)
	h.FillRoom(50)
	h.load(10, 1, kerr.PolicyViolation)
	h.FillRoom(40)
	h.load(10, 1, nil)
	h.FillRoom(50)
	state := *h.load(11, 1, nil)
	state.Sequence, state.Runs = 1, []peer.ShareRun{{First: 9, Last: 11, Deliveries: 2}}
	h.save(state, nil)
	kept := h.Machine.footprint()
	h.expect(nil, func(s *coord.Step) error { return h.Machine.reset(s, h.key, nil) })
	if left := h.Machine.footprint(); kept == 0 || left != 0 {
		t.Errorf("the state took %d bytes, and %d after its deletion", kept, left)
	}
}

func TestOnlyTheLatestLoaderSavesAndLateCopiesChangeNothing(t *testing.T) {
	h := newHarness(t)
	early := *h.load(10, 1, nil)
	late := early
	early.Sequence, late.Sequence, late.Start = 1, 2, 9
	late.Runs = []peer.ShareRun{{First: 9, Last: 11, Deliveries: 2}, {First: 14, Last: 14, State: peer.RecordAccepted}}
	h.save(late, nil)
	h.save(early, nil)
	h.load(10, 1, nil)
	h.holds(&late)

	again := *h.load(11, 1, nil)
	h.save(late, kerr.FencedStateEpoch)
	next := h.load(12, 2, nil)
	h.save(again, kerr.FencedLeaderEpoch)
	h.load(13, 1, kerr.FencedLeaderEpoch)
	h.holds(&peer.ShareState{Epoch: 12, LeaderEpoch: 2, Start: 9, Runs: late.Runs})

	for _, next.Sequence = range []int32{math.MaxInt32 - 1, math.MinInt32} {
		h.save(*next, nil)
	}
	h.holds(next)
}

func TestAResetFencesTheLoaderAndStateGoesWithItsTopic(t *testing.T) {
	h := newHarness(t)
	for _, start := range []*int64{new(int64(0)), nil} {
		loaded := h.load(1, 1, nil)
		h.expect(nil, func(s *coord.Step) error { return h.Machine.reset(s, h.key, start) })
		h.save(*loaded, kerr.FencedStateEpoch)
	}
	h.holds(nil)
	h.load(1, 1, nil)
	h.RemoveTopic("jobs")
	h.holds(nil)
	h.load(1, 1, kerr.UnknownTopicOrPartition)
}

func FuzzReplay(f *testing.F) {
	stored := record{ShareState: peer.ShareState{Start: 1, Runs: []peer.ShareRun{{First: 2, Last: 3, State: peer.RecordArchived}}}}
	f.Add(key{group: "g"}.encode(), stored.encode(0))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		m := newMachine()
		if m.Replay(coord.Entry{Key: key, Value: value}) != nil {
			return
		}
		for _, first := range m.states {
			if second, err := readRecord(first.encode(0)); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
