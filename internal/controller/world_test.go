package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

type fataler interface{ Fatal(args ...any) }

func loadSettings(t fataler, overrides ...string) *config.Settings {
	settings, err := config.Load(config.Input{Overrides: overrides})
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// registration is that of a new run after a crash.
func registration(id int32) peer.Registration {
	return peer.Registration{
		ID: id, ClusterID: "ours", Incarnation: uuid.New(), Directories: []uuid.UUID{{byte(id)}}, PreviousEpoch: -1,
		Levels: meta.Supported(), PeerListener: "L", Endpoints: []meta.Endpoint{{Listener: "L", Host: "broker", Port: id}},
	}
}

// A world is decisions without a log. It checks the invariants after every entry.
type world struct {
	failer   fataler
	image    *meta.Image
	settings *config.Settings
	reports  reports
	now      time.Time
	logger   *slog.Logger
	lastID   byte
}

func newWorld(t fataler, levels meta.Levels) *world {
	w := &world{
		failer: t, image: &meta.Image{}, settings: loadSettings(t), reports: reports{}, now: time.Unix(0, 0),
		logger: slog.New(slog.DiscardHandler),
	}
	w.decide(func(d *decision) { d.takeOver("ours", levels, 0) })
	return w
}

func (w *world) draft(decide func(*decision)) *decision {
	d := newDecision(w.image, w.settings, w.reports, w.now)
	d.newID = func() uuid.UUID {
		w.lastID++
		return uuid.UUID{w.lastID}
	}
	if decide(d); d.broken != nil {
		w.failer.Fatal(d.broken)
	}
	return d
}

func (w *world) decide(decide func(*decision)) {
	d := w.draft(decide)
	for _, records := range d.entries {
		w.apply(records...)
	}
	d.account.log(w.logger)
}

// apply goes on from the encoded records, as another node would.
func (w *world) apply(records ...*record.Record) {
	builder := meta.NewBuilder(w.image)
	batch, err := record.Encode(records)
	if err == nil {
		err = builder.Apply(w.image.Index+1, batch)
	}
	if err == nil {
		err = checkStep(w.image, builder.View())
	}
	if err != nil {
		w.failer.Fatal(err)
	}
	w.image = builder.Image()
}

func (w *world) run(id int32) peer.Run {
	if broker := w.image.Broker(id); broker != nil {
		return runOf(broker)
	}
	return peer.Run{ID: id}
}

// bringUp registers a run and unfences it.
func (w *world) bringUp(r peer.Registration) {
	var err error
	if w.decide(func(d *decision) { _, err = d.registerBroker(r, false) }); err == nil {
		w.decide(func(d *decision) {
			_, err = d.heartbeat(peer.Heartbeat{Run: w.run(r.ID), Applied: w.image.Index}, false)
		})
	}
	if err != nil {
		w.failer.Fatal(err)
	}
}

// checkStep holds one entry to the rules that the data path relies on.
func checkStep(before, after *meta.Image) error {
	for topic := range after.Topics() {
		old := before.TopicByID(topic.ID)
		for i, p := range topic.Partitions {
			rule := brokenState(after, p)
			if rule == "" && old != nil && i < len(old.Partitions) {
				rule = brokenChange(before, after, old.Partitions[i], p)
			}
			if rule != "" {
				return fmt.Errorf("%s-%d breaks the rule that %s; from\n%s\nto\n%s", topic.Name, i, rule, show(before), show(after))
			}
		}
	}
	return nil
}

func brokenState(image *meta.Image, p meta.Partition) string {
	tracked := slices.Concat(p.ISR, p.ELR, p.LastKnownELR)
	switch {
	case p.Leader == meta.NoLeader && len(p.ISR) > 0 || p.Leader != meta.NoLeader && !slices.Contains(p.ISR, p.Leader):
		return "the leader is in the ISR, which is empty without one"
	case len(within(p.Replicas, tracked)) != len(tracked):
		return "ISR, ELR and last known ELR are distinct replicas"
	case len(p.ISR) >= int(p.MinISR) && len(tracked) > len(p.ISR):
		return "a full ISR needs no ELR"
	case p.MinISR < 1 || int(p.MinISR) > len(p.Replicas):
		return "the minimum ISR can be reached"
	case len(within(p.Offline, slices.Concat(p.ISR, p.ELR))) > 0:
		return "a failed log is neither in sync nor eligible"
	case slices.ContainsFunc(p.ISR, func(id int32) bool { return image.Broker(id) == nil || image.Broker(id).Fenced }):
		return "no fenced broker is in an ISR"
	}
	return ""
}

func brokenChange(before, after *meta.Image, old, p meta.Partition) string {
	restarted := func(id int32) bool {
		return before.Broker(id) == nil || before.Broker(id).Epoch != after.Broker(id).Epoch
	}
	switch {
	case p.Epoch < old.Epoch || p.Epoch == old.Epoch && !p.Equal(old):
		return "every change raises the epoch"
	case p.LeaderEpoch < old.LeaderEpoch,
		p.LeaderEpoch == old.LeaderEpoch && (p.Leader != old.Leader || len(without(old.Replicas, p.Replicas...)) > 0):
		return "a new leader or a removed replica raises the leader epoch"
	case slices.ContainsFunc(p.ISR, restarted):
		return "no broker stays in an ISR across a registration"
	}
	return ""
}
