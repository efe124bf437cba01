//go:build !race

package apis_test

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Segments and their indexes grow in doubling steps, which allocate, so the best of a few stretches is what counts.
// The race detector is left out because it makes pools drop what they are given.
func TestSteadyRequestsAllocateNothing(t *testing.T) {
	for _, w := range slices.Concat(produces, fetches) {
		t.Run(w.name, func(t *testing.T) { w.expectNoAllocations(startOnRealDisk(t)) })
	}
}

func TestACLsAndQuotasAllocateNothing(t *testing.T) {
	for _, w := range []workload{produces[0], produces[2], fetches[0], fetches[3]} {
		t.Run(w.name, func(t *testing.T) {
			admin := startOnRealDisk(t, withLogins(standardAuthorizer, "super.users=User:alice")...).as(asAlice)
			admin.allow("bob", kmsg.ACLOperationAll, "events")
			for _, key := range []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage"} {
				admin.setQuota("bob", key, 1e12)
			}
			w.expectNoAllocations(admin.another().as(asBob))
		})
	}
}

func (w workload) expectNoAllocations(c *client) {
	trip, _ := w.prepare(c)
	least := math.Inf(1)
	for stretch := 0; stretch < 20 && least > 0; stretch++ {
		least = min(least, testing.AllocsPerRun(50, trip))
	}
	equal(c, "allocations per request", least, 0)
}
