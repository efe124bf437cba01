package segstore_test

import (
	"log/slog"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/segstore"
)

// hotPath returns one append and one read of a log on the real disk, made as an event loop makes them.
func hotPath(t testing.TB, size int) (appendOne, readOne func()) {
	r := newRig(t)
	r.broker.LogDirs = []string{t.TempDir()}
	store, err := segstore.Open(segstore.Options{
		Files: disk.OS{}, Settings: &r.broker, MaxOpenFiles: 100, Logger: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	r.store = store
	t.Cleanup(r.abandon) // before the directory goes
	log, appends := r.log("t"), []*segstore.Append{{Batch: plain(size).Bytes()}}
	appendOne = func() {
		if log.TryAppend(appends, 0, 0) == 0 {
			log.Append(appends, 0, 0)
		}
		if appends[0].Err != nil {
			t.Fatal(appends[0].Err)
		}
	}
	for range 100 {
		appendOne()
	}
	return appendOne, func() {
		records, _, err := log.Read(segstore.Query{Offset: log.End() - 3, Limit: log.End(), MaxBytes: 1 << 20})
		if records.Release(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	for _, size := range []int{100, 8192} {
		appendOne, readOne := hotPath(t, size)
		equal(t, "allocations of an append", testing.AllocsPerRun(500, appendOne), 0)
		equal(t, "allocations of a read", testing.AllocsPerRun(500, readOne), 0)
	}
}

func BenchmarkTryAppend(b *testing.B) {
	appendOne, _ := hotPath(b, 100)
	b.ReportAllocs()
	for b.Loop() {
		appendOne()
	}
}

func BenchmarkRead(b *testing.B) {
	_, readOne := hotPath(b, 8192)
	b.ReportAllocs()
	for b.Loop() {
		readOne()
	}
}
