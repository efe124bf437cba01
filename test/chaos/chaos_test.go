//go:build linux

package chaos_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// longestFault is above the session timeout, so that every way of noticing a fault has its turn.
const longestFault = 11 * time.Second

// campaign deals faults from a shuffled deck, so that a short run has many kinds, and a long one all in proportion.
type campaign struct {
	*load
	random    *rand.Rand
	all, deck []fault
	inspector *kgo.Client
}

func newCampaign(l *load, random *rand.Rand) *campaign {
	c := &campaign{load: l, random: random, inspector: l.client(kgo.RequestRetries(0))}
	var names []string
	for _, f := range faults {
		if f.needsDevice && !*devices {
			l.t.Logf("this run has no loop devices, and so NO %s", f.name)
			continue
		}
		names, c.all = append(names, f.name), append(c.all, slices.Repeat([]fault{f}, f.weight)...)
	}
	l.t.Logf("the faults are: %s, object store away", strings.Join(names, ", "))
	return c
}

func (c *campaign) draw(mayLose bool) fault {
	for {
		if i := slices.IndexFunc(c.deck, func(f fault) bool { return mayLose || !f.loses }); i >= 0 {
			f := c.deck[i]
			c.deck = slices.Delete(c.deck, i, i+1)
			return f
		}
		for _, i := range c.random.Perm(len(c.all)) {
			c.deck = append(c.deck, c.all[i])
		}
	}
}

func (c *campaign) rest(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

// round mostly strikes one node, and at times two or all, which may take the quorum too.
func (c *campaign) round() {
	var undos, lastUndos []func()
	var lost bool
	if c.random.IntN(4) == 0 {
		show := c.hideStore()
		undos = append(undos, func() { c.tally.add("fault: object store away", show()) })
	}
	for _, i := range c.random.Perm(len(c.members))[:[]int{1, 1, 1, 2, 2, len(c.members)}[c.random.IntN(6)]] {
		m, f := c.members[i], c.draw(!lost)
		m.mustRun()
		end := f.strike(strike{c.load, m, c.random})
		list := &undos
		if f.endsLast {
			list = &lastUndos
		}
		lost, *list = lost || f.loses, append(*list, func() {
			c.history.Note("%s is let go", m)
			c.tally.add("fault: "+f.name, end())
		})
		c.rest(time.Second)
	}
	c.rest([]time.Duration{time.Second, 4 * time.Second, longestFault}[c.random.IntN(3)])
	c.random.Shuffle(len(undos), func(i, j int) { undos[i], undos[j] = undos[j], undos[i] })
	for _, undo := range slices.Concat(undos, lastUndos) {
		undo()
		c.rest(time.Second)
	}
	if lost {
		c.awaitHealth(c.inspector)
	}
	// Without this wait, the next faults meet a cluster that is still recovering.
	if c.random.IntN(3) > 0 {
		c.awaitReady(c.members...)
		c.awaitWrites()
	}
}

func TestFaultsLoseNothingThatWasAcknowledged(t *testing.T) {
	random, peerProtocol := chooseSeed(t)
	c := newCampaign(startCluster(t, replicas+1, peerProtocol).startLoad(), random)
	c.unruly.Store(true)
	c.startOperator()
	for deadline := time.Now().Add(*duration); time.Now().Before(deadline) && c.firstFailure() == nil; {
		c.round()
	}
	c.awaitHealth(c.inspector)
	c.awaitWrites()
	c.judge()
}

func TestARollingRestartFailsNoWriteCommitOrTransaction(t *testing.T) {
	_, peerProtocol := chooseSeed(t)
	c := startCluster(t, voters, peerProtocol)
	load := c.startLoad(kgo.RecordDeliveryTimeout(30 * time.Second))
	load.awaitEveryone() // again, since the last to join may have set off a rebalance
	load.strict.Store(true)
	for _, m := range slices.Repeat(c.members, 2) {
		c.await("leave to stop "+m.String(), func() error {
			if asked := broker.Klamm(t, m.Address, "cluster", "can-stop", fmt.Sprint(m.id)).Start(t); asked.Wait() != 0 {
				return errors.New(asked.Stdout() + asked.Stderr())
			}
			return nil
		})
		c.history.Note("%s is restarted", m)
		m.Stop()
		m.Launch()
		c.awaitReady(m)
	}
	load.awaitWrites()
	load.judge()
	if times := load.degraded.Load(); times > 0 {
		c.verdict = errors.Join(c.verdict, fmt.Errorf("%d times a partition had no leader or too few replicas in sync", times))
		t.Error(c.verdict)
	}
}
