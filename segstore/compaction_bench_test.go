package segstore_test

import (
	"fmt"
	"log/slog"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/segstore"
)

// BenchmarkCompaction cleans a log on a real disk with the default settings. Every key has a value of 100 bytes, and
// every tenth has been written twice, so that each batch must be rewritten. The peak is the whole process's.
func BenchmarkCompaction(b *testing.B) {
	for _, keys := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			for b.Loop() {
				compactKeys(b, keys)
			}
			var usage syscall.Rusage
			if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
				b.Fatal(err)
			}
			if runtime.GOOS == "darwin" { // which counts bytes, not KiB
				usage.Maxrss /= 1024
			}
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-RSS-MiB")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*keys), "ns/key")
		})
	}
}

func compactKeys(b *testing.B, keys int) {
	b.StopTimer()
	defer b.StartTimer()
	r := &rig{t: b}
	settings, err := config.Load(config.Input{Overrides: []string{"log.dirs=" + b.TempDir(), "log.cleaner.backoff.ms=10"}})
	r.must(err)
	r.topic = *settings.Topic(map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "1"})
	r.store, err = segstore.Open(segstore.Options{
		Files: disk.OS{}, Settings: settings.Broker, MaxOpenFiles: 100, Logger: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	defer r.close()
	log := r.log("t")
	writeKeys(r, log, keys, 1)
	writeKeys(r, log, keys, 10)
	r.must(log.Sync())
	cleaned := make(chan struct{}, 1)
	log.Observe(func() {
		if log.Compaction().Cleaned == log.End() && len(cleaned) == 0 {
			cleaned <- struct{}{}
		}
	})
	b.StartTimer()
	r.store.AllowCompaction(true)
	select {
	case <-cleaned:
	case <-time.After(10 * time.Minute):
		b.Fatalf("the log is still not clean: %+v", r.store.CleanerStats())
	}
	b.StopTimer()
	b.ReportMetric(float64(r.store.CleanerStats().Passes), "passes")
}

func writeKeys(r *rig, log *segstore.Log, keys, step int) {
	const perBatch = 500
	value, records := make([]byte, 100), make([]batchtest.Record, perBatch)
	for key := 0; key < keys; {
		for i := range records {
			records[i] = batchtest.Record{Key: fmt.Appendf(records[i].Key[:0], "key-%012d", key), Value: value}
			key += step
		}
		r.must(send(log, batchtest.Batch{Timestamp: now(), Records: records}.Bytes()).Err)
	}
}
