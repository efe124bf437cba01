package main

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestGarbageIsDueOnlyWhenTheProcessHasGrownAndIsCalm(t *testing.T) {
	const busy, calm = calmInterval, calmInterval / 10
	watch := garbageWatch{kept: 400 << 20}
	for _, step := range []struct {
		what    string
		cpu     time.Duration
		heldMiB uint64
		want    bool
	}{
		{"grown by less than half", calm, 599, false},
		{"in a burst", busy, 1200, false},
		{"after the burst", calm, 1200, true},
		{"shrunk by itself", calm, 40, false},
		{"doubled, by little", calm, 80, false},
		{"grown from its smallest", calm, 110, true},
	} {
		if got := watch.due(watch.lookedAt.Add(calmInterval), watch.cpu+step.cpu, step.heldMiB<<20); got != step.want {
			t.Errorf("%s: due is %v", step.what, got)
		}
	}
}

func TestTheMemoryOfABurstIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burstBytes = 512 << 20
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go returnGarbage(ctx)
		synctest.Wait()
		burst := make([]byte, burstBytes)
		peak := heldBytes()
		runtime.KeepAlive(burst)
		time.Sleep(10 * calmInterval)
		if held := heldBytes(); held+burstBytes/2 > peak {
			t.Errorf("%d MiB are held after a burst to %d", held>>20, peak>>20)
		}
	})
}
