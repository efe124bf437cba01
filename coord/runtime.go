package coord

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// loadWait is how long a request waits for a load, which spares its client a back-off after most failovers.
	loadWait = time.Second
	// A shard that has failed is loaded again after a pause, which doubles while it keeps failing.
	minReloadPause, maxReloadPause = 100 * time.Millisecond, 10 * time.Second
)

// Options is what a Runtime needs.
type Options[M Machine] struct {
	Topic    string
	Replicas *replica.Manager
	// New returns an empty machine.
	New func(partition int32) M
	// Footprint estimates a machine's memory, which counts against the Room. It is asked after every step.
	Footprint func(M) int64
	Room      *headroom.Room
	Logger    *slog.Logger
}

// Runtime keeps a machine for each partition of an internal topic that this broker leads.
type Runtime[M Machine] struct {
	options Options[M]
	view    atomic.Pointer[view[M]]

	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// view is the cluster at one point of the metadata.
type view[M Machine] struct {
	image    *meta.Image
	settings *config.Settings
	topic    *meta.Topic
	tenures  []*tenure[M] // by partition; nil for those that others lead
}

// tenure is this broker's leadership of a partition under one epoch.
type tenure[M Machine] struct {
	index, epoch int32
	partition    *replica.Partition
	end          context.CancelFunc
	shard        atomic.Pointer[shard[M]]
}

// New returns a runtime that leads nothing until the first Apply.
func New[M Machine](options Options[M]) *Runtime[M] {
	r := &Runtime[M]{options: options}
	r.stopping, r.stop = context.WithCancel(context.Background())
	r.view.Store(&view[M]{image: new(meta.Image)})
	return r
}

// Apply follows a change of the metadata or the settings, after the replicas have. It does not wait for any machine.
func (r *Runtime[M]) Apply(delta *meta.Delta, settings *config.Settings) {
	old := r.view.Load()
	next := &view[M]{delta.Image, settings, delta.Image.Topic(r.options.Topic), old.tenures}
	var begin []func()
	if next.topic != old.topic {
		next.tenures, begin = r.takeTenures(old.tenures)
	}
	r.view.Store(next)
	for _, work := range begin {
		r.running.Go(work)
	}
	if len(next.tenures) == 0 {
		return
	}
	if changed := reshapedTopics(old.image, delta); len(changed) > 0 {
		for _, t := range next.tenures {
			if t != nil {
				t.shard.Load().tell(changed)
			}
		}
	}
}

// takeTenures ends those that are over, and returns the work of those that begin.
func (r *Runtime[M]) takeTenures(old []*tenure[M]) (next []*tenure[M], begin []func()) {
	topic := r.options.Replicas.Topic(r.options.Topic)
	if topic != nil {
		next = make([]*tenure[M], len(topic.Partitions))
	}
	for index, t := range old {
		switch {
		case t == nil:
		case topic.Replica(t.index) == t.partition && t.partition.Leads() && t.partition.LeaderEpoch() == t.epoch:
			next[index] = t
		default:
			t.end()
		}
	}
	for index := range next {
		if partition := topic.Replica(int32(index)); next[index] == nil && partition != nil && partition.Leads() {
			ctx, end := context.WithCancel(r.stopping)
			t := &tenure[M]{index: int32(index), epoch: partition.LeaderEpoch(), partition: partition, end: end}
			t.shard.Store(newShard(ctx, r, t))
			next[index], begin = t, append(begin, func() { r.serve(ctx, t) })
		}
	}
	return next, begin
}

// reshapedTopics leaves out the topics of a delta of which only leaders, replicas or settings have changed.
func reshapedTopics(before *meta.Image, delta *meta.Delta) (names []string) {
	for _, topic := range delta.Removed {
		names = append(names, topic.Name)
	}
	for _, topic := range delta.Changed {
		if old := before.TopicByID(topic.ID); old == nil || len(old.Partitions) != len(topic.Partitions) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// serve runs a tenure's shard, and replaces it whenever it fails.
func (r *Runtime[M]) serve(ctx context.Context, t *tenure[M]) {
	for pause := minReloadPause; ; pause = min(2*pause, maxReloadPause) {
		began := time.Now()
		cause := t.shard.Load().run()
		if time.Since(began) > maxReloadPause {
			pause = minReloadPause
		}
		if ctx.Err() == nil && t.partition.CheckLeader(t.epoch) == nil {
			r.options.Logger.Warn("A coordinator has dropped its state, and will load it again",
				"topic", r.options.Topic, "partition", t.index, "error", cause)
		}
		t.shard.Store(newShard(ctx, r, t))
		if !await.Sleep(ctx, pause) {
			return
		}
	}
}

// Close drops every machine. Apply must have ended.
func (r *Runtime[M]) Close() {
	r.stop()
	r.running.Wait()
}

// Stats counts the partitions that this broker leads.
func (r *Runtime[M]) Stats() (active, loading int) {
	for _, t := range r.view.Load().tenures {
		switch {
		case t == nil:
		case t.shard.Load().isLoaded():
			active++
		default:
			loading++
		}
	}
	return active, loading
}

// shardOf returns the loaded shard that a key belongs to.
func (r *Runtime[M]) shardOf(ctx context.Context, key string) (*shard[M], error) {
	v := r.view.Load()
	if v.topic == nil {
		return nil, kerr.NotCoordinator
	}
	return v.shardAt(ctx, v.topic.PartitionOf(key))
}

func (v *view[M]) shardAt(ctx context.Context, index int32) (*shard[M], error) {
	if index < 0 || int(index) >= len(v.tenures) || v.tenures[index] == nil {
		return nil, kerr.NotCoordinator
	}
	s := v.tenures[index].shard.Load()
	if s.isLoaded() {
		return s, nil
	}
	select {
	case <-s.loaded:
		return s, nil
	case <-time.After(loadWait):
		return nil, kerr.CoordinatorLoadInProgress
	case <-s.alive.Done():
	case <-ctx.Done():
	}
	return nil, kerr.NotCoordinator
}
