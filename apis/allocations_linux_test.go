//go:build !race

package apis_test

import (
	"math"
	"slices"
	"testing"
)

// Segments and their indexes grow in doubling steps, which allocate, so the best of a few stretches is what counts.
// The race detector is left out because it makes pools drop what they are given.
func TestSteadyRequestsAllocateNothing(t *testing.T) {
	for _, w := range slices.Concat(produces, fetches) {
		t.Run(w.name, func(t *testing.T) {
			trip, _ := w.prepare(startOnRealDisk(t))
			least := math.Inf(1)
			for stretch := 0; stretch < 20 && least > 0; stretch++ {
				least = min(least, testing.AllocsPerRun(50, trip))
			}
			equal(t, "allocations per request", least, 0)
		})
	}
}
