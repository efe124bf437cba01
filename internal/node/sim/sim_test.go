package sim_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/node/sim"
)

const (
	// stuck is how much real time a seed gets. A wait for a mutex stops virtual time, so no timer in the bubble can tell.
	stuck = 5 * time.Minute
	// seedsPerProcess makes the start of a process cheap beside its work.
	seedsPerProcess = 50
	// announcement comes before the output of each seed.
	announcement = "Simulating seed "
)

var (
	first     = flag.Uint64("sim.first", 1, "the first seed")
	seeds     = flag.Uint64("sim.seeds", 8, "how many seeds to run")
	reports   = flag.String("sim.reports", "", "a directory for the reports of failed seeds, instead of the output")
	reportAll = flag.Bool("sim.all", false, "report the seeds that pass too")
	here      = flag.Bool("sim.here", false, "run the seeds in turn in this process, as a profile needs")
)

// The seeds run in processes of their own, so that one which panics or hangs takes no other with it.
func TestAClusterUnderFaultsKeepsItsPromises(t *testing.T) {
	end := *first + *seeds
	if *here || *seeds == 1 {
		for seed := *first; seed < end && !t.Failed(); seed++ {
			simulate(t, seed)
		}
		return
	}
	var processes errgroup.Group
	var ran, failed atomic.Uint64
	cores := runtime.GOMAXPROCS(0)
	processes.SetLimit(cores)
	share := max(1, min(seedsPerProcess, *seeds/uint64(cores)))
	for from := *first; from < end; from += share {
		// One thread is cheaper by a sixth, but only more let goroutines meet between two points where they wait.
		threads := []int{2, 1, 1, 1, 1}[(from-*first)/share%5]
		processes.Go(func() error {
			for next, until := from, min(from+share, end); next < until; {
				begun, passed := delegate(t, next, until-next, threads)
				if next += begun; !passed {
					failed.Add(1)
				}
				t.Logf("%d of %d seeds have run, and %d have failed", ran.Add(begun), *seeds, failed.Load())
			}
			return nil
		})
	}
	_ = processes.Wait() // they report to t
}

// delegate has another process run seeds until one fails, and returns how many it began.
func delegate(t *testing.T, from, count uint64, threads int) (begun uint64, passed bool) {
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name(), "-sim.here", "-sim.reports", *reports,
		fmt.Sprint("-sim.first=", from), fmt.Sprint("-sim.seeds=", count), fmt.Sprint("-sim.all=", *reportAll))
	process.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", threads))
	output, err := process.CombinedOutput()
	if *reportAll {
		t.Logf("%s", output)
	}
	if err == nil {
		return count, true
	}
	bySeed := strings.Split(string(output), announcement)
	begun = max(1, uint64(len(bySeed)-1))
	seed, last := from+begun-1, bySeed[len(bySeed)-1]
	t.Errorf("seed %d fails; replay it with GOMAXPROCS=%d make sim FIRST=%[1]d SEEDS=1", seed, threads)
	if process.ProcessState.ExitCode() == 1 {
		t.Log(last)
	} else {
		keep(t, fmt.Sprintf("seed-%d-crash.txt", seed), fmt.Sprintf("Its process ended with %v, in seed %s", err, last))
	}
	return begun, false
}

func simulate(t *testing.T, seed uint64) {
	debug.SetTraceback("all")
	debug.SetGCPercent(400)
	fmt.Print(announcement, seed, "\n")
	defer time.AfterFunc(stuck, func() { panic(fmt.Sprint("seed ", seed, " is stuck")) }).Stop()
	synctest.Test(t, func(t *testing.T) {
		outcome := sim.Run(seed)
		fmt.Println(outcome.History.Summary())
		if outcome.Err != nil {
			t.Error(outcome.Err)
		}
		if outcome.Err != nil || *reportAll {
			keep(t, fmt.Sprintf("seed-%d.txt", seed), fmt.Sprintf("Seed %d: %s\n%v\n\nFaults:\n%s\nHistory:\n%s\nLogs:\n%s",
				seed, outcome.Layout, outcome.Err, outcome.History.Notes(), outcome.History, outcome.Logs))
		}
	})
}

func keep(t *testing.T, name, report string) {
	if *reports == "" {
		fmt.Println(report)
		return
	}
	path := filepath.Join(*reports, name)
	if err := os.WriteFile(path, []byte(report), 0o644); err != nil {
		t.Error(err)
	}
	t.Log("its report is in", path)
}
