package lag

import (
	"errors"
	"log/slog"
	"math"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logOfOneBatch returns a log, and its file, with a batch that only its records can give the timestamps of.
func logOfOneBatch(t *testing.T, files *memdisk.Disk) (*segstore.Log, string) {
	settings := &config.Broker{LogDirs: []string{"/a"}, Storage: config.Storage{
		RetentionCheckInterval: time.Hour, CheckpointInterval: time.Hour, MaxUnsyncedBytes: 1 << 30, IndexCacheBytes: 1 << 20,
	}}
	must(t, files.MkdirAll("/a"))
	store, err := segstore.Open(segstore.Options{
		Files: files, Settings: settings, MaxOpenFiles: 10, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	log := store.Create(segstore.Key{Topic: "t", TopicID: uuid.New()}, "")
	log.Configure(&config.Topic{
		SegmentBytes: 1 << 30, SegmentMillis: math.MaxInt64, FlushMessages: math.MaxInt64, FlushMillis: math.MaxInt64,
	})
	records := []batchtest.Record{{Value: make([]byte, 2*windowBytes)}, {TimestampDelta: 2 * closeEnoughMillis}}
	write := &segstore.Append{Batch: batchtest.Batch{Records: records}.Bytes()}
	log.Append([]*segstore.Append{write}, 0, time.Now().UnixMilli())
	log.Commit(log.End())
	names, err := files.List("/a/t-0")
	must(t, errors.Join(err, write.Err, log.Sync()))
	return log, path.Join("/a/t-0", names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".log") })])
}

func TestARottenBatchGivesNoTimestampAndTakesNoMemory(t *testing.T) {
	for field, at := range map[string]int64{"length": 8, "value": 100} {
		t.Run(field, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				files := memdisk.New()
				log, file := logOfOneBatch(t, files)
				second := func() (int64, error) {
					r := reader{records: batch.NewValidator(1 << 20), mayBlock: true}
					return r.nextTimestamp(t.Context(), log, 1, log.End())
				}
				if timestamp, err := second(); err != nil || timestamp != 2*closeEnoughMillis {
					t.Fatalf("the sound batch gives %d, %v", timestamp, err)
				}
				must(t, files.Flip(file, at, 0x40))
				files.Evict()
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				_, err := second()
				runtime.ReadMemStats(&after)
				time.Sleep(time.Second)
				if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > maxOpenedBytes || len(log.Damage()) != 1 {
					t.Errorf("the lookup gives %v and takes %d bytes; the damage known is %v", err, taken, log.Damage())
				}
			})
		})
	}
}
