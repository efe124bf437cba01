// Package sim runs a whole cluster of real nodes in one process, on virtual time, under faults that follow from a seed.
//
// A seed fixes the cluster's shape, the faults and what a power cut spares. It does not fix the order in which
// goroutines run, so a failure may take a few replays to come back. Nothing here may sleep inside a disk operation:
// a goroutine that waits for a mutex stops virtual time.
package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
)

// episodes is how many groups of overlapping faults a seed has.
const episodes = 3

// Outcome is how a simulation went.
type Outcome struct {
	// Err is nil if the cluster healed, its replicas agree, and the history has no anomaly.
	Err     error
	Layout  string
	History *history.History
	// Logs is what all nodes logged, in the order of time.
	Logs string
}

// world is one simulation.
type world struct {
	layout
	network           *network
	store             *objectstest.Memory
	machines, brokers []*machine
	history           *history.History
	logs              logs
	nodes             sync.WaitGroup

	// striking ends with the last fault.
	striking context.Context
	// damaged is the one machine that may have lost data which it has not yet got back.
	damaged *machine
	// rotten says that a fault has harmed files, which may have yet to be repaired.
	rotten atomic.Bool
	// consumed is how far the consumer of the pruned partition has read. No deletion goes further.
	consumed atomic.Int64
	// delivered has the offsets that the share group has had.
	delivered sync.Map

	mu       sync.Mutex
	failures []error
	// deletable is the offset below which a deletion in the pruned partition has been asked for.
	deletable int64
}

// Run simulates one seed. It must be called inside a testing/synctest bubble.
func Run(seed uint64) Outcome {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{layout: chooseLayout(random), history: history.New(), store: objectstest.NewMemory(seed)}
	w.network = newNetwork(fork(random), w.latency)
	if err := w.build(); err != nil {
		return Outcome{Err: err, History: w.history}
	}
	whole, err := w.exercise(random)
	if w.switchOff(); err == nil {
		err = w.compareFiles(whole)
	}
	w.fail(err)
	w.fail(w.history.Verdict())
	return Outcome{Err: errors.Join(w.failures...), Layout: w.describe(), History: w.history, Logs: w.logs.text.String()}
}

func (w *world) exercise(random *rand.Rand) (whole []contents, err error) {
	operator := w.newClient(fork(random))
	defer operator.close()
	if err := eventually(w.checkReady); err != nil {
		return whole, err
	}
	if err := w.createTopics(operator); err != nil {
		return whole, err
	}
	running, stopLoad := context.WithCancel(context.Background())
	striking, stopFaults := context.WithCancel(running)
	w.striking = striking
	awaitLoad := w.startLoad(running, random)
	for episode := 1; episode <= episodes && err == nil; episode++ {
		time.Sleep(between(random, 0, time.Second))
		if w.episode(fork(random)); episode == episodes {
			stopFaults()
		}
		// Without a rest, the next faults meet a cluster that is still recovering.
		if rest := random.IntN(2) == 0; rest || episode == episodes {
			err = w.awaitHealth(operator)
		}
	}
	stopFaults()
	stopLoad()
	time.Sleep(brokerTimeout) // for requests that their clients gave up on
	awaitLoad()
	if err == nil {
		err = w.awaitHealth(operator)
	}
	if err == nil && w.tiered {
		err = w.awaitTidyStore(random)
	}
	whole, failure := w.readEverything(random)
	return whole, errors.Join(err, failure, w.drainQueue(random, whole))
}

func (w *world) switchOff() {
	for _, m := range w.machines {
		m.halt(killed)
	}
	w.nodes.Wait()
}

func (w *world) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.failures = append(w.failures, err)
	}
}

// stall is a client's long pause, which ends with the faults.
func (w *world) stall(length time.Duration) { await.Sleep(w.striking, length) }

// fork gives a goroutine a source of its own, so that what it draws does not depend on when it runs.
func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1)).Truncate(time.Millisecond)
}

// sinceMidnight is how long the simulation has run.
func sinceMidnight() time.Duration { return time.Since(time.Now().Truncate(24 * time.Hour)) }

// logs gathers the logs of all nodes.
type logs struct {
	mu   sync.Mutex
	text strings.Builder
}

// runLog is the log of one run, which hears nothing once that is over.
type runLog struct {
	*machine
	alive context.Context
}

// Write fails the seed for what no node may log, and puts the history's kind of time in place of the date.
func (l runLog) Write(line []byte) (int, error) {
	switch {
	case l.alive.Err() != nil:
		return len(line), nil
	case bytes.Contains(line, []byte("a bug in the broker")):
		l.world.fail(fmt.Errorf("%s has recovered from a panic: see its log", l.machine))
	case bytes.Contains(line, []byte("replica is damaged")) && !l.spoiled.Load():
		l.world.fail(fmt.Errorf("%s has found damage on a sound disk: see its log", l.machine))
	}
	l.world.logs.mu.Lock()
	defer l.world.logs.mu.Unlock()
	_, rest, _ := bytes.Cut(line, []byte(" "))
	fmt.Fprintf(&l.world.logs.text, "%8.3f %s", sinceMidnight().Seconds(), rest)
	return len(line), nil
}
