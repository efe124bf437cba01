package segstore

import (
	"errors"
	"reflect"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// sampleEntries returns a log's entries of state, in key order, and then a chunk.
func sampleEntries() (entries changes, log *storedLog, index *chunk) {
	log = &storedLog{
		identity: identity{Key{"orders", uuid.UUID{1}, 3}, uuid.UUID{2}}, start: 5, rebuilding: true,
		epochs:    []epochStart{{0, 0}, {4, 9}},
		segments:  []*segment{{segmentID: segmentID{4, 1}, summary: summary{900, 12, -1, 1 << 40, 77, 78}}},
		producers: map[int64]*producer{6: {batches: [5]producedBatch{{0, 1, 4, 1 << 40}}, count: 1, epoch: 2, seenAt: 78}},
	}
	index = &chunk{spans: []span{{point{1, 70}, 1 << 40}, {point{3, 500}, -1}}, end: point{8, 900}}
	live := &Log{identity: log.identity, rebuilding: true, epochs: log.epochs}
	live.start.Store(log.start)
	entries.putLog(live)
	entries.putSegment(log.LogID, log.segments[0])
	entries.putProducer(log.LogID, 6, log.producers[6])
	entries.putChunk(log.LogID, log.segments[0].segmentID, index)
	return entries, log, index
}

func TestCatalogEntriesReadBack(t *testing.T) {
	entries, log, index := sampleEntries()
	var logs []*storedLog
	var err error
	for _, entry := range entries[:3] {
		if logs, err = decodeState(logs, entry.key, entry.value); err != nil {
			t.Fatal(err)
		}
	}
	if !reflect.DeepEqual(logs, []*storedLog{log}) {
		t.Errorf("got %+v, want %+v", logs[0], log)
	}
	if got, err := decodeChunk(entries[3].key, entries[3].value); err != nil || !reflect.DeepEqual(got, index) {
		t.Errorf("got %+v and error %v, want %+v", got, err, index)
	}
}

func FuzzCatalogEntry(f *testing.F) {
	entries, log, _ := sampleEntries()
	for _, entry := range entries {
		f.Add(entry.key, entry.value)
		f.Add(entry.key, append([]byte{catalogVersion + 1}, entry.value[1:]...))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		_, stateErr := decodeState([]*storedLog{{identity: log.identity}}, key, value)
		index, chunkErr := decodeChunk(key, value)
		for _, err := range []error{stateErr, chunkErr} {
			if (err != nil || len(value) == 0 || value[0] != catalogVersion) && !errors.Is(err, disk.ErrCorrupt) {
				t.Fatalf("got error %v, want damage", err)
			}
		}
		if chunkErr == nil {
			var again changes
			again.putChunk(log.LogID, segmentID{}, index)
			if got, err := decodeChunk(again[0].key, again[0].value); err != nil || !reflect.DeepEqual(got, index) {
				t.Fatalf("got %+v and error %v, want %+v", got, err, index)
			}
		}
	})
}
