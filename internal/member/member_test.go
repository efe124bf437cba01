package member_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// A rig is a controller, and a record of what its member was told to apply.
type rig struct {
	*testing.T
	controller *controller.Controller
	options    member.Options
	applied    chan string
}

func newRig(t *testing.T) *rig {
	logger := slog.New(slog.DiscardHandler)
	settings, err := config.Load(config.Input{})
	check(t, err)
	c, err := controller.Open(controller.Options{
		Files: memdisk.New(), Dir: "/meta", Settings: settings, ClusterID: "c", Logger: logger,
	})
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	r := &rig{T: t, controller: c, applied: make(chan string, 10)}
	r.options = member.Options{Settings: settings, Controller: c, Logger: logger, Apply: r.apply}
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) apply(delta *meta.Delta, _ *config.Settings) {
	var words []string
	for _, topic := range delta.Removed {
		words = append(words, "-"+topic.Name)
	}
	for _, topic := range delta.Changed {
		words = append(words, fmt.Sprintf("%s@%d", topic.Name, topic.Partitions[0].LeaderEpoch))
	}
	r.applied <- strings.Join(words, " ")
}

func (r *rig) expect(want string) {
	r.Helper()
	if got := <-r.applied; got != want {
		r.Errorf("applied %q, want %q", got, want)
	}
}

func (r *rig) start() *member.Member {
	m, err := member.Start(r.Context(), r.options)
	check(r.T, err)
	r.Cleanup(m.Close)
	return m
}

func (r *rig) done(reply peer.Reply, err error) uint64 {
	r.Helper()
	check(r.T, err)
	check(r.T, reply.Results[0].Err)
	return reply.Index
}

func (r *rig) create(name string) uint64 {
	topic := peer.NewTopic{Name: name, Partitions: 1, ReplicationFactor: 1}
	return r.done(r.controller.CreateTopics(r.Context(), []peer.NewTopic{topic}, false))
}

func TestARestartListsEveryTopicUnderANewEpoch(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.expect("")
	r.create("b")
	r.expect("b@0")
	r.create("a")
	r.expect("a@0")
	first.Close()

	second := r.start()
	if len(r.applied) != 1 || second.Epoch() <= first.Epoch() || first.Err() != nil {
		t.Errorf("%d deltas applied; epoch %d after %d, which ended with %v",
			len(r.applied), second.Epoch(), first.Epoch(), first.Err())
	}
	r.expect("a@1 b@1")
}

func TestAnImageShowsOnlyOnceItIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.applied = make(chan string) // Apply now waits for the test.
		go r.expect("")
		m := r.start()
		index := r.create("a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := m.Await(ctx, index); !errors.Is(err, context.DeadlineExceeded) || m.Image().Topic("a") != nil {
			t.Errorf("while Apply runs, Await returned %v and the image has %v", err, m.Image().Topic("a"))
		}

		// Meanwhile the member falls so far behind that it is sent an image, and must work out the delta.
		r.done(r.controller.DeleteTopics(t.Context(), []peer.TopicRef{{Name: "a"}}))
		r.create("a")
		for range 1100 {
			_, err := r.controller.AllocateProducerIDs(t.Context(), r.options.Settings.Broker.NodeID, m.Epoch())
			check(t, err)
		}
		index = r.create("b")
		r.expect("a@0")
		r.expect("-a a@0 b@0")
		check(t, m.Await(t.Context(), index))
	})
}

func TestSettingsAreReplacedOnlyWhenBrokerSettingsChange(t *testing.T) {
	r := newRig(t)
	m := r.start()
	static := m.Settings()
	check(t, m.Await(t.Context(), r.create("a")))
	if m.Settings() != static {
		t.Error("a new topic replaced the settings")
	}
	set := func(scope config.Scope, millis string) int64 {
		change := config.Change{Key: "log.retention.ms", Value: &millis}
		alteration := peer.Alteration{Scope: scope, Broker: static.Broker.NodeID, Changes: []config.Change{change}}
		check(t, m.Await(t.Context(), r.done(r.controller.AlterConfigs(t.Context(), []peer.Alteration{alteration}, false))))
		return m.Settings().Topic(nil).RetentionMillis
	}
	got := []int64{set(config.ClusterScope, "1"), set(config.NodeScope, "2"), set(config.ClusterScope, "3")}
	if !slices.Equal(got, []int64{1, 2, 2}) {
		t.Errorf("retention went %v, want the broker's own value to win", got)
	}
	dynamic := m.Settings()
	check(t, m.Await(t.Context(), r.create("b")))
	m.Close()
	if m.Settings() != dynamic || r.start().Settings().Topic(nil).RetentionMillis != 2 {
		t.Error("the dynamic settings did not last through a new topic and a restart")
	}
}

func TestProducerIDsNeverRepeat(t *testing.T) {
	r := newRig(t)
	r.options.Apply = func(*meta.Delta, *config.Settings) {}
	var seen sync.Map
	for range 2 {
		m := r.start()
		var takers sync.WaitGroup
		for range 4 {
			takers.Go(func() {
				for range 600 {
					id, err := m.NextProducerID(t.Context())
					if _, again := seen.LoadOrStore(id, true); again || err != nil {
						t.Errorf("got id %d, %v; seen before: %t", id, err, again)
					}
				}
			})
		}
		takers.Wait()
		m.Close()
	}
}

// reluctant is a controller that is not active for its first few registrations.
type reluctant struct {
	peer.Controller
	refusals int
}

func (c *reluctant) RegisterBroker(ctx context.Context, broker peer.Registration) (peer.Registered, error) {
	if c.refusals--; c.refusals >= 0 {
		return peer.Registered{}, kerr.NotController
	}
	return c.Controller.RegisterBroker(ctx, broker)
}

func TestRegistrationIsRetriedUntilTheStartIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.options.Controller = &reluctant{Controller: r.controller, refusals: 100}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if _, err := member.Start(ctx, r.options); !errors.Is(err, kerr.NotController) {
			t.Errorf("got %v, want the controller's refusal", err)
		}
		r.start()
		r.expect("")
	})
}

func TestAMemberStopsWithItsController(t *testing.T) {
	r := newRig(t)
	m := r.start()
	check(t, r.controller.Close())
	if err := m.Await(t.Context(), m.Image().Index+1); err == nil || !errors.Is(m.Err(), err) {
		t.Errorf("Await returned %v, and the member ended with %v", err, m.Err())
	}
	<-m.Done()
}
