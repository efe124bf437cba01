package segstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/segstore"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

func (r *rig) jump(by time.Duration) { r.jumped.Add(int64(by)) }

// perishables returns a function that says which are left of a record, a producer and a tombstone, all kept for a day.
func (r *rig) perishables() (left func() string) {
	r.compacting().topic.DeleteRetentionMillis = day.Milliseconds()
	table := r.put(r.perBatch(), "a=1", "a", "b=1")
	r.clean(table)
	table.SetGate(never)
	r.topic.Compact, r.topic.Delete, r.topic.RetentionMillis = false, true, day.Milliseconds()
	events := r.log("events")
	r.must(send(events, sequenced(1, 0, 0, 1).Bytes()).Err)
	return func() string {
		return fmt.Sprint(events.End()-events.Start(), events.Producers(), len(r.consume(table))-1)
	}
}

const allLeft, noneLeft = "1 1 1", "0 0 0"

func TestAJumpOfTheClockThatIsPutRightExpiresNothing(t *testing.T) {
	for _, by := range []time.Duration{year, -year} {
		scenario(t, func(t *testing.T, r *rig) {
			left := r.perishables()
			for range 2 {
				r.jump(by)
				pass(50 * time.Minute)
				r.jump(-by)
				pass(10 * time.Minute)
				equal(t, fmt.Sprint("after a jump by ", by), left(), allLeft)
			}
			pass(day)
			equal(t, "a day later", left(), noneLeft)
		})
	}
}

func TestAJumpOfTheClockCountsOnceItHasLastedAnHour(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		left := r.perishables()
		r.jump(time.Hour)
		pass(50 * time.Minute)
		r.jump(year) // which has an hour of its own
		pass(50 * time.Minute)
		equal(t, "within the hour", left(), allLeft)
		pass(20 * time.Minute)
		equal(t, "after it", left(), noneLeft)
	})
}

func TestExpiryGoesOnWhileAJumpOfTheClockIsDoubted(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		left := r.perishables()
		pass(day - 10*time.Minute)
		r.jump(year)
		pass(20 * time.Minute)
		equal(t, "left", left(), noneLeft)
	})
}

func TestWhatIsStampedWhileTheClockIsBehindOutlastsItsReturn(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.LogAppendTime, r.topic.RetentionMillis = true, day.Milliseconds()
		log := r.open().log("t")
		r.jump(-year)
		a := &segstore.Append{Batch: batchtest.Batch{ProducerID: 1, Records: batchtest.Values("a")}.Bytes()}
		log.Append([]*segstore.Append{a}, 0, now()-year.Milliseconds())
		log.Commit(log.End())
		pass(10 * time.Minute)
		r.jump(year)
		pass(50 * time.Minute)
		equal(t, "start and producers", fmt.Sprint(log.Start(), log.Producers()), "0 1")
	})
}
