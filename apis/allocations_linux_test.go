//go:build !race

package apis_test

import (
	"slices"
	"testing"
)

// The race detector makes pools drop what they are given. The average is rounded down, which forgives the
// occasional growth of a segment.
func TestSteadyRequestsAllocateNothing(t *testing.T) {
	for _, w := range slices.Concat(produces, fetches) {
		t.Run(w.name, func(t *testing.T) {
			trip, bytes := w.prepare(startOnRealDisk(t))
			for range min(300, 16<<20/bytes) { // past the small first steps of preallocation
				trip()
			}
			equal(t, "allocations per request", testing.AllocsPerRun(100, trip), 0)
		})
	}
}
