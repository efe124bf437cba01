package segstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestManyLogsWaitForTheDeviceTogether(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const logs, delay = 64, time.Millisecond
		writeAll := func() {
			for i := range logs {
				r.fill(r.log(fmt.Sprint(i)), 2, 3000)
			}
		}
		// The clock is virtual, so it counts the truncations that came one after another.
		inTurn := func(act func()) int {
			r.on(".log", func() error { time.Sleep(delay); return nil }, memdisk.Truncate)
			began := time.Now()
			act()
			return int(time.Since(began) / delay)
		}
		r.open()
		writeAll()
		r.kill()
		equal(t, "waits of a recovery", inTurn(func() { r.open() }), logs/16)
		writeAll()
		equal(t, "waits of a stop", inTurn(r.close), logs/16)
	})
}

func TestCheckpointsAmidTheRecoveryOfManyLogs(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes = 1000
		r.open()
		stored := make([][]byte, 40)
		for i := range stored {
			log := r.log(fmt.Sprint(i))
			r.fill(log, 1, 600)
			stored[i] = r.fill(log, 4, 600)
			r.must(log.DeleteBefore(1))
			stored[i] = append(stored[i], r.fill(log, 4, 600)...)
		}
		r.kill()
		r.broker.Storage.MaxUnsyncedBytes = 4000
		for _, interlude := range []func() *rig{r.open, func() *rig { return r.cutPower().open() }, r.restart} {
			interlude()
			for i, want := range stored {
				r.wantContent(r.log(fmt.Sprint(i)), want)
			}
		}
	})
}

func TestALogThatIsRarelyWrittenToHoldsOneBlock(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.fill(r.open().log("t"), 1, 10)
		for range 3 {
			r.restart()
			before := r.space().Free
			r.fill(r.log("t"), 1, 10)
			equal(t, "within a block", before-r.space().Free < 4096, true)
		}
	})
}
