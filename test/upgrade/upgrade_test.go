package upgrade_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// The cluster starts below the level of share groups even if the earlier release has them, so there is a level to raise.
const firstLevel = 3

func TestNodesRollForwardBackAndForwardUnderLoadAndThenTakeTheNewLevel(t *testing.T) {
	earlier, current := earlierBinary(t), broker.Binary(t)
	earlierLevel, level := highestLevel(t, earlier), highestLevel(t, current)
	c := newCluster(t, fmt.Sprint("klamm.first.version=", firstLevel), "log.cleaner.backoff.ms=500",
		"log.flush.offset.checkpoint.interval.ms=2000", "metadata.log.max.record.bytes.between.snapshots=8192")
	for _, node := range c.Nodes {
		node.Executable = earlier
	}
	c.start(everyNode...)
	l := c.startLoad()

	l.roll(current, 1)
	if earlierLevel < level {
		c.expectFailure("cluster upgrade", "klamm.version")
	}
	l.roll(current, 2, 3)
	l.roll(earlier, everyNode...)
	l.roll(current, everyNode...)

	const takeJobs = "consume " + plain + " --group workers --share --count 20"
	c.expectFailure(takeJobs, "klamm cluster upgrade")
	broker.Contains(t, c.klamm("cluster upgrade"), fmt.Sprintf("from level %d to %d", firstLevel, level))
	for _, node := range c.Nodes { // a broker marks its directories as it learns of the level
		broker.Await(t, "the mark of the new level", func() bool {
			identity, err := os.ReadFile(filepath.Join(node.Dir, "klamm.meta"))
			return err == nil && strings.HasPrefix(string(identity), fmt.Sprintf("klamm directory v%d ", level))
		})
	}
	useNewLevel := func() {
		if jobs := c.klamm(takeJobs, "--json"); strings.Count(jobs, "\n") != 20 {
			t.Errorf("the share group got:\n%s", jobs)
		}
	}
	useNewLevel()

	if earlierLevel < level {
		l.tryToGoBack(earlier, earlierLevel)
	} else {
		l.roll(earlier, everyNode...)
		useNewLevel()
		l.roll(current, everyNode...)
	}
	useNewLevel()
	l.end()
	l.judge()
	c.stopAll()
	for _, node := range c.Nodes {
		offline(t, "log", "verify", node.Dir, node.SecondDir())
	}
}

// highestLevel is that at which a program founds a cluster.
func highestLevel(t *testing.T, program string) int {
	node := broker.OurBroker.New(t)
	node.Executable = program
	node.Start()
	defer node.Stop()
	var described struct{ Level int }
	broker.Must(t, json.Unmarshal([]byte(broker.Klamm(t, node.Address, "cluster", "describe", "--json").Run(t)), &described))
	if described.Level < firstLevel {
		t.Fatalf("%s runs klamm.version %d, and this test needs %d", program, described.Level, firstLevel)
	}
	return described.Level
}

func (c *cluster) expectFailure(line string, reason ...string) {
	c.t.Helper()
	p := c.command(line).Start(c.t)
	if p.Wait() == 0 {
		c.t.Fatalf("klamm %s has succeeded: %s", line, p.Stdout())
	}
	broker.Contains(c.t, p.Stderr(), reason...)
	c.t.Logf("klamm %s says: %s", line, p.Stderr())
}

// roll restarts nodes on a program, as docs/cluster.md says. Clients must get further while one is down, too.
func (l *load) roll(program string, ids ...int32) {
	l.t.Helper()
	for _, id := range ids {
		l.history.Note("node %d changes to %s", id, program)
		l.stopSafely(id)
		l.awaitEveryone()
		l.Nodes[id].Executable = program
		l.start(id)
		l.awaitEveryone()
	}
}

// tryToGoBack starts each node on a release that lacks the cluster's level, and then on its own again.
func (l *load) tryToGoBack(earlier string, earlierLevel int) {
	l.t.Helper()
	for id, node := range l.Nodes {
		l.history.Note("node %d tries %s", id, earlier)
		l.stopSafely(id)
		before, current := checksums(l.t, node), node.Executable
		node.Executable = earlier
		l.expectRefusal(id, node.Dir, "from a later release", fmt.Sprint("reads up to ", earlierLevel))
		if !maps.Equal(before, checksums(l.t, node)) {
			l.t.Errorf("the earlier release has changed the files of node %d", id)
		}
		node.Executable = current
		l.start(id)
		l.awaitEveryone()
	}
}

func checksums(t *testing.T, node *broker.Node) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	for _, dir := range []string{node.Dir, node.SecondDir()} {
		broker.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			if err == nil && !entry.IsDir() {
				content, err = os.ReadFile(path)
			}
			sums[path] = sha256.Sum256(content)
			return err
		}))
	}
	return sums
}
