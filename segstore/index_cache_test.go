package segstore_test

import (
	"runtime"
	"testing"
	"weak"
)

func TestTheIndexCacheDoesNotKeepWhatIsDeletedAlive(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes = 100
		r.open()
		r.fill(r.log("deleted"), 3, 100)
		pass(checkpointInterval)
		deleted := weak.Make(r.log("deleted"))
		r.log("deleted").Discard(true)
		pass(checkpointInterval)

		kept := r.log("kept")
		stored := r.fill(kept, 10, 100)
		pass(checkpointInterval)
		runtime.GC()
		equal(t, "the deleted log is collected", deleted.Value() == nil, true)
		r.wantContent(kept, stored)
	})
}
