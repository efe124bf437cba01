package batch

import (
	"math"
	"slices"
	"testing"
)

// FuzzSkim holds the fast path to the careful reader: it may pass only what that passes, and must learn the same.
func FuzzSkim(f *testing.F) {
	f.Add(slices.Concat(
		[]byte{16, 0, 0x81, 1, 0, 2, 'k', 0, 0},
		[]byte{24, 0, 4, 2, 1, 2, 'v', 4, 2, 'h', 1, 0, 0},
		[]byte{12, 0, 0, 4, 1, 1, 0},
		make([]byte, skimBytes)))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := survey{minDelta: math.MaxInt64, maxDelta: math.MinInt64}
		want := got
		rest := got.skim(data)
		for passed := data[:len(data)-len(rest)]; len(passed) > 0; want.count++ {
			rec, next, ok := readRecord(passed)
			if !ok || int(rec.offsetDelta) != want.count {
				t.Fatalf("skim passed the bad record %d", want.count)
			}
			want.note(rec.timestampDelta)
			want.lacksKey = want.lacksKey || rec.key == nil
			passed = next
		}
		// Skim may already have seen that the record it stopped at has no key.
		if rec, _, ok := readRecord(rest); got.lacksKey && len(rest) > 0 && (!ok || rec.key == nil) {
			want.lacksKey = true
		}
		if got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
