// Package mirror has the brokers copy topics from another cluster at the same offsets. Each leader copies its own
// partitions. One broker, the steward, follows all else that the source has, and carries out the operator's commands.
package mirror

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// callPatience bounds each call to the controller or another broker.
	callPatience    = 10 * time.Second
	warningInterval = 30 * time.Second
)

// View is the broker's copy of the metadata.
type View interface {
	Image() *meta.Image
	Settings() *config.Settings
	Await(ctx context.Context, index uint64) error
}

// Options is what a Service needs.
type Options struct {
	NodeID     int32
	View       View
	Controller peer.Controller
	Replicas   *replica.Manager
	Brokers    *peer.Switchboard
	Logger     *slog.Logger
}

// Service is a broker's part in the mirrors. With none it only looks at each image.
type Service struct {
	Options
	ensureOffsetsTopic func(context.Context) error

	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	renewing sync.Mutex
	sessions map[string]*session
}

// A link is what a broker keeps for as long as a mirror exists. A hold must outlast a change of the mirror's definition.
type link struct {
	*Service
	name           string
	copied, errors atomic.Int64
	warnings       rate.Sometimes
	// stewarding is held for a round or a promotion.
	stewarding *semaphore.Weighted
	latest     atomic.Pointer[findings] // of the last round, on the steward

	mu    sync.Mutex
	flows map[peer.LedPartition]*flow
}

// A session is a link under one definition of its mirror.
type session struct {
	*link
	mirror   *meta.Mirror
	end      context.CancelFunc
	throttle await.Throttle

	opening sync.Mutex
	opened  *source
	closed  bool
}

// New returns a service that does nothing until Begin.
func New(options Options) *Service {
	s := &Service{Options: options, sessions: map[string]*session{}}
	s.running, s.stop = context.WithCancel(context.Background())
	peer.SurveyMirror.Handle(s.Brokers, s.survey)
	orderSteward.Handle(s.Brokers, s.obey)
	return s
}

// Begin has the service follow the metadata. It is given what creates the groups' topic, and comes before any call.
func (s *Service) Begin(ensureOffsetsTopic func(context.Context) error) {
	s.ensureOffsetsTopic = ensureOffsetsTopic
	s.background.Go(func() {
		for index := s.renew().Index; s.View.Await(s.running, index+1) == nil; {
			index = s.renew().Index
		}
	})
}

// Close ends the copying.
func (s *Service) Close() {
	s.renewing.Lock()
	s.stop()
	s.renewing.Unlock()
	s.background.Wait()
}

// renew gives each mirror of the latest image, which it returns, a session.
func (s *Service) renew() *meta.Image {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	image := s.View.Image()
	for name, old := range s.sessions {
		if image.Mirror(name) == nil {
			old.end()
			delete(s.sessions, name)
		}
	}
	for _, stored := range image.Mirrors() {
		mirror, old := *stored, s.sessions[stored.Name]
		switch mirror.Copied = nil; {
		case s.running.Err() != nil:
		case old == nil:
			s.begin(&link{
				Service: s, name: mirror.Name, warnings: rate.Sometimes{Interval: warningInterval},
				stewarding: semaphore.NewWeighted(1),
			}, &mirror)
		case !reflect.DeepEqual(old.mirror, &mirror):
			old.end()
			s.begin(old.link, &mirror)
		}
	}
	return image
}

func (s *Service) begin(l *link, mirror *meta.Mirror) {
	ctx, end := context.WithCancel(s.running)
	next := &session{link: l, mirror: mirror, end: end}
	s.sessions[mirror.Name] = next
	s.background.Go(func() {
		var workers sync.WaitGroup
		if !mirror.Stopped {
			workers.Go(func() { next.copyPartitions(ctx) })
			workers.Go(func() { next.followSource(ctx) })
		}
		<-ctx.Done()
		workers.Wait()
		next.close()
	})
}

// current lists the sessions by name, as of the latest image.
func (s *Service) current() (sessions []*session) {
	s.renew()
	s.renewing.Lock()
	defer s.renewing.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.sessions)) {
		sessions = append(sessions, s.sessions[name])
	}
	return sessions
}

// session returns nil if there is no such mirror.
func (s *Service) session(name string) *session {
	s.renew()
	s.renewing.Lock()
	defer s.renewing.Unlock()
	return s.sessions[name]
}

// source opens the client when it is first needed, and tries again after a failure: a keytab may come later.
func (s *session) source() (from *source, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed {
		return nil, errors.New("the mirror has just been changed")
	}
	if s.opened == nil {
		s.opened, err = openSource(s.mirror, s.View.Settings(), s.Logger)
	}
	return s.opened, err
}

func (s *session) close() {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed = true; s.opened != nil {
		s.opened.close()
	}
}

func (s *session) layout(ctx context.Context, topics []string) (*layout, error) {
	from, err := s.source()
	if err != nil {
		return nil, err
	}
	return from.layout(ctx, from, topics)
}

// alter returns once this broker's image shows the change.
func (s *Service) alter(ctx context.Context, change peer.MirrorChange) ([]peer.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	reply, err := s.Controller.AlterMirror(ctx, change)
	if err == nil {
		_ = s.View.Await(ctx, reply.Index) // it is made, even if this broker is slow to show it
	}
	return reply.Results, err
}
