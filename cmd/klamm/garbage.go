package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/await"
)

const (
	// The process is calm when it has used less than calmCores for a calmInterval.
	calmInterval = 5 * time.Second
	calmCores    = 0.25
	// minGrowthBytes is the least that is worth a collection.
	minGrowthBytes = 64 << 20
)

// returnGarbage gives the system back the memory of a start, and then of each burst of work once it is over. Go by
// itself keeps twice the heap that was live at its last collection, and an idle process goes minutes without one.
func returnGarbage(ctx context.Context) {
	debug.FreeOSMemory()
	watch := garbageWatch{lookedAt: time.Now(), cpu: cpuTime()}
	for await.Sleep(ctx, calmInterval) {
		if watch.due(time.Now(), cpuTime(), heldBytes()) {
			debug.FreeOSMemory()
			watch.kept = heldBytes()
		}
	}
}

// A garbageWatch decides when to collect.
type garbageWatch struct {
	lookedAt time.Time
	cpu      time.Duration // used until then
	kept     uint64        // the least that the process has held since it last gave memory back
}

// due asks for growth by half, so that steady garbage is collected about twice as often as Go would do it, at most.
func (w *garbageWatch) due(now time.Time, cpu time.Duration, held uint64) bool {
	calm := (cpu - w.cpu).Seconds() < calmCores*now.Sub(w.lookedAt).Seconds()
	w.lookedAt, w.cpu, w.kept = now, cpu, min(w.kept, held)
	return calm && held-w.kept >= max(minGrowthBytes, w.kept/2)
}

// heldBytes is what Go has from the system.
func heldBytes() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
