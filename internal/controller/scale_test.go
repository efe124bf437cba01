package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	fleetBrokers    = 100
	fleetPartitions = 1_000_000
)

func TestASweepAllocatesNothingForATopicThatItLeavesAlone(t *testing.T) {
	const topics = 200
	w := newWorld(t, meta.Supported())
	w.bringUp(registration(1))
	w.decide(func(d *decision) {
		for i := range topics {
			retention := []config.Change{{Key: "retention.ms", Value: new("1000")}}
			if err := d.createTopic(peer.NewTopic{Name: fmt.Sprint("t", i), Partitions: 1, ReplicationFactor: 1, Config: retention}).Err; err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations := testing.AllocsPerRun(3, func() { w.draft((*decision).rebalance) }); allocations > topics/4 {
		t.Errorf("%v allocations for %d topics", allocations, topics)
	}
}

// BenchmarkController prints a table for docs/scale.md. It is one run at each size, whatever b.N is.
func BenchmarkController(b *testing.B) {
	for _, perTopic := range []int{1000, 10} {
		var runs [2][]fleetStep
		for i, partitions := range []int{fleetPartitions / 10, fleetPartitions} {
			b.Run(fmt.Sprintf("%d in topics of %d", partitions, perTopic), func(b *testing.B) {
				runs[i] = runFleet(b, partitions/perTopic, perTopic)
			})
		}
		fmt.Printf("\n### One controller, %d simulated brokers, %d partitions with three replicas in topics of %d\n\n",
			fleetBrokers, fleetPartitions, perTopic)
		fmt.Println("| Step | Wall time, s | CPU time, s | Live heap, MiB | Slowest heartbeat, ms |\n|---|--:|--:|--:|--:|")
		for i, full := range runs[1][:min(len(runs[0]), len(runs[1]))] {
			fmt.Print("| ", full.name, " |")
			for column, decimals := range []int{3, 3, 0, 0} {
				tenth := runs[0][i].figures[column]
				if fmt.Printf(" %.*f → %.*f", decimals, tenth, decimals, full.figures[column]); column < 3 {
					fmt.Printf(" (%.1f×)", full.figures[column]/tenth)
				}
				fmt.Print(" |")
			}
			fmt.Println()
		}
		fmt.Println()
	}
}

type fleetStep struct {
	name    string
	figures [4]float64
}

// A fleet is a sole voter on a real disk, and brokers that only send heartbeats.
type fleet struct {
	*testing.B
	options    Options
	controller atomic.Pointer[Controller]
	beats      [fleetBrokers]atomic.Pointer[peer.Heartbeat]
	slowest    atomic.Int64 // heartbeat of the step
	steps      []fleetStep
}

func runFleet(b *testing.B, topics, perTopic int) []fleetStep {
	// The brokers share the controller's cores, so none is fenced for being late.
	f := &fleet{B: b, options: options(b, nil, fmt.Sprint("klamm.max.partitions=", fleetPartitions),
		"broker.session.timeout.ms=3600000", "klamm.fast.failover.silence.ms=1800000")}
	f.options.Files, f.options.Dir = disk.OS{}, b.TempDir()
	f.open()
	var brokers sync.WaitGroup
	b.Cleanup(func() {
		brokers.Wait()
		f.must(f.controller.Load().Close())
	})
	for id := range int32(fleetBrokers) {
		f.register(id)
		brokers.Go(func() { f.keepBeating(b.Context(), id) })
	}
	f.await(func(image *meta.Image) bool {
		return !slices.ContainsFunc(image.Brokers(), func(broker *meta.Broker) bool { return broker.Fenced })
	})

	f.measure("Create them, 10,000 in a request", func() { f.create(topics, perTopic) })
	f.measure("100,000 heartbeats", func() {
		for i := range 100_000 {
			f.must(f.beat(b.Context(), int32(i%fleetBrokers)))
		}
	})
	f.measure("1,000 changes of one ISR each, in turn", func() { f.changeISRs(1000) })
	const victim = 7
	f.measure("Fence a broker that reports a stalled disk", func() {
		f.beats[victim].Store(&peer.Heartbeat{Run: f.beats[victim].Load().Run, Stalled: true})
		f.must(f.beat(b.Context(), victim))
		f.await(func(image *meta.Image) bool { return image.Broker(victim).Fenced })
	})
	if stats := f.controller.Load().Stats(); stats.OfflinePartitions != 0 || stats.PreferredImbalance != stats.Partitions/fleetBrokers {
		b.Fatalf("after the fencing: %+v", stats)
	}
	f.measure("Register it again and unfence it", func() {
		f.register(victim)
		f.must(f.beat(b.Context(), victim))
		f.await(func(image *meta.Image) bool { return !image.Broker(victim).Fenced })
	})
	var snapshot []byte
	f.measure("Encode a snapshot", func() {
		var err error
		snapshot, err = f.controller.Load().Image().Snapshot()
		f.must(err)
	})
	b.ReportMetric(float64(len(snapshot))/(1<<20), "snapshot-MiB")
	f.measure("Send a new broker the whole state, and decode it", func() { f.catchUp(topics * perTopic) })
	f.measure("Restart, until it decides again", func() {
		f.must(f.controller.Load().Close())
		f.open()
		f.changeISRs(1)
	})
	return f.steps
}

func (f *fleet) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) mustAll(reply peer.Reply, err error) {
	f.must(err)
	for _, result := range reply.Results {
		f.must(result.Err)
	}
}

func (f *fleet) measure(name string, act func()) {
	cpuSeconds := func() float64 {
		var usage syscall.Rusage
		f.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	f.slowest.Store(0)
	began, before := time.Now(), cpuSeconds()
	act()
	step := fleetStep{name, [4]float64{time.Since(began).Seconds(), cpuSeconds() - before, 0, float64(f.slowest.Load()) / 1e6}}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	step.figures[2] = float64(memory.HeapAlloc) / (1 << 20)
	f.steps = append(f.steps, step)
}

func (f *fleet) open() {
	c, err := Open(f.options)
	f.must(err)
	f.controller.Store(c)
}

func (f *fleet) await(reached func(*meta.Image) bool) {
	f.must(f.controller.Load().await(f.Context(), func(m *machine) bool { return reached(m.committed.View()) }))
}

func (f *fleet) register(id int32) {
	registered, err := f.controller.Load().RegisterBroker(f.Context(), registration(id))
	f.must(err)
	f.beats[id].Store(&peer.Heartbeat{Run: peer.Run{ID: id, Epoch: registered.Epoch}, Applied: registered.Index})
}

func (f *fleet) beat(ctx context.Context, id int32) error {
	began := time.Now()
	_, err := f.controller.Load().Heartbeat(ctx, *f.beats[id].Load())
	took := int64(time.Since(began))
	for slowest := f.slowest.Load(); took > slowest && !f.slowest.CompareAndSwap(slowest, took); {
		slowest = f.slowest.Load()
	}
	return err
}

func (f *fleet) keepBeating(ctx context.Context, id int32) {
	for await.Sleep(ctx, f.options.Settings.Broker.Liveness.HeartbeatInterval) {
		_ = f.beat(ctx, id) // one may meet a restart of either side
	}
}

func (f *fleet) create(topics, perTopic int) {
	wanted := make([]peer.NewTopic, topics)
	for i := range wanted {
		wanted[i] = peer.NewTopic{Name: fmt.Sprint("events-", i), Partitions: int32(perTopic), ReplicationFactor: 3}
	}
	for some := range slices.Chunk(wanted, 10_000/perTopic) {
		f.mustAll(f.controller.Load().CreateTopics(f.Context(), some, false))
	}
}

// changeISRs has a leader drop a follower, take it back, and so on.
func (f *fleet) changeISRs(count int) {
	c := f.controller.Load()
	f.mustAll(c.CreateTopics(f.Context(), nil, false)) // waits for the replay
	for i := range count {
		topic := c.Image().Topic("events-0")
		state := topic.Partitions[0]
		change := peer.ISRChange{PartitionID: peer.PartitionID{Topic: topic.ID}, LeaderEpoch: state.LeaderEpoch, Epoch: state.Epoch}
		for _, id := range state.Replicas[:2+i%2] {
			change.ISR = append(change.ISR, f.beats[id].Load().Run)
		}
		f.mustAll(c.AlterPartitions(f.Context(), f.beats[state.Leader].Load().Run, []peer.ISRChange{change}))
	}
}

func (f *fleet) catchUp(partitions int) {
	sent, err := f.controller.Load().FetchMetadata(f.Context(), 0)
	f.must(err)
	carried, err := json.Marshal(sent)
	f.must(err)
	var received peer.Update
	f.must(json.Unmarshal(carried, &received))
	delta, err := received.Delta(&meta.Image{})
	if f.must(err); delta.Image.PartitionCount() != partitions {
		f.Fatalf("the broker knows %d partitions", delta.Image.PartitionCount())
	}
}
