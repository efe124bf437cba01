package main

import (
	"io/fs"
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestGosMemoryLimitFollowsTheContainerUnlessOneIsGiven(t *testing.T) {
	for name, c := range map[string]struct {
		variable     string
		before, want int64
		failure      error
	}{
		"a container":       {before: math.MaxInt64, want: 3 << 30},
		"GOMEMLIMIT":        {variable: "8GiB", before: 8 << 30, want: 8 << 30},
		"no limit":          {before: math.MaxInt64, want: math.MaxInt64, failure: memlimit.ErrNoLimit},
		"no cgroup to read": {before: math.MaxInt64, want: math.MaxInt64, failure: fs.ErrPermission},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOMEMLIMIT", c.variable)
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(c.before))
			defer func(real memlimit.Provider) { containerMemory = real }(containerMemory)
			containerMemory = func() (uint64, error) { return 4 << 30, c.failure }
			if told, set := limitMemory(), debug.SetMemoryLimit(-1); told != c.want || set != c.want {
				t.Errorf("the settings are told %d and Go has %d, want %d", told, set, c.want)
			}
		})
	}
}

func TestOneProcessorIsLeftBesideTheLoopsAndNoneIsTakenAway(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct{ processors, loops, want int }{{1, 1, 2}, {2, 1, 2}, {2, 4, 5}, {8, 2, 8}, {1, 0, 1}} {
		runtime.GOMAXPROCS(c.processors)
		if leaveProcessorSpare(c.loops); runtime.GOMAXPROCS(0) != c.want {
			t.Errorf("%d processors and %d loops gave %d, want %d", c.processors, c.loops, runtime.GOMAXPROCS(0), c.want)
		}
	}
}
