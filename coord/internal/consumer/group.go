// Package consumer runs the consumer groups of KIP-848, in which the broker computes the assignment. See epochs.
//
// A Group does no I/O. Apart from timers, its state changes only in Replay, which Step.Write calls at once.
package consumer

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
)

const protocolType = "consumer"

// A Group is one consumer group. It also serves members that still speak the classic protocol.
type Group struct {
	// Downgrade receives the group, already deleted here, once only classic members are left and the migration
	// policy allows. Unless rebalance is set, every member holds its assignment and nothing is left to hand out.
	Downgrade func(s *coord.Step, classic kmsg.GroupMetadataValue, rebalance bool)

	id     string
	logger *slog.Logger

	stored   flex.KeySet
	epoch    epochs.Stamp // marked with the hash of the subscribed topics
	assigned epochs.Stamp // marked with the time of the assignment, in Unix milliseconds
	members  map[string]*member
	patterns map[string]*pattern

	// The rest is derived from the above.
	byInstance     map[string]*member
	subscriptions  map[string]*subscription // by encoding
	topics         epochs.Counts[string]    // subscriptions and patterns that name each
	patternUsers   epochs.Counts[string]    // subscriptions
	assignorVotes  epochs.Counts[string]
	claims         epochs.Counts[partition]
	classicMembers int
	bytes          int // the footprints of the members, subscriptions and patterns
}

// New returns a group that is empty and not stored.
func New(id string, logger *slog.Logger) *Group {
	return &Group{
		id:            id,
		logger:        logger,
		epoch:         epochs.Stamp{Epoch: epochs.Initial},
		assigned:      epochs.Stamp{Epoch: epochs.Initial},
		members:       map[string]*member{},
		patterns:      map[string]*pattern{},
		byInstance:    map[string]*member{},
		subscriptions: map[string]*subscription{},
		topics:        epochs.Counts[string]{},
		patternUsers:  epochs.Counts[string]{},
		assignorVotes: epochs.Counts[string]{},
		claims:        epochs.Counts[partition]{},
	}
}

// Exists reports whether any record of the group is stored.
func (g *Group) Exists() bool { return g.stored != 0 || len(g.members) > 0 || len(g.patterns) > 0 }

// ProtocolType is the same for every consumer group.
func (g *Group) ProtocolType() string { return protocolType }

// Size is the number of members, including static ones that are away.
func (g *Group) Size() int { return len(g.members) }

// IsEmpty reports whether the group has no members.
func (g *Group) IsEmpty() bool { return len(g.members) == 0 }

// EmptySince is always zero: a consumer group's offsets expire by the time of their commit.
func (g *Group) EmptySince() time.Time { return time.Time{} }

// Subscribes reports whether a member subscribes to a topic, by name or by pattern. That is always known.
func (g *Group) Subscribes(topic string) (yes, known bool) { return g.topics[topic] > 0, true }

// State is the group's state under Kafka's name for it.
func (g *Group) State() string {
	switch {
	case g.IsEmpty():
		return "Empty"
	case g.epoch.Epoch > g.assigned.Epoch:
		return "Assigning"
	case !g.isStable():
		return "Reconciling"
	}
	return "Stable"
}

func (g *Group) isStable() bool {
	for _, m := range g.members {
		if !m.hasReached(g.epoch.Epoch) {
			return false
		}
	}
	return true
}

// Begin starts the members' timers after loading. CatchUp must follow.
func (g *Group) Begin(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		if !m.stored.Has(profileKey) {
			g.erase(s, m) // it has left, and the cleaner took its tombstones before the load came to them
			continue
		}
		g.keepAlive(s, m)
		g.watchRevocation(s, m)
	}
}

// CatchUp is Follow for a group that has not been told which topics have changed.
func (g *Group) CatchUp(s *coord.Step) {
	if g.rematchAll(s) || g.hashTopics(s.Image) != g.epoch.Mark {
		g.rebalance(s, "subscribed topics changed while the group was not loaded")
	}
}

// Delete writes the tombstones of all the group's records.
func (g *Group) Delete(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		g.erase(s, m)
	}
	g.syncPatterns(s)
	for _, kind := range []flex.KeyType{assignmentKey, groupKey} {
		if g.stored.Has(kind) {
			s.Write(g.key(kind), nil)
		}
	}
}

func (g *Group) log(message string, attrs ...any) {
	g.logger.Info(message, append([]any{"group", fmt.Sprintf("%.255s", g.id)}, attrs...)...)
}

func (g *Group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return strings.Compare(a.id, b.id) })
}
