package tier

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

// rig is a partition's leader on a disk and a store in memory. It keeps a second log with every batch, to compare with.
type rig struct {
	t          *testing.T
	random     *rand.Rand
	settings   *config.Settings
	store      *objectstest.Memory
	tier       *Tier
	topic      *meta.Topic
	log, whole *segstore.Log
	history    *History
	epoch      int32
	sequences  map[int64]int32
	woken      chan struct{}
	// refuse makes the controller turn lists down.
	refuse bool
	// jumped is how far the wall clock has been set from the real one.
	jumped *atomic.Int64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T, seed uint64, overrides ...string) *rig {
	files, logger := memdisk.New(), slog.New(slog.DiscardHandler)
	must(t, files.MkdirAll("/data"))
	settings, err := config.Load(config.Input{Overrides: append([]string{
		"log.dirs=/data", "log.retention.ms=-1", "remote.log.storage.system.enable=true", "klamm.tier.url=memory://",
	}, overrides...)})
	must(t, err)
	jumped := new(atomic.Int64)
	logs, err := segstore.Open(segstore.Options{
		Files: files, Settings: settings.Broker, MaxOpenFiles: 100, Logger: logger,
		WallClock: func() time.Time { return time.Now().Add(time.Duration(jumped.Load())) },
	})
	must(t, err)
	r := &rig{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), settings: settings, store: objectstest.NewMemory(seed),
		topic: &meta.Topic{
			ID: uuid.New(), Name: "orders", Partitions: make([]meta.Partition, 1), Tier: &meta.Tier{ID: uuid.New()},
			Config: map[string]string{config.TieredKey: "true"},
		},
		log: logs.Create(segstore.Key{Topic: "orders"}, ""), whole: logs.Create(segstore.Key{Topic: "whole"}, ""),
		sequences: map[int64]int32{}, woken: make(chan struct{}, 1), jumped: jumped,
	}
	r.log.Configure(settings.Topic(r.topic.Config))
	r.whole.Configure(settings.Topic(nil))
	r.tier = New(r.store, logger)
	r.tier.Apply(&meta.Image{ClusterID: "one"}, settings.Broker)
	r.history = r.tier.NewHistory(r.topic, 0, r)
	t.Cleanup(func() { must(t, errors.Join(r.tier.Close(), logs.Close())) })
	return r
}

func (r *rig) Log() *segstore.Log { return r.log }

func (r *rig) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// elect begins a leader epoch with nothing in memory, as another replica would.
func (r *rig) elect() {
	pointer := r.history.Pointer()
	r.epoch, r.history = r.epoch+1, r.tier.NewHistory(r.topic, 0, r)
	r.history.Point(pointer)
}

func (r *rig) append(b batch.View, marker *batch.Marker) {
	for _, log := range []*segstore.Log{r.log, r.whole} {
		a := &segstore.Append{
			Batch: slices.Clone(b), Marker: marker, Verified: &segstore.Verification{LeaderEpoch: r.epoch, End: log.End()},
		}
		log.Append([]*segstore.Append{a}, r.epoch, time.Now().UnixMilli())
		must(r.t, a.Err)
		log.Commit(log.End())
	}
}

// write appends a batch of a producer's transaction or, for producer 0, a plain one.
func (r *rig) write(producer int64, records, valueBytes int) {
	b := batchtest.Batch{
		ProducerID: producer, Transactional: producer > 0, Sequence: r.sequences[producer],
		Timestamp: time.Now().UnixMilli() - r.random.Int64N(1000),
	}
	for range records {
		value := fmt.Appendf(make([]byte, valueBytes), "%d", r.random.Int())
		b.Records = append(b.Records, batchtest.Record{Value: value, TimestampDelta: r.random.Int64N(50)})
	}
	if producer > 0 {
		r.sequences[producer] += int32(records)
	}
	r.append(b.Bytes(), nil)
}

func (r *rig) end(producer int64, commit bool) {
	marker := batch.Marker{Producer: batch.Producer{ID: producer}, Commit: commit, Decision: -1}
	r.append(marker.Batch(time.Now().UnixMilli()), &marker)
}

func (r *rig) commit(_ context.Context, next meta.TierPointer) error {
	last := r.history.Pointer()
	start := max(last.Start, next.Start)
	if next.Version == 0 {
		next = last
	} else if r.refuse || next.Version != last.Version+1 {
		return errors.New("refused")
	}
	next.Start = start
	r.history.Point(next)
	return nil
}

func (r *rig) tend() {
	for r.history.Tend(r.t.Context(), Leader{r.epoch, r.topic, r.settings.Topic(r.topic.Config), r.commit}) {
	}
}

// uploadAll also takes the local copies away.
func (r *rig) uploadAll() {
	r.t.Helper()
	must(r.t, r.log.Seal())
	if r.tend(); r.history.Pointer().Reach() != r.log.End() {
		r.t.Fatalf("the pointer is %+v, the log ends at %d, and the status is: %s", r.history.Pointer(), r.log.End(), r.tier.Status())
	}
	must(r.t, r.log.DeleteBefore(r.log.End()))
}
