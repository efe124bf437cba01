// Package share runs the membership of share groups (KIP-932). Members read partitions together, so none has to give
// one up before another gets it, and each reaches its target at its next heartbeat. See epochs.
//
// A Group does no I/O. What is stored changes only in Replay, which Step.Write calls at once. It learns of changed
// topics at the next heartbeat.
package share

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/assign"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// A Group is one share group.
type Group struct {
	id     string
	logger *slog.Logger

	stored   flex.KeySet
	epoch    epochs.Stamp // marked with the hash of the subscribed topics
	assigned epochs.Stamp // marked with the time of the assignment
	members  map[string]*member
	grants   Grants
	topics   epochs.Counts[string] // members that subscribe to each
	bytes    int                   // the footprints of the members and grants
	holds    atomic.Int32
}

type member struct {
	id     string
	stored flex.KeySet
	profile
	target assign.Assignment
	progress
	session coord.Timer
}

type profile struct {
	rack, clientID, host string
	topics               []string // sorted
}

type progress struct {
	epoch, previousEpoch int32
	assigned             assign.Assignment
}

// New returns a group that is empty and not stored.
func New(id string, logger *slog.Logger) *Group {
	initial := epochs.Stamp{Epoch: epochs.Initial}
	return &Group{
		id: id, logger: logger, epoch: initial, assigned: initial, members: map[string]*member{}, topics: epochs.Counts[string]{},
	}
}

// Exists reports whether any record of the group is stored.
func (g *Group) Exists() bool { return g.stored != 0 || len(g.members) > 0 }

// ProtocolType is the same for every share group.
func (g *Group) ProtocolType() string { return "share" }

// IsEmpty reports whether the group has no members.
func (g *Group) IsEmpty() bool { return len(g.members) == 0 }

// EmptySince is always zero: a share group does not expire.
func (g *Group) EmptySince() time.Time { return time.Time{} }

// Subscribes reports whether a member subscribes to a topic. That is always known.
func (g *Group) Subscribes(topic string) (yes, known bool) { return g.topics[topic] > 0, true }

// State is the group's state under Kafka's name for it.
func (g *Group) State() string {
	if g.IsEmpty() {
		return "Empty"
	}
	return "Stable"
}

// CheckCommit always refuses, since a share group has no committed offsets.
func (g *Group) CheckCommit(*coord.Step, string, *string, int32, int16, bool) (func(uuid.UUID, int32) error, error) {
	return nil, wire.Errorf(kerr.GroupIDNotFound, "Group %s is not a consumer group.", g.id)
}

// CheckFetch lets everyone find that out.
func (g *Group) CheckFetch(*string, int32) error { return nil }

// Begin starts the members' timers after loading.
func (g *Group) Begin(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		if m.stored.Has(profileKey) {
			g.keepAlive(s, m)
		} else { // it has left, and the cleaner took its tombstones before the load came to them
			g.erase(s, m)
		}
	}
}

// Delete writes the tombstones of all the group's records.
func (g *Group) Delete(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		g.erase(s, m)
	}
	for _, kind := range []flex.KeyType{grantsKey, assignmentKey, groupKey} {
		if g.stored.Has(kind) {
			s.Write(kind.Key(g.id), nil)
		}
	}
}

func (g *Group) erase(s *coord.Step, m *member) {
	s.Cancel(&m.session)
	for _, kind := range []flex.KeyType{progressKey, targetKey, profileKey} {
		if m.stored.Has(kind) {
			s.Write(kind.Key(g.id, m.id), nil)
		}
	}
}

func (g *Group) keepAlive(s *coord.Step, m *member) {
	s.Schedule(&m.session, g.settings(s).SessionTimeout, func(s *coord.Step) {
		g.erase(s, m)
		g.rebalance(s, fmt.Sprintf("the session of member %.255s timed out", m.id))
	})
}

func (g *Group) settings(s *coord.Step) *config.ShareGroup {
	return &s.Settings.Group(s.Image.GroupConfig(g.id)).Share
}

func (g *Group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return strings.Compare(a.id, b.id) })
}
