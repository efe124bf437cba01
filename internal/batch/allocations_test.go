//go:build !race

package batch_test

import (
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
)

// The race detector is left out because it makes pools drop what they are given.
func TestSteadyAdmissionAllocatesNothing(t *testing.T) {
	validator, rules := batch.NewValidator(limit), lenient()
	for _, form := range forms() {
		small, large := form.encode(events(150)), form.encode(events(11_000))
		allocations := testing.AllocsPerRun(10, func() {
			_, errSmall := validator.TryAdmit(small, rules, now)
			_, errLarge := validator.Admit(large, rules, now)
			if errSmall != nil || errLarge != nil {
				t.Fatal(form.name, errSmall, errLarge)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", form.name, allocations)
		}
	}
}
