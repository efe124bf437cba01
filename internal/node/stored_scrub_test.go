package node_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const storedScrub = "testdata/v4-scrub"

func startScrubbed(t *testing.T, dir string, overrides ...string) (running *nodetest.Node, awaitDamage func()) {
	running = nodetest.Start(t, slices.Concat(keepForever, overrides, []string{"log.dirs=" + dir, "klamm.http.listener=127.0.0.1:0"})...)
	return running, func() {
		nodetest.Eventually(t, func() error {
			if !strings.Contains(get(running.HTTPAddress(), "/metrics"), "\nklamm_damaged_replicas 1\n") {
				return errors.New("no replica counts as damaged")
			}
			return nil
		})
	}
}

func writeStoredScrub(t *testing.T) {
	dir := t.TempDir()
	running, awaitDamage := startScrubbed(t, dir, "log.flush.interval.messages=1", "klamm.log.scrub.bytes.per.second=34359738368")
	c := connect(t, running)
	for _, topic := range []string{"sound", "rotten"} {
		c.create(topic, 1)
		c.produce(topic, 0, batchOf("as written"))
	}
	segment := filepath.Join(dir, "rotten-0", "00000000000000000000.0.log")
	content, err := os.ReadFile(segment)
	must(t, err)
	file, err := os.OpenFile(segment, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("A"), int64(bytes.Index(content, []byte("as written"))))
	must(t, errors.Join(err, file.Close()))
	awaitDamage()
	must(t, running.Close())
	must(t, os.RemoveAll(storedScrub))
	must(t, os.CopyFS(storedScrub, os.DirFS(dir)))
}

// The scrub is off and nothing reads the rotten batch, so only the scrub's file can tell of it.
func TestTheCommittedDirectoryWithDamageOpensAndKnowsOfIt(t *testing.T) {
	if *rewrite {
		writeStoredScrub(t)
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(storedScrub)))
	running, awaitDamage := startScrubbed(t, dir, "klamm.log.scrub.bytes.per.second=0")
	awaitDamage()
	c := connect(t, running)
	c.equal(values(c.read("sound", 0)), "as written")
}
