package controller

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
)

// A model plays the brokers of one partition, whose logs are counts of committed records. A second partition is there
// so that decisions have several steps to be cut between.
type model struct {
	*world
	committed int64
	held      map[int32]int64
	crashed   map[int32]bool // and the controller has not seen it register since
}

var (
	anyBroker   = rapid.Int32Range(1, 4)
	anyReplicas = rapid.SliceOfNDistinct(anyBroker, 1, 4, rapid.ID)
	modelled    = peer.TopicPartition{Topic: "t"}
)

func TestOnlyCompleteReplicasAreTrusted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{world: newWorld(t, meta.Supported()), held: map[int32]int64{}, crashed: map[int32]bool{}}
		for id := range int32(4) {
			m.bringUp(registration(id + 1))
		}
		for _, name := range []string{"a", "t"} {
			m.decide(func(d *decision) {
				d.createTopic(peer.NewTopic{
					Name: name, Partitions: peer.Default, ReplicationFactor: peer.Default,
					Assignments: []peer.Assignment{{Replicas: anyReplicas.Draw(t, "replicas")}},
				})
			})
		}
		m.setMinISR(t)
		actions := []func(*rapid.T){
			m.proposeISR, m.proposeISR, m.crash, m.register, m.register, m.beat, m.beat, m.beat, m.fence, m.report, m.report,
			m.move, m.setMinISR, m.elect,
		}
		for range 100 {
			actions[rapid.IntRange(0, len(actions)-1).Draw(t, "action")](t)
			m.produce()
		}
	})
}

func (m *model) partition() meta.Partition { return m.image.Topic("t").Partitions[0] }

func (m *model) id() peer.PartitionID { return peer.PartitionID{Topic: m.image.Topic("t").ID} }

// step commits a decision, or a part of it and then the first decision of another controller.
func (m *model) step(t *rapid.T, decide func(*decision)) {
	entries := m.draft(func(d *decision) {
		d.entryLimit = 1
		decide(d)
	}).entries
	cut := len(entries) > 1 && rapid.IntRange(0, 4).Draw(t, "cut") == 4
	if cut {
		entries = entries[:rapid.IntRange(1, len(entries)-1).Draw(t, "entries")]
	}
	m.commit(t, entries)
	takeOver := m.draft(func(d *decision) { d.takeOver("ours", meta.Supported(), 0) })
	if cut {
		clear(m.reports)
	}
	m.commit(t, takeOver.entries)
}

func (m *model) commit(t *rapid.T, entries [][]*record.Record) {
	for _, records := range entries {
		before, brokers := m.partition(), m.image
		m.apply(records...)
		for id := range m.crashed {
			m.crashed[id] = m.crashed[id] && brokers.Broker(id).Epoch == m.image.Broker(id).Epoch
		}
		m.check(t, before, m.partition())
	}
}

func (m *model) check(t *rapid.T, before, p meta.Partition) {
	trusted := slices.Contains(slices.Concat(before.ISR, before.ELR), p.Leader)
	if p.Leader != meta.NoLeader && !trusted && m.held[p.Leader] < m.committed {
		for _, id := range before.LastKnownELR {
			if m.held[id] > m.held[p.Leader] && !m.crashed[p.Leader] && slices.Contains(p.Replicas, id) {
				t.Fatalf("broker %d was elected over %d with logs %v", p.Leader, id, m.held)
			}
		}
		if slices.ContainsFunc(slices.Concat(before.ISR, before.ELR), func(id int32) bool {
			return slices.Contains(p.Replicas, id) && !m.crashed[id]
		}) {
			t.Fatalf("a complete replica was passed over from %+v to %+v", before, p)
		}
		m.committed = m.held[p.Leader]
	}
	for _, id := range without(before.Replicas, p.Replicas...) {
		m.held[id] = 0
	}
	for _, id := range slices.Concat(p.ISR, p.ELR) {
		if m.held[id] < m.committed && !m.crashed[id] {
			t.Fatalf("broker %d is trusted with %d of %d records in %+v", id, m.held[id], m.committed, p)
		}
	}
	if len(p.ISR)+len(p.ELR)+len(p.LastKnownELR) == 0 {
		t.Fatalf("no replica of %+v can ever be elected", p)
	}
}

func (m *model) produce() {
	p := m.partition()
	if len(p.ISR) >= int(p.MinISR) && !slices.ContainsFunc(p.ISR, func(id int32) bool { return m.crashed[id] }) {
		m.committed++
		for _, id := range p.ISR {
			m.held[id] = m.committed
		}
	}
}

