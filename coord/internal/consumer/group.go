// Package consumer runs the consumer groups of KIP-848, in which the broker computes the assignment.
//
// Three epochs drive a group. The group epoch rises whenever an input of the assignment changes. The assignment epoch
// catches up when a target is computed for every member. Each member's epoch catches up once it has given up what is
// no longer in its target; it receives the rest of its target as others release it.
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
)

const (
	protocolType = "consumer"
	// initialEpoch is that of a group without records. It is not 0, which in a heartbeat means "I am joining".
	initialEpoch = 1
)

// A Group is one consumer group. It also serves members that still speak the classic protocol.
type Group struct {
	// Downgrade receives the group, already deleted here, once only classic members are left and the migration
	// policy allows. Unless rebalance is set, every member holds its assignment and nothing is left to hand out.
	Downgrade func(s *coord.Step, classic kmsg.GroupMetadataValue, rebalance bool)

	id     string
	logger *slog.Logger

	stored   keySet
	epoch    stamp // marked with the hash of the subscribed topics
	assigned stamp // marked with the time of the assignment, in Unix milliseconds
	members  map[string]*member
	patterns map[string]*pattern

	// The rest is derived from the above. Counts come out right in whatever order compaction leaves the records.
	byInstance     map[string]*member
	subscriptions  map[string]*subscription // by encoding
	topics         counts[string]           // subscriptions and patterns that name each
	patternUsers   counts[string]           // subscriptions
	assignorVotes  counts[string]
	claims         counts[partition]
	classicMembers int
}

// New returns a group that is empty and not stored.
func New(id string, logger *slog.Logger) *Group {
	return &Group{
		id:            id,
		logger:        logger,
		epoch:         stamp{epoch: initialEpoch},
		assigned:      stamp{epoch: initialEpoch},
		members:       map[string]*member{},
		patterns:      map[string]*pattern{},
		byInstance:    map[string]*member{},
		subscriptions: map[string]*subscription{},
		topics:        counts[string]{},
		patternUsers:  counts[string]{},
		assignorVotes: counts[string]{},
		claims:        counts[partition]{},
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
	case g.epoch.epoch > g.assigned.epoch:
		return "Assigning"
	case !g.isStable():
		return "Reconciling"
	}
	return "Stable"
}

func (g *Group) isStable() bool {
	for _, m := range g.members {
		if !m.hasReached(g.epoch.epoch) {
			return false
		}
	}
	return true
}

// Begin starts the members' timers after loading. CatchUp must follow.
func (g *Group) Begin(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		if !m.stored.has(profileKey) {
			g.erase(s, m) // it has left, and the cleaner took its tombstones before the load came to them
			continue
		}
		g.keepAlive(s, m)
		g.watchRevocation(s, m)
	}
}

// CatchUp is Follow for a group that has not been told which topics have changed.
func (g *Group) CatchUp(s *coord.Step) {
	if g.rematchAll(s) || g.hashTopics(s.Image) != g.epoch.mark {
		g.rebalance(s, "subscribed topics changed while the group was not loaded")
	}
}

// Delete writes the tombstones of all the group's records.
func (g *Group) Delete(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		g.erase(s, m)
	}
	g.syncPatterns(s)
	for _, kind := range []keyType{assignmentKey, groupKey} {
		if g.stored.has(kind) {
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

// counts holds no zeros.
type counts[K comparable] map[K]int

func (c counts[K]) add(key K, delta int) {
	if c[key] += delta; c[key] == 0 {
		delete(c, key)
	}
}
