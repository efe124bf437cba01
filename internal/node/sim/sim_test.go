package sim_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/node/sim"
)

// stuck is how much real time a seed gets. A wait for a mutex stops virtual time, so no timer in the bubble can tell.
const stuck = 2 * time.Minute

var (
	first     = flag.Uint64("sim.first", 1, "the first seed")
	seeds     = flag.Uint64("sim.seeds", 8, "how many seeds to run")
	reports   = flag.String("sim.reports", "", "a directory for the reports of failed seeds, instead of the output")
	reportAll = flag.Bool("sim.all", false, "report the seeds that pass too")
)

func TestMain(m *testing.M) {
	debug.SetTraceback("all")
	debug.SetGCPercent(400)
	m.Run()
}

func TestAClusterUnderFaultsKeepsItsPromises(t *testing.T) {
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			defer time.AfterFunc(stuck, func() { panic(fmt.Sprint("seed ", seed, " is stuck")) }).Stop()
			// With GODEBUG=tracebacklabels=1, the trace of a goroutine that panics names its seed.
			pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
				synctest.Test(t, func(t *testing.T) { report(t, seed, sim.Run(seed)) })
			})
		})
	}
}

func report(t *testing.T, seed uint64, outcome sim.Outcome) {
	if t.Log(outcome.History.Summary()); outcome.Err != nil {
		t.Errorf("seed %d fails; replay it with make sim FIRST=%[1]d SEEDS=1\n%v", seed, outcome.Err)
	} else if !*reportAll {
		return
	}
	text := fmt.Sprintf("Seed %d: %s\n%v\n\nFaults:\n%s\nHistory:\n%s\nLogs:\n%s",
		seed, outcome.Layout, outcome.Err, outcome.History.Notes(), outcome.History, outcome.Logs)
	if *reports == "" {
		t.Log(text)
		return
	}
	path := filepath.Join(*reports, fmt.Sprintf("seed-%d.txt", seed))
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Log("its faults, history and logs are in", path)
}
