package main

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/klamm-io/klamm/internal/config"
)

// heapShare is how much of a container's memory Go may use before it collects harder. The rest is for the page cache.
const heapShare = 0.75

// containerMemory is replaced by tests, which cannot count on a cgroup of their own.
var containerMemory memlimit.Provider = memlimit.FromCgroup

// limitMemory returns Go's memory limit, after fitting it to the container unless GOMEMLIMIT is set.
func limitMemory() int64 {
	// Without a cgroup that can be read, the limit stays.
	limit, _ := memlimit.Set(memlimit.WithProvider(containerMemory), memlimit.WithRatio(heapShare))
	return limit
}

// leaveProcessorSpare is needed because a busy event loop otherwise starves every other goroutine's sockets.
func leaveProcessorSpare(loops int) {
	if runtime.GOMAXPROCS(0) <= loops {
		runtime.GOMAXPROCS(loops + 1)
	}
}

// announceAsKafka prints, at any level of logging, what Testcontainers and others wait for in the output of Kafka's image.
func announceAsKafka(w io.Writer, settings *config.Broker) {
	const line = "Kafka Server started: Transitioning from RECOVERY to RUNNING"
	if settings.LogJSON {
		slog.New(slog.NewJSONHandler(w, nil)).Info(line)
	} else {
		fmt.Fprintln(w, line)
	}
}
