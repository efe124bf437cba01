// Package groups is the coordinator of __consumer_offsets: it keeps groups' offsets, and hands their membership to the
// package of each kind. Each API has a file. It is a part of the broker, not a library.
package groups

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/sharestate"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxIDBytes is the longest string that a record's key, or a reply of an old version, can hold.
	maxIDBytes = math.MaxInt16
	// groupsAtOnce is how many of one request's groups may be waiting for their partitions.
	groupsAtOnce = 32
)

// Options is what a coordinator needs.
type Options struct {
	Replicas *replica.Manager
	Brokers  *peer.Switchboard
	Shares   *sharestate.Coordinator
	Room     *headroom.Room
	Logger   *slog.Logger
	// Enlist checks that partitions are in a producer's open transaction, or adds them to it.
	Enlist func(ctx context.Context, id string, producer batch.Producer, partitions []peer.TopicPartition, add bool) []error
}

// Coordinator serves the groups of the partitions that this broker leads. Its methods may be called concurrently.
type Coordinator struct {
	options Options
	runtime *coord.Runtime[*machine]
	counts  counts

	image    atomic.Pointer[meta.Image]
	settings atomic.Pointer[config.Settings]
}

// New returns a coordinator, which must have had an Apply before its first request.
func New(options Options) *Coordinator {
	c := &Coordinator{options: options}
	c.runtime = coord.New(coord.Options[*machine]{
		Topic: meta.OffsetsTopic, Replicas: options.Replicas, Logger: options.Logger,
		New:       func(int32) *machine { return newMachine(options.Logger, &c.counts) },
		Footprint: (*machine).footprint, Room: options.Room,
	})
	return c
}

// Apply follows the metadata, once the replicas have.
func (c *Coordinator) Apply(delta *meta.Delta, settings *config.Settings) {
	c.image.Store(delta.Image)
	c.settings.Store(settings)
	c.runtime.Apply(delta, settings)
}

// Close drops every partition, and ends the requests that wait.
func (c *Coordinator) Close() { c.runtime.Close() }

// WriteMarker ends a transaction in a partition of the offsets topic, and returns once that is committed.
func (c *Coordinator) WriteMarker(ctx context.Context, partition, leaderEpoch int32, marker batch.Marker) error {
	return c.runtime.WriteMarker(ctx, partition, leaderEpoch, marker)
}

// checkID is for the APIs that take no empty id. Those of offsets and of administration take one, as Kafka's do.
func checkID(id string) error {
	if id == "" {
		return wire.Errorf(kerr.InvalidGroupID, "The group id is empty.")
	}
	return checkIDLength(id)
}

func checkIDLength(id string) error {
	if len(id) > maxIDBytes {
		return wire.Errorf(kerr.InvalidGroupID, "The group id has %d bytes, and may have %d.", len(id), maxIDBytes)
	}
	return nil
}

func codeOf(err error) int16 {
	code, _ := wire.Status(err)
	return code
}

// answerEach returns the answers to a request's groups, in their order.
func answerEach[Question, Answer any](questions []Question, answer func(Question) Answer) []Answer {
	answers := make([]Answer, len(questions))
	var running errgroup.Group
	running.SetLimit(groupsAtOnce)
	for i, question := range questions {
		running.Go(func() error { answers[i] = answer(question); return nil })
	}
	_ = running.Wait() // a failure is a part of its answer
	return answers
}

// distinct drops repeated ids, so that a small request cannot ask for a large group many times over.
func distinct(ids []string) (first []string) {
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		if !seen[id] {
			first, seen[id] = append(first, id), true
		}
	}
	return first
}
