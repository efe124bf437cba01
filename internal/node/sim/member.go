package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	session       = 2 * time.Second
	sessionMillis = int32(session / time.Millisecond)
	// rebalanceMillis lets a join be answered before its client gives up.
	rebalanceMillis = brokerMillis
)

// group is what the members of one group share, outside the cluster.
type group struct {
	name string
	// offsets numbers the commits that stand for no reading, so that each can be told from all others.
	offsets atomic.Int64
	// finished says of each partition that an owner has done its work after the load had ended.
	finished [partitions]atomic.Bool
}

// A protocol keeps a member in its group, and sets what it owns.
type protocol interface {
	heartbeat(coordinator *machine) error
	leave(coordinator *machine) error
}

// member shares the partitions of the events with others.
type member struct {
	*client
	group    *group
	name     string
	protocol protocol
	// work commits in a partition, or fails.
	work func(partition int32) error

	id         string
	generation int32 // or member epoch
	joined     bool
	// It gives up what is owned and no longer assigned only after one more turn of work, as real consumers do.
	owned, assigned []int32
	// positions has the group's offsets, as far as the member has read them since anything last went wrong.
	positions map[int32]int64
}

var errUnfinished = errors.New("a partition has no owner that can commit")

// isDismissal reports an error which says that a member's place in its group is gone or changing.
func isDismissal(err error) bool {
	return isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.MemberIDRequired,
		kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.GroupIDNotFound)
}

// takePart comes and goes. After the load it stays until each partition has had a commit.
func (m *member) takePart(load context.Context) error {
	for load.Err() == nil {
		rest := between(m.random, 0, 3*pace)
		switch m.random.IntN(24) {
		case 0:
			m.world.history.Remark("%s stalls", m.name)
			rest = between(m.random, session, 2*session)
		case 1:
			m.world.history.Remark("%s vanishes", m.name)
			m.startOver()
		case 2, 3:
			m.world.history.Remark("%s leaves: %v", m.name, m.atCoordinator(ofGroup, m.group.name, m.protocol.leave))
			m.startOver()
		}
		if err := m.turn(rest, false); err != nil {
			return err
		}
	}
	return eventually(func() error {
		err := m.turn(0, true)
		for i := range m.group.finished {
			if err == nil && !m.group.finished[i].Load() {
				err = fmt.Errorf("group %s: %w", m.group.name, errUnfinished)
			}
		}
		return err
	})
}

// turn is a heartbeat, a rest and some work. It returns only an error that nothing excuses.
func (m *member) turn(rest time.Duration, finishing bool) error {
	err := m.atCoordinator(ofGroup, m.group.name, m.protocol.heartbeat)
	if isDismissal(err) {
		m.joined, m.assigned = false, nil
	} else if isFinal(err) {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	if err != nil {
		clear(m.positions)
	}
	if m.world.stall(rest); len(m.owned) > 0 {
		partition := pick(m.random, m.owned...)
		switch err := m.work(partition); {
		case err == nil:
			m.group.finished[partition].CompareAndSwap(false, finishing)
		case isFinal(err) && !isDismissal(err):
			return fmt.Errorf("%s: %w", m.name, err)
		default:
			clear(m.positions)
		}
	}
	m.owned = m.assigned
	return nil
}

func (m *member) startOver() { m.id, m.joined, m.owned, m.assigned = "", false, nil, nil }

func (m *member) claim(partition int32) history.Claim {
	return history.Claim{
		Group: m.group.name, Member: m.name, Epoch: m.generation,
		Partition: history.Partition{Topic: events, Index: partition},
	}
}

// accept takes an assignment of the current generation.
func (m *member) accept(assigned []int32) {
	m.assigned = assigned
	for _, partition := range assigned {
		if m.world.history.Assigned(m.claim(partition)); !slices.Contains(m.owned, partition) {
			m.owned = append(slices.Clip(m.owned), partition)
			delete(m.positions, partition)
		}
	}
}

// position reads the group's offsets unless it has them. After a failover that comes before the next commit, which
// would hide the loss of the last.
func (m *member) position(partition int32) (int64, error) {
	if _, known := m.positions[partition]; !known {
		offsets, err := m.readOffsets(m.group.name)
		if err != nil {
			return 0, err
		}
		m.positions[partition] = offsets[partition]
	}
	return m.positions[partition], nil
}

// commitAny commits an offset that no other commit has. It sends it once, so that a refusal is the last word on it.
func (m *member) commitAny(partition int32) error {
	if _, err := m.position(partition); err != nil {
		return err
	}
	return m.atCoordinator(ofGroup, m.group.name, func(coordinator *machine) error {
		claim, offset := m.claim(partition), m.group.offsets.Add(1)
		commit := m.world.history.Commit(claim, offset)
		err := m.commitOffset(coordinator, claim, m.id, offset)
		if err == nil {
			commit.Acknowledged()
		} else if isDismissal(err) {
			commit.Refused()
		}
		return err
	})
}
