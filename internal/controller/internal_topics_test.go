package controller

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// growingWorld has one broker, in rack a, and a topic of transactions that was created on it.
func growingWorld(t *testing.T) *world {
	w := newWorld(t, meta.Supported())
	w.join(1, "a")
	w.decide(func(d *decision) {
		d.createTopic(peer.NewTopic{Name: meta.TransactionsTopic, Partitions: 12, Automatic: true, Growing: true})
	})
	return w
}

func (w *world) join(id int32, rack string) {
	r := registration(id)
	r.Rack = rack
	w.bringUp(r)
}

func (w *world) transactions() *meta.Topic { return w.image.Topic(meta.TransactionsTopic) }

// grow lets the controller add replicas, and each of them catch up.
func (w *world) grow() {
	w.decide((*decision).growInternalTopics)
	w.decide(func(d *decision) {
		d.sweepTopic(w.transactions(), "caught up", func(p *draft) bool {
			if int(p.MinISR) > len(p.ISR) {
				w.failer.Fatal("a growing partition takes no writes")
			}
			p.ISR = p.Replicas
			return true
		})
	})
	w.decide((*decision).growInternalTopics)
}

func (w *world) wantShape(t *testing.T, replicas int, minISR int32, led map[int32]int) {
	t.Helper()
	leaders := map[int32]int{}
	for i, p := range w.transactions().Partitions {
		if leaders[p.Leader]++; len(p.Replicas) != replicas || p.MinISR != minISR || p.Reassigning() {
			t.Fatalf("partition %d is %+v; want %d replicas and a minimum of %d", i, p, replicas, minISR)
		}
	}
	if !maps.Equal(leaders, led) {
		t.Errorf("brokers lead %v, want %v", leaders, led)
	}
}

func TestInternalTopicsGrowToThreeReplicas(t *testing.T) {
	w := growingWorld(t)
	w.wantShape(t, 1, 1, map[int32]int{1: 12})
	w.join(2, "a")
	w.grow()
	w.wantShape(t, 2, 1, map[int32]int{1: 6, 2: 6})
	for id := range int32(2) {
		w.join(3+id, "a")
	}
	w.join(5, "b")
	w.grow()
	w.wantShape(t, 3, 2, map[int32]int{1: 4, 2: 4, 5: 4})
	if isGrowing(w.transactions()) {
		t.Error("the topic is still marked as growing")
	}
}

func TestGrowthDoesNotWaitForAnUnregisteredBroker(t *testing.T) {
	w := growingWorld(t)
	w.join(2, "a")
	w.join(3, "a")
	w.decide((*decision).growInternalTopics)
	w.decide(func(d *decision) { _ = d.unregisterBroker(2) })
	w.join(4, "a")
	w.grow()
	w.wantShape(t, 3, 2, map[int32]int{1: 4, 3: 4, 4: 4})
}

func TestGrowthYieldsToTheOperator(t *testing.T) {
	t.Run("a reassignment", func(t *testing.T) {
		w := growingWorld(t)
		move := peer.Move{TopicPartition: peer.TopicPartition{Topic: meta.TransactionsTopic}, Target: []int32{1}}
		w.decide(func(d *decision) { _ = d.reassign(move, true) })
		w.join(2, "a")
		w.grow()
		w.wantShape(t, 1, 1, map[int32]int{1: 12})
	})
	t.Run("a replication factor", func(t *testing.T) {
		w := growingWorld(t)
		w.settings = loadSettings(t, "transaction.state.log.replication.factor=1")
		w.join(2, "a")
		w.grow()
		w.wantShape(t, 1, 1, map[int32]int{1: 12})
	})
	t.Run("a minimum ISR", func(t *testing.T) {
		w := growingWorld(t)
		changes := []config.Change{{Key: minISRKey, Value: new("1")}}
		w.decide(func(d *decision) {
			d.alterConfig(peer.Alteration{Topic: meta.TransactionsTopic, Changes: changes, Replace: true})
		})
		w.join(2, "a")
		w.join(3, "a")
		w.grow()
		w.wantShape(t, 3, 1, map[int32]int{1: 4, 2: 4, 3: 4})
	})
}

func TestGroupSettingsWaitForTheirLevelAndHaveALimit(t *testing.T) {
	configure := func(w *world, group string) (err error) {
		changes := []config.Change{{Key: "consumer.session.timeout.ms", Value: new("50000")}}
		w.decide(func(d *decision) {
			err = d.alterConfig(peer.Alteration{Scope: config.GroupScope, Group: group, Changes: changes}).Err
		})
		return err
	}
	if err := configure(newWorld(t, meta.Levels{Min: 1, Max: 1}), "g"); !errors.Is(err, kerr.UnsupportedVersion) {
		t.Errorf("at level 1: %v", err)
	}
	w := newWorld(t, meta.Supported())
	builder, values := meta.NewBuilder(w.image), map[string]string{"share.isolation.level": "read_committed"}
	for i := range maxConfiguredGroups {
		if err := builder.Replay(meta.ConfigureGroup(strconv.Itoa(i), values)); err != nil {
			t.Fatal(err)
		}
	}
	w.image = builder.Image()
	if err := configure(w, "another"); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("past the limit: %v", err)
	}
	if err := configure(w, "7"); err != nil || len(w.image.GroupConfig("7")) != 2 {
		t.Errorf("a group that has settings ends with %v: %v", slices.Collect(maps.Keys(w.image.GroupConfig("7"))), err)
	}
}
