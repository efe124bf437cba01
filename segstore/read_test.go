package segstore_test

import (
	"bytes"
	"testing"

	"github.com/klamm-io/klamm/segstore"
)

func TestAWholeSegmentIsReadWithoutItsIndex(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes = 1 << 20
		want := r.fill(r.open().log("t"), 5, 2000)
		log := r.restart().log("t")
		want = append(want, r.fill(log, 1, 2000)...) // which opens the file, and leaves the earlier index in the catalog
		query := segstore.Query{Limit: log.End(), MaxBytes: int64(len(want))}
		got, more, err := read(log, query)
		if r.must(err); more || !bytes.Equal(got, want) {
			t.Errorf("read %d of %d bytes, and more is %v", len(got), len(want), more)
		}
		query.MaxBytes--
		_, _, err = read(log, query)
		r.wantErr(err, segstore.ErrWouldBlock)
	})
}
