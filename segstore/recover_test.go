package segstore_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
)

// FuzzRecovery puts any bytes after two good batches. Recovery keeps the valid batches that they begin with, or,
// with no catalog, may take the log offline instead.
func FuzzRecovery(f *testing.F) {
	next := batch.View(sequenced(1, 0, 0, 2).Bytes())
	next.SetBaseOffset(2)
	open := batch.View(batchtest.Batch{ProducerID: 1, Transactional: true, Records: batchtest.Values("a")}.Bytes())
	marker := (&batch.Marker{Producer: batch.Producer{ID: 1}}).Batch(1)
	open.SetBaseOffset(2)
	marker.SetBaseOffset(3)
	for _, tail := range [][]byte{nil, next, next[:65], bytes.Repeat(next, 2), make([]byte, 100), slices.Concat(open, marker)} {
		f.Add(tail, true, true)
		f.Add(tail, false, false)
	}
	f.Fuzz(func(t *testing.T, tail []byte, hasCatalog, resealed bool) {
		if resealed {
			tail = batchtest.Resealed(tail)
		}
		r := newRig(t)
		want := r.fill(r.open().log("t"), 2, 10)
		file, content := r.kill().segments("t")[0], append(bytes.Clone(want), tail...)
		if r.writeFile(file, content); !hasCatalog {
			r.must(r.disk.RemoveAll("/a/pebble"))
		}
		end := int64(2)
		for _, b := range split(tail) {
			if b.BaseOffset() != end || b.Verify() != nil {
				break
			}
			want, end = append(want, b...), b.NextOffset()
		}
		if log := r.open().log("t"); log.Err() == nil || hasCatalog {
			r.wantContent(log, want)
		} else {
			r.wantErr(log.Err(), disk.ErrCorrupt)
			equal(t, "the file is kept", bytes.Equal(r.readFile(file), content), true)
		}
	})
}
