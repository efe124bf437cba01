package mirror

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func sourceBatch(offset int64, epoch int32, producer int64, records int) batch.View {
	var builder batch.Builder
	for range records {
		builder.Add(nil, []byte("value"))
	}
	b := builder.Finish(&batch.Producer{ID: producer}, 1)
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(epoch)
	return b
}

// withoutGaps checks that a splice can be appended to a log, and returns its batches that are no gaps.
func withoutGaps(t interface{ Fatalf(string, ...any) }, s *splice, end int64, epoch int32) (kept []byte) {
	for rest := batch.View(s.batches); len(rest) > 0; rest = rest[rest.Size():] {
		b := rest[:rest.Size()]
		if err := errors.Join(b.CheckHeader(), b.Verify()); err != nil || b.BaseOffset() != end || b.LeaderEpoch() < epoch {
			t.Fatalf("offset %d of epoch %d follows %d of epoch %d: %v", b.BaseOffset(), b.LeaderEpoch(), end, epoch, err)
		}
		if end, epoch = b.NextOffset(), b.LeaderEpoch(); !b.IsGap() {
			kept = append(kept, b...)
		}
	}
	if s.end != end {
		t.Fatalf("the splice ends at %d, and says %d", end, s.end)
	}
	return kept
}

func TestASpliceKeepsEveryWholeBatchAndLeavesNoGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.Int64Range(0, 1<<40).Draw(t, "end")
		var fetched, whole []byte
		var highest int64
		next, epoch := first, int32(0)
		for range rapid.IntRange(0, 8).Draw(t, "batches") {
			next += rapid.SampledFrom([]int64{0, 0, 1, 1000, batch.MaxGap, 5<<30 + 1}).Draw(t, "gap")
			epoch += rapid.Int32Range(0, 2).Draw(t, "elections")
			producer := rapid.SampledFrom([]int64{0, 7, 1 << 50, maxProducerID}).Draw(t, "producer")
			b := sourceBatch(next, epoch, producer, rapid.IntRange(1, 3).Draw(t, "records"))
			if whole, next = append(whole, b...), b.NextOffset(); producer != maxProducerID {
				highest = max(highest, producer+1)
			}
		}
		cut := sourceBatch(next, epoch, 1<<60, 2)
		fetched = slices.Concat(whole, cut[:rapid.IntRange(0, len(cut)-1).Draw(t, "cut")])
		s := splice{end: first}
		if err := s.add(fetched, epoch+1); err != nil || s.producerIDs != highest || s.end != next {
			t.Fatalf("the splice ends at %d with ids below %d, not %d and %d: %v", s.end, s.producerIDs, next, highest, err)
		}
		if !bytes.Equal(withoutGaps(t, &s, first, 0), whole) {
			t.Fatalf("the batches have changed")
		}
	})
}

func TestASpliceStopsAtWhatCannotFollow(t *testing.T) {
	old, damaged := sourceBatch(12, 3, 1, 1), sourceBatch(12, 3, 1, 1)
	old[magicAt], damaged[len(damaged)-2] = 1, 'x'
	for name, test := range map[string]struct {
		bad   batch.View
		halts bool
	}{
		"an offset that has been copied": {sourceBatch(11, 3, 1, 2), true},
		"an earlier epoch":               {sourceBatch(12, 2, 1, 1), true},
		"our own epoch":                  {sourceBatch(12, 5, 1, 1), true},
		"too long a jump":                {sourceBatch(13+maxGap, 3, 1, 1), true},
		"an old format":                  {old, true},
		"a bad checksum":                 {damaged, false},
	} {
		s, good := splice{end: 10}, sourceBatch(10, 3, 1, 2)
		err := s.add(slices.Concat(good, test.bad), 5)
		if _, halts := errors.AsType[halt](err); err == nil || halts != test.halts || !bytes.Equal(s.batches, good) {
			t.Errorf("%s gave %v, and %d bytes", name, err, len(s.batches))
		}
	}
}

func TestASpliceTakesNoGapThatCouldHideAMarker(t *testing.T) {
	marker := func(offset int64) batch.View {
		b := (&batch.Marker{Producer: batch.Producer{ID: 1}}).Batch(1)
		b.SetBaseOffset(offset)
		return b
	}
	for name, test := range map[string]struct {
		fetched []byte
		halts   bool
	}{
		"a gap":                  {marker(11), true},
		"an empty batch":         {batch.Gap(10, 11, 0), true},
		"an emptied marker":      {new(batch.Sieve).Empty(marker(10)), true},
		"a gap after the marker": {slices.Concat(marker(10), sourceBatch(20, 0, 1, 1)), false},
	} {
		s := splice{end: 10, exposed: map[int64]bool{1: true}}
		if _, halts := errors.AsType[halt](s.add(test.fetched, 1)); halts != test.halts || halts && s.end != 10 {
			t.Errorf("%s: halts is %t, at offset %d", name, halts, s.end)
		}
	}
}

func TestASpliceCoversAGapThatTheLogHasAndBoundsItsOwn(t *testing.T) {
	s := splice{end: 10, covered: 5}
	if err := s.add(batch.Gap(5, 10, 1), 2); err != nil || s.covered != 10 || len(s.batches) > 0 {
		t.Errorf("it covers up to %d with %d bytes: %v", s.covered, len(s.batches), err)
	}
	jumps := slices.Concat(sourceBatch(maxGap, 1, 1, 1), sourceBatch(2*maxGap, 1, 1, 1), sourceBatch(3*maxGap, 1, 1, 1))
	if err := s.add(jumps, 2); err != nil || s.end != 2*maxGap+1 || s.covered != s.end {
		t.Errorf("it ends at %d, and covers up to %d: %v", s.end, s.covered, err)
	}
}

func FuzzSplice(f *testing.F) {
	f.Add([]byte(slices.Concat(batch.Gap(0, 9, 0), sourceBatch(10, 3, 1, 2), sourceBatch(1<<33, 4, 1, 1))))
	f.Fuzz(func(t *testing.T, fetched []byte) {
		s := splice{end: 5}
		_ = s.add(batchtest.Resealed(fetched), 5) // what it keeps must be sound either way
		withoutGaps(t, &s, 5, 0)
	})
}
