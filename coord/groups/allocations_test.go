//go:build !race

package groups

import (
	"testing"

	"github.com/klamm-io/klamm/coord"
)

// The race detector has allocations of its own.
func TestASteadyCommitAllocatesNothingInTheMachine(t *testing.T) {
	d := drive(t)
	asked, _ := readOffsetCommit(commitOf("g", "a", 1))
	asked.partitions[0].metadata = "the same every time"
	fold := coord.NewFold(d.Machine, 0, func(coord.Entry) {}, nil)
	op := func(s *coord.Step) { d.Machine.commit(s, &asked) }
	equal(t, "allocations", testing.AllocsPerRun(10, func() {
		wantError(t, "step", fold.Run(coord.Step{Image: d.Image, Settings: d.Settings}, -1, op), nil)
	}), 0)
	d.wantOffset("g", "a", 1)
}
