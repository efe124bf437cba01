package segstore_test

import (
	"testing"

	"github.com/klamm-io/klamm/segstore"
)

func TestAReaderOfAColdSegmentKeepsToWorkersUntilAllAheadIsCached(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes = 1 << 30
		log := r.open().log("t")
		r.fill(log, 10, 10_000)
		r.must(log.Sync())
		try := func(maxBytes int64, mayBlock bool) error {
			_, _, err := read(log, segstore.Query{Limit: log.End(), MaxBytes: maxBytes, AtLeastOne: true, MayBlock: mayBlock})
			return err
		}
		r.must(try(1, false))
		r.disk.Evict()
		r.wantErr(try(1, false), segstore.ErrWouldBlock)
		r.must(try(1, true))
		r.wantErr(try(1, false), segstore.ErrWouldBlock)
		r.must(try(1<<20, true))
		r.must(try(1, false))
	})
}
