package replica

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/segstore"
)

// burst appends batches of these sizes at once, so that they share messages. It returns them as content does.
func (b *broker) burst(sizes ...int) (content string) {
	now := time.Now().UnixMilli()
	var appends []*segstore.Append
	for i, size := range sizes {
		value := fmt.Sprint(b.log().End() + int64(i))
		batch := batchtest.Batch{Timestamp: now, Records: batchtest.Values(padded(value, size))}
		appends, content = append(appends, &segstore.Append{Batch: batch.Bytes()}), content+" "+value
	}
	b.partition().Append(appends, true, now, true)
	for _, a := range appends {
		b.rig.must(a.Err)
	}
	return content
}

// flood is more than Linux lets a socket hold.
func (b *broker) flood() (content string) { return b.burst(slices.Repeat([]int{500_000}, 24)...) }

// begin creates the topic, and has the value "a" committed.
func (w *wiredRig) begin(leader *broker) (content string) {
	w.createTopic()
	leader.write("a")
	w.wantCopies(leader, "a")
	return "a"
}

// slot changes whenever a follower has to subscribe again.
func (b *broker) slot() uint32 {
	f := b.partition().following.Load()
	f.link.mu.Lock()
	defer f.link.mu.Unlock()
	return f.slot
}

func TestLoopsCopyWhatFitsAndLeaveGrowthAndRollsToGoroutines(t *testing.T) {
	onBothDisks(t, func(w *wiredRig, b1, b2, b3 *broker) {
		content := w.begin(b1)
		slots := []uint32{b2.slot(), b3.slot()}
		for _, sizes := range [][]int{
			{10}, slices.Repeat([]int{1000}, 100), {copyBelowBytes, 10, pushBytes + 1, intakeReadBytes},
			slices.Repeat([]int{10_000}, 300), {10},
		} {
			content += b1.burst(sizes...)
			w.eventually("it is committed", func() bool { return b1.partition().HighWatermark() == b1.log().End() })
		}
		w.wantCopies(b1, content)
		equal(w, "subscriptions", []uint32{b2.slot(), b3.slot()}, slots)
		if _, segments := b2.log().Size(); segments < 3 || w.root == "" && w.loopWrites.Load() == 0 {
			w.Errorf("%d segments, and %d writes on loops", segments, w.loopWrites.Load())
		}
	})
}

func TestAFollowerThatStallsHoldsUpTheCommitButNotTheLoop(t *testing.T) {
	onBothDisks(t, func(w *wiredRig, b1, b2, b3 *broker) {
		content := w.begin(b1)
		b3.in.shut()
		content += b1.flood() + b1.burst(10)
		w.eventually("the other follower has all", func() bool { return b2.log().End() == b1.log().End() })
		equal(w, "high watermark", b1.partition().HighWatermark(), 1)
		b3.in.open()
		w.wantCopies(b1, content)
	})
}

func TestAColdReadForOneFollowerHoldsUpNoOther(t *testing.T) {
	wired(t, "", func(w *wiredRig, b1, b2, b3 *broker) {
		b3.out.shut()
		w.createTopic()
		b1.write("a")
		w.eventually("broker 2 has a", func() bool { return b2.log().End() == 1 })
		w.must(b1.log().Sync())
		b1.disk.Evict()

		var reading atomic.Bool
		var device gate
		device.shut()
		defer device.open()
		w.onRead.Store(new(func() { reading.Store(true); device.pass() }))
		b3.out.open()
		w.eventually("a is read for broker 3", func() bool { return reading.Load() || w.Failed() })
		b1.write("b")
		w.eventually("broker 2 has b", func() bool { return b2.log().End() == 2 })
		device.open()
		w.wantCopies(b1, "a b")
	})
}

func TestAStreamThatEndsInsideAMessageLosesNothing(t *testing.T) {
	onBothDisks(t, func(w *wiredRig, b1, _, b3 *broker) {
		w.cuts = []int64{messageBytes / 2, 2*messageBytes + 10, 100_000, pushBytes + 200_000}
		b3.out.shut()
		w.createTopic()
		b1.write("a")
		content := "a" + b1.flood()
		b3.out.open()
		w.wantCopies(b1, content)
		w.mu.Lock()
		defer w.mu.Unlock()
		equal(w, "cuts that are left", len(w.cuts), 0)
	})
}

func TestALeaderWithFullSocketsStepsDownAndDropsWhatItHadQueued(t *testing.T) {
	onBothDisks(t, func(w *wiredRig, b1, b2, b3 *broker) {
		w.begin(b1)
		b2.in.shut()
		b3.in.shut()
		b1.flood()
		w.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch = 2, p.LeaderEpoch+1 })
		b2.in.open()
		b3.in.open()
		b2.write("b")
		w.wantCopies(b2, "a b")
	})
}

// A socket refers to a file's pages until its peer has read them, and takes the rest of a range from the file only
// then. So the records that replace truncated ones must be written somewhere else.
func TestAStalledSocketNeverCarriesWhatReplacedTruncatedRecords(t *testing.T) {
	wired(t, t.TempDir(), func(w *wiredRig, b1, b2, b3 *broker) {
		w.tapping = true
		w.script(true, false) // however slow the machine, the ISR stays
		kept := w.begin(b1)
		b3.in.shut()
		kept += b1.burst(100_000) // more than the relay takes out of the socket
		w.eventually("broker 2 has what is kept", func() bool { return b2.log().End() == b1.log().End() })
		b2.in.shut()
		before := b1.Stats().BytesOut
		b1.burst(500_000)
		w.eventually("both streams are past the cut", func() bool { return b1.Stats().BytesOut > before+2*500_000 })
		b1.flood()

		b3.lagging = true
		w.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch = 2, p.LeaderEpoch+1 })
		b2.in.open()
		const mark = "replacement"
		content := kept
		for range 4 {
			value := strings.Repeat(mark, 40_000)
			b2.write(value)
			content += " " + value
		}
		w.eventually("broker 1 has replaced its tail", func() bool { return b1.log().LastEpoch() == 1 && b1.log().End() == b2.log().End() })

		slot := b3.slot()
		b3.in.open()
		w.eventually("the old subscription is over", func() bool { return b3.slot() != slot })
		w.mu.Lock()
		carried := bytes.Contains(w.tapped, []byte(mark))
		w.mu.Unlock()
		equal(w, "the old stream has carried new records", carried, false)
		equal(w, "last epoch of the stalled follower", b3.log().LastEpoch(), 0)
		b3.lagging = false
		w.commit()
		w.wantCopies(b2, content)
	})
}
