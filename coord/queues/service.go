// Package queues delivers the records of the partitions that this broker leads to share groups (KIP-932). A queue is
// one group's view of one partition: who holds which records. It is a part of the broker, not a library.
package queues

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/coord/sharestate"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
)

// Options is what a Service needs.
type Options struct {
	Replicas   *replica.Manager
	Brokers    *peer.Switchboard
	Controller peer.Controller
	States     *sharestate.Coordinator
	// Records finds records by their time, and decompresses those of dead letters.
	Records *batch.Validator
	Logger  *slog.Logger
}

// Service is a broker's queues and share sessions. Its methods may be called concurrently.
type Service struct {
	options Options
	view    atomic.Pointer[view]
	views   atomic.Uint64
	counts  counts

	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex // taken after any other
	queues   map[queueKey]*queue
	sessions map[sessionKey]*session
	// slots counts the partitions of all sessions.
	slots int
}

type view struct {
	number   uint64 // from 1
	image    *meta.Image
	settings *config.Settings
}

// New returns a service, which must have had an Apply before its first request.
func New(options Options) *Service {
	s := &Service{options: options, queues: map[queueKey]*queue{}, sessions: map[sessionKey]*session{}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	peer.AppendDeadLetters.Handle(options.Brokers, s.storeDeadLetters)
	return s
}

// Apply follows the metadata. A queue notices by itself that its partition has another leader.
func (s *Service) Apply(delta *meta.Delta, settings *config.Settings) {
	s.view.Store(&view{s.views.Add(1), delta.Image, settings})
}

// Close drops every queue. What has not been saved is delivered again by the next leader.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	queues := slices.Collect(maps.Values(s.queues))
	s.mu.Unlock()
	for _, q := range queues {
		q.mu.Lock()
		q.end(errReload)
		q.mu.Unlock()
	}
	s.running.Wait()
}

// spawn runs work on a goroutine that Close waits for, unless that has been called.
func (s *Service) spawn(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() == nil {
		s.running.Go(work)
	}
}

// groupSettings spares each request the parsing of its group's overrides.
type groupSettings struct {
	// of is a view's number. With the view itself, each idle session and queue would keep old metadata in memory.
	of       uint64
	settings *config.ShareGroup
}

func (g *groupSettings) current(s *Service, group string) *config.ShareGroup {
	if v := s.view.Load(); v.number != g.of {
		g.of, g.settings = v.number, &v.settings.Group(v.image.GroupConfig(group)).Share
	}
	return g.settings
}
