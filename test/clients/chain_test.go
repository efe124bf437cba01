package clients_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// An idempotent kcat writes numbers, each Java client in turn copies them in transactions, and kcat reads the last copy.
func TestAChainOfAllClientsIsExactWhileBrokersAreKilled(t *testing.T) {
	cluster := broker.StartCluster(t, append(slices.Clone(quickGroups), "min.insync.replicas=2")...)
	c := startChain(t, cluster.Seeds())
	c.progress("the start")
	// Each broker leads a partition of every topic at first.
	for _, coordinated := range []string{"__transaction_state", "__consumer_offsets"} {
		victim := cluster.Leader(coordinated, 0)
		c.progress("choosing a victim")
		cluster.Nodes[victim].Kill()
		t.Logf("killed broker %d, the leader of %s, with %d of %d numbers through", victim, coordinated, c.arrived(), c.sent)
		c.progress("the kill")
		cluster.Nodes[victim].Start()
		cluster.AwaitFullReplicas()
	}
	broker.Must(t, c.input.Close())
	if code := c.writer.Wait(); code != 0 {
		t.Fatalf("kcat exited with %d", code)
	}
	broker.Await(t, "the last numbers", func() bool { return c.arrived() >= c.sent })

	written := byPartition(kcat(cluster.Seeds(), "-C -e -t numbers", "-f", chainFormat).Run(t))
	if !slices.Equal(byPartition(c.reader.Stdout()), written) {
		t.Errorf("the end of the chain has\n%s\nand its start\n%s", c.reader.Stdout(), strings.Join(written, ""))
	}
	seen, last := map[int]bool{}, map[int]int{}
	for _, line := range written {
		var partition, number int
		_, err := fmt.Sscan(line, &partition, &number)
		broker.Must(t, err)
		if seen[number] || number <= last[partition] || number > c.sent {
			t.Fatalf("partition %d has %d after %d", partition, number, last[partition])
		}
		seen[number], last[partition] = true, number
	}
	if len(seen) != c.sent {
		t.Errorf("kcat has stored %d of %d numbers", len(seen), c.sent)
	}
}

const chainFormat = `%p %k\n`

// byPartition sorts lines of chainFormat by their partition alone.
func byPartition(text string) []string {
	return slices.SortedStableFunc(strings.Lines(text), func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
}

type chain struct {
	t              *testing.T
	input          *os.File
	writer, reader *broker.Process
	relays         []*broker.Process
	// sent is the latest number. The first is 1.
	sent int
}

func startChain(t *testing.T, seeds string) *chain {
	t.Helper()
	c, topics := &chain{t: t}, append([]string{"numbers"}, releases...)
	created, err := broker.Admin(t, seeds).CreateTopics(broker.Context(t), 3, 3, nil, topics...)
	broker.Must(t, errors.Join(err, created.Error()))
	for i, release := range releases {
		c.relays = append(c.relays, java(t, release, "Relay", seeds, topics[i], topics[i+1]).Start(t))
	}
	for _, relay := range c.relays {
		relay.AwaitOutput("ready")
	}
	c.writer, c.input = startPiped(t, kcat(seeds, "-P -E -K : -t numbers -X enable.idempotence=true"))
	c.reader = kcat(seeds, "-C -E -u -o beginning -X isolation.level=read_committed", "-t", topics[len(releases)],
		"-f", chainFormat).Start(t)
	return c
}

func (c *chain) arrived() int { return strings.Count(c.reader.Stdout(), "\n") }

// progress keeps numbers coming until all that were sent by now, and fifty more, have passed through the chain.
func (c *chain) progress(event string) {
	c.t.Helper()
	began, goal, pace := time.Now(), c.sent+50, time.Tick(20*time.Millisecond)
	broker.Await(c.t, "numbers after "+event, func() bool {
		if <-pace; slices.ContainsFunc(c.relays, (*broker.Process).Exited) || c.reader.Exited() {
			c.t.Fatal("a client has given up")
		}
		c.sent++
		_, err := fmt.Fprintf(c.input, "%d:%s\n", c.sent, padding)
		broker.Must(c.t, err)
		early := 0
		for line := range strings.Lines(c.reader.Stdout()) {
			if number, err := strconv.Atoi(strings.TrimSpace(line[1:])); err == nil && number <= goal {
				early++
			}
		}
		return early >= goal
	})
	c.t.Logf("waited %v for numbers after %s", time.Since(began).Round(time.Millisecond), event)
}