func (m *model) proposeISR(t *rapid.T) {
	p := m.partition()
	if p.Leader == meta.NoLeader || m.crashed[p.Leader] {
		return
	}
	change := peer.ISRChange{PartitionID: m.id(), LeaderEpoch: p.LeaderEpoch, Epoch: p.Epoch}
	for _, id := range p.Replicas {
		if id == p.Leader || !m.crashed[id] && rapid.Bool().Draw(t, "member") {
			change.ISR, m.held[id] = append(change.ISR, m.run(id)), m.held[p.Leader]
		}
	}
	m.step(t, func(d *decision) { _, _ = d.alterPartitions(m.run(p.Leader), []peer.ISRChange{change}) })
}

func (m *model) crash(t *rapid.T) {
	id := anyBroker.Draw(t, "broker")
	m.crashed[id], m.held[id] = true, rapid.Int64Range(0, m.held[id]).Draw(t, "kept")
}

func (m *model) register(t *rapid.T) {
	r := registration(anyBroker.Draw(t, "broker"))
	if !m.crashed[r.ID] {
		r.PreviousEpoch = m.run(r.ID).Epoch
	}
	m.step(t, func(d *decision) { _, _ = d.registerBroker(r, true) })
}

func (m *model) beat(t *rapid.T) {
	beat := peer.Heartbeat{Run: m.run(anyBroker.Draw(t, "broker")), Applied: m.image.Index}
	if beat.WantsToStop = rapid.IntRange(0, 9).Draw(t, "stop") == 9; !m.crashed[beat.ID] {
		m.step(t, func(d *decision) { _, _ = d.heartbeat(beat, rapid.Bool().Draw(t, "known")) })
	}
}

func (m *model) fence(t *rapid.T) {
	m.step(t, func(d *decision) { d.carryOut([]verdict{{run: m.run(anyBroker.Draw(t, "broker"))}}) })
}

func (m *model) report(t *rapid.T) {
	for _, id := range anyReplicas.Draw(t, "brokers") {
		log := peer.LogReport{PartitionID: m.id(), LeaderEpoch: m.partition().LeaderEpoch, End: m.held[id]}
		trouble, p := rapid.IntRange(0, 29).Draw(t, "trouble"), m.partition()
		if log.Repaired = trouble < 10 && slices.Contains(p.Offline, id); log.Repaired && p.Leader != meta.NoLeader {
			m.held[id], log.End = 0, 0
		}
		if log.Failed, log.Damaged = trouble == 29, trouble == 28 || trouble == 27; !m.crashed[id] {
			m.step(t, func(d *decision) { _, _ = d.reportLogs(m.run(id), []peer.LogReport{log}) })
		}
	}
}

func (m *model) move(t *rapid.T) {
	move := peer.Move{TopicPartition: modelled}
	if rapid.Bool().Draw(t, "start") {
		move.Target = anyReplicas.Draw(t, "target")
	}
	m.step(t, func(d *decision) { _ = d.reassign(move, true) })
}

func (m *model) setMinISR(t *rapid.T) {
	change := parseChange(fmt.Sprint("min.insync.replicas=", rapid.IntRange(1, 3).Draw(t, "min")))
	m.step(t, func(d *decision) {
		d.alterConfig(peer.Alteration{Scope: config.ClusterScope, Changes: []config.Change{change}})
	})
}

func (m *model) elect(t *rapid.T) {
	m.step(t, func(d *decision) { _ = d.electLeader(modelled, false) })
}

func TestPlacementIsEvenAndSpansRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks, perRack := rapid.IntRange(1, 4).Draw(t, "racks"), rapid.IntRange(1, 3).Draw(t, "brokers")
		brokers := make([]*meta.Broker, racks*perRack)
		for i := range brokers {
			brokers[i] = &meta.Broker{ID: int32(i), Rack: fmt.Sprint(i / perRack)}
		}
		const rounds = 24
		s, factor := newSpread(brokers), rapid.IntRange(1, len(brokers)).Draw(t, "factor")
		leads, holds := make([]int, len(brokers)), make([]int, len(brokers))
		for n := range rounds * len(brokers) {
			replicas, spanned := s.deal(n, factor), map[string]bool{}
			leads[replicas[0]]++
			for _, id := range replicas {
				holds[id]++
				spanned[brokers[id].Rack] = true
			}
			if len(spanned) != min(racks, factor) || len(slices.Compact(slices.Sorted(slices.Values(replicas)))) != factor {
				t.Fatalf("replicas %v span %d racks", replicas, len(spanned))
			}
		}
		if slices.Max(leads) != rounds || slices.Max(holds)-slices.Min(holds) > rounds*factor/8 {
			t.Fatalf("brokers lead %v and hold %v", leads, holds)
		}
	})
}
