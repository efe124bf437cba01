// Package streams runs the groups of KIP-1071, whose members are the threads of a Kafka Streams application. The broker
// knows the application's topology, sizes its internal topics, and assigns its tasks. See epochs.
//
// A Group does no I/O. What is stored changes only in Replay, which Step.Write calls at once. It learns of changed
// topics and settings at the next heartbeat.
package streams

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/coord/internal/sticky"
	"github.com/klamm-io/klamm/internal/config"
)

// A Group is one streams group.
type Group struct {
	id     string
	logger *slog.Logger

	stored   flex.KeySet
	inputs   inputs
	assigned epochs.Stamp // marked with the time of the assignment
	topology *topology
	members  map[string]*member

	// These are derived from the above.
	byInstance map[string]*member
	owners     epochs.Counts[sticky.Task] // members that have it as an active task, or are giving that up
	copies     epochs.Counts[localTask]   // likewise, in any role
	layout     *layout                    // as of the last heartbeat
	endpoints  endpoints
	bytes      int // the footprints of the members

	// These end with the coordinator, as in Kafka.
	delay      coord.Timer // of the first assignment
	shutdownBy string      // the member that has asked the application to stop
	offsets    int         // that members have reported
	nextAsk    time.Time   // for the description
}

// New returns a group that is empty and not stored.
func New(id string, logger *slog.Logger) *Group {
	return &Group{
		id:         id,
		logger:     logger,
		inputs:     noInputs,
		assigned:   epochs.Stamp{Epoch: epochs.Initial},
		members:    map[string]*member{},
		byInstance: map[string]*member{},
		owners:     epochs.Counts[sticky.Task]{},
		copies:     epochs.Counts[localTask]{},
	}
}

// Exists reports whether any record of the group is stored.
func (g *Group) Exists() bool { return g.stored != 0 || len(g.members) > 0 }

// ProtocolType is the same for every streams group.
func (g *Group) ProtocolType() string { return "streams" }

// IsEmpty reports whether the group has no members.
func (g *Group) IsEmpty() bool { return len(g.members) == 0 }

// EmptySince is always zero: a streams group's offsets expire by the time of their commit.
func (g *Group) EmptySince() time.Time { return time.Time{} }

// Subscribes reports whether the topology reads a topic. That is always known.
func (g *Group) Subscribes(topic string) (yes, known bool) {
	return g.topology != nil && len(g.topology.readers[topic]) > 0, true
}

// State is the group's state under Kafka's name for it.
func (g *Group) State() string {
	switch {
	case g.IsEmpty():
		return "Empty"
	case g.inputs.validated == notValidated:
		return "NotReady"
	case g.inputs.epoch > g.assigned.Epoch:
		return "Assigning"
	}
	for _, m := range g.members {
		if !m.hasReached(g.assigned.Epoch) {
			return "Reconciling"
		}
	}
	return "Stable"
}

// Begin starts the members' timers after loading.
func (g *Group) Begin(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		// It has left, and the cleaner took its tombstones before the load came to them.
		if !m.stored.Has(profileKey) || g.topology == nil {
			g.erase(s, m)
			continue
		}
		g.keepAlive(s, m)
		g.watchRevocation(s, m)
	}
	g.endpoints.begin(s)
}

// Delete writes the tombstones of all the group's records.
func (g *Group) Delete(s *coord.Step) {
	for _, m := range g.sortedMembers() {
		g.erase(s, m)
	}
	for _, kind := range []flex.KeyType{assignmentKey, groupKey, topologyKey} {
		if g.stored.Has(kind) {
			s.Write(kind.Key(g.id), nil)
		}
	}
}

func (g *Group) settings(s *coord.Step) *config.StreamsGroup {
	return &s.Settings.Group(s.Image.GroupConfig(g.id)).Streams
}

func (g *Group) log(message string, attrs ...any) {
	g.logger.Info(message, append([]any{"group", fmt.Sprintf("%.255s", g.id)}, attrs...)...)
}

func (g *Group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return strings.Compare(a.id, b.id) })
}
