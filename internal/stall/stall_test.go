package stall_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/stall"
)

func TestOnlyWorkThatDoesNotFinishIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter stall.Meter
		after := func(step func(), want time.Duration) {
			t.Helper()
			step()
			meter.Stalled()
			time.Sleep(time.Second)
			if got := meter.Stalled(); got != want {
				t.Fatalf("stalled for %v, want %v", got, want)
			}
		}
		after(func() {}, 0)
		after(meter.Begin, time.Second)
		after(meter.Begin, 2*time.Second)
		after(meter.End, time.Second)
		after(meter.End, 0)
	})
}
