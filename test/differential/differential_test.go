// Package differential_test sends the same requests to Klamm and to Apache Kafka, and compares the replies.
//
// A script runs once against each, and only sends: it asserts nothing, since Kafka's transcript is what is expected.
// A difference fails the run unless a file of testdata lists it.
package differential_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var (
	firstSeed = flag.Uint64("differential.first", 1, "the first seed of the random scripts")
	seeds     = flag.Uint64("differential.seeds", 2, "how many seeds each random script runs with")
	steps     = flag.Int("differential.steps", 200, "how many steps a random script takes")
	show      = flag.Bool("differential.show", false, "log Kafka's whole transcript")
	hold      = flag.Duration("differential.hold", 0, "run no script, but keep the Kafka of the set-up that -run names for this long")
	attach    = flag.Bool("differential.attach", false, "use the Kafka that another run holds, and start only Klamm")
)

type script struct {
	name string
	run  func(*client)
	seed uint64
}

// script adds a script. Those of a set-up run one at a time, so one may change what is shared if it puts that back.
func (s *setup) script(name string, run func(*client)) {
	s.scripts = append(s.scripts, script{name: name, run: run})
}

// random adds a script that runs once for each seed. It draws on the client's rand, and takes *steps steps.
func (s *setup) random(name string, run func(*client)) {
	s.randomScripts = append(s.randomScripts, script{name: name, run: run})
}

func (s *setup) everyScript() []script {
	scripts := s.scripts
	for _, random := range s.randomScripts {
		for n := range *seeds {
			seed := *firstSeed + n
			scripts = append(scripts, script{fmt.Sprintf("%s-seed-%d", random.name, seed), random.run, seed})
		}
	}
	return scripts
}

func TestAgainstKafka(t *testing.T) {
	deliberate, covered := readDeliberate(t), newCoverage()
	notRun := 0
	for _, s := range setups {
		notRun += len(s.everyScript())
		t.Run(s.name, func(t *testing.T) {
			if *hold > 0 {
				s.holdKafka(t)
				return
			}
			kafka, klamm := s.startPair(t)
			covered.expect(t, kafka, klamm)
			for _, script := range s.everyScript() {
				t.Run(script.name, func(t *testing.T) {
					notRun--
					want, got := script.runOnBoth(t, kafka, klamm)
					covered.add(want)
					deliberate.judge(t, s.name+"/"+script.name, want, got)
				})
			}
		})
	}
	if notRun > 0 {
		t.Logf("%d scripts did not run, so coverage and stale differences are not checked", notRun)
		return
	}
	covered.check(t)
	deliberate.checkEachOccurred(t)
}

func (s script) runOnBoth(t *testing.T, kafka, klamm *cluster) (want, got []step) {
	prefix := fmt.Sprintf("d%08x-", rand.Uint32())
	var both sync.WaitGroup
	for side, steps := range map[*cluster]*[]step{kafka: &want, klamm: &got} {
		both.Go(func() {
			c := newClient(side, prefix, s.seed)
			defer func() { *steps = c.steps }()
			if err := c.run(s.run); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if *show {
		for _, step := range want {
			t.Logf("%s: %s", step.title(), step.reply)
		}
	}
	return want, got
}

// run turns a panic into an error, since a script may index a reply that one broker leaves empty.
func (c *client) run(script func(*client)) (err error) {
	defer func() {
		c.closeAll()
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s, after %d steps: %v\n%s", c.cluster.program, len(c.steps), cause, debug.Stack())
		}
	}()
	script(c)
	return nil
}

// must runs requests that are not compared.
func (c *cluster) must(t *testing.T, requests func(*client)) {
	t.Helper()
	broker.Must(t, newClient(c, sharedPrefix, 0).run(requests))
}
