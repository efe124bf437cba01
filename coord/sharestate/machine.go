package sharestate

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxStates is how many a partition of the topic may hold.
	maxStates = 100_000
	// About what a state and each of its runs take in memory.
	stateBytes, runBytes = 192, 32
	// sweepBytes is about how many bytes of keys one step may delete.
	sweepBytes = 256 << 10
	sweepPause = time.Millisecond
)

// machine is the states of one partition of the topic.
type machine struct {
	states  map[key]*record
	bytes   int64
	sweeper coord.Timer
}

func newMachine() *machine { return &machine{states: map[key]*record{}} }

// Replay implements coord.Machine.
func (m *machine) Replay(e coord.Entry) error {
	k, err := readKey(e.Key)
	if err != nil {
		return err
	}
	if e.Value == nil {
		m.bytes -= m.states[k].footprint(k)
		delete(m.states, k)
		return nil
	}
	r, err := readRecord(e.Value)
	if err == nil {
		m.bytes += r.footprint(k) - m.states[k].footprint(k)
		m.states[k] = r
	}
	return err
}

func (m *machine) footprint() int64 { return m.bytes }

func (rec *record) footprint(k key) int64 {
	if rec == nil {
		return 0
	}
	return int64(stateBytes + len(k.group) + runBytes*len(rec.Runs))
}

// EndTransaction implements coord.Machine. The topic has no transactions.
func (*machine) EndTransaction(int64, bool) {}

// Begin implements coord.Machine.
func (m *machine) Begin(s *coord.Step) { m.sweep(s) }

// Follow implements coord.Machine.
func (m *machine) Follow(s *coord.Step, _ map[string]bool) { m.sweep(s) }

// sweep deletes the states of deleted topics. A state is made only for a topic in the image, and a later coordinator
// has a later image, so one that is missing is not just new.
func (m *machine) sweep(s *coord.Step) {
	deleted := 0
	for k := range m.states {
		if deleted >= sweepBytes {
			s.Schedule(&m.sweeper, sweepPause, m.sweep)
			return
		}
		if s.Image.TopicByID(k.Topic) == nil {
			tombstone := k.encode()
			deleted += len(tombstone)
			s.Write(tombstone, nil)
		}
	}
}

func (m *machine) read(k key) *peer.ShareState {
	if r := m.states[k]; r != nil {
		return new(r.ShareState)
	}
	return nil
}

func (m *machine) load(s *coord.Step, k key, load peer.ShareLoad) (*peer.ShareState, error) {
	state := m.read(k)
	switch {
	case state == nil && load.Start == nil, state != nil && state.Epoch == load.Epoch:
		return state, nil
	case state == nil:
		state = &peer.ShareState{Start: *load.Start}
	case load.LeaderEpoch < state.LeaderEpoch:
		return nil, kerr.FencedLeaderEpoch
	}
	state.Epoch, state.Sequence, state.LeaderEpoch = load.Epoch, 0, load.LeaderEpoch
	return state, m.renew(s, k, state)
}

// renew stores a state under a new epoch.
func (m *machine) renew(s *coord.Step, k key, state *peer.ShareState) error {
	switch topic := s.Image.TopicByID(k.Topic); {
	case topic == nil || k.Partition < 0 || int(k.Partition) >= len(topic.Partitions):
		return kerr.UnknownTopicOrPartition
	case m.states[k] == nil && len(m.states) >= maxStates:
		return wire.Errorf(kerr.PolicyViolation,
			"A partition of the share groups' state is at its limit of %d; delete the groups not in use.", maxStates)
	case m.states[k] == nil:
		if err := s.Room.CheckGrowth(kerr.PolicyViolation); err != nil {
			return err
		}
	}
	m.store(s, k, state)
	return nil
}

func (m *machine) save(s *coord.Step, k key, state *peer.ShareState) error {
	switch stored := m.states[k]; {
	case stored != nil && state.LeaderEpoch < stored.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case stored == nil || state.Epoch != stored.Epoch:
		return kerr.FencedStateEpoch
	case state.Sequence-stored.Sequence > 0:
		m.store(s, k, state)
	}
	return nil
}

func (m *machine) reset(s *coord.Step, k key, start *int64) error {
	stored := m.states[k]
	if start == nil {
		if stored != nil {
			s.Write(k.encode(), nil)
		}
		return nil
	}
	state := &peer.ShareState{Epoch: rand.Int32(), Start: *start}
	if stored != nil {
		state.LeaderEpoch = stored.LeaderEpoch
	}
	return m.renew(s, k, state)
}

func (m *machine) store(s *coord.Step, k key, state *peer.ShareState) {
	r := record{ShareState: *state, createdAt: s.Now.UnixMilli()}
	if stored := m.states[k]; stored != nil {
		r.createdAt = stored.createdAt
	}
	s.Write(k.encode(), r.encode(s.Now.UnixMilli()))
}
