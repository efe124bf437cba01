// Package kgo_test runs the test suite of franz-go's client, at the version in go.mod, against real brokers.
// Run it with make kgo. The suite takes its size from KGO_TEST_RECORDS.
package kgo_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

//go:embed skips.txt
var skips string

// The suite's tests wait more than they compute, so more run at once than go test would choose on a small machine.
var suite = []string{"test", "-json", "-count=1", "-parallel=8", "-timeout=30m", "github.com/twmb/franz-go/pkg/kgo"}

// Every new group would otherwise wait three seconds for more members.
const noRebalanceDelay = "group.initial.rebalance.delay.ms=0"

func TestOneNode(t *testing.T) {
	node := broker.Start(t, noRebalanceDelay)
	runSuite(t, node.Address, 1)
	node.Stop()
}

func TestThreeNodes(t *testing.T) {
	c := broker.StartCluster(t, noRebalanceDelay)
	runSuite(t, c.Seeds(), 3)
	for id, node := range c.Nodes {
		if node.Exited() {
			t.Errorf("node %d has exited with %d", id, node.Wait())
		}
	}
}

// An event is a line of go test -json. One about the whole package has no Test.
type event struct{ Action, Test, Output string }

func runSuite(t *testing.T, seeds string, replicas int) {
	command := exec.CommandContext(t.Context(), "go", suite...)
	command.Env = append(os.Environ(), "KGO_SEEDS="+seeds, fmt.Sprint("KGO_TEST_RF=", replicas), "KGO_LOG_LEVEL=none")
	command.Stderr = t.Output()
	events, err := command.StdoutPipe()
	broker.Must(t, err)
	broker.Must(t, command.Start())

	mustSkip, output, outcomes := listedSkips(t), map[string]string{}, map[string]int{}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		broker.Must(t, decoder.Decode(&e))
		output[e.Test] += e.Output
		if e.Action != "pass" && e.Action != "fail" && e.Action != "skip" {
			continue
		}
		switch listed := mustSkip[e.Test]; {
		case e.Action == "fail":
			t.Error(output[e.Test])
		case e.Action == "skip" && !listed:
			t.Errorf("%s skips itself, and is not in skips.txt:\n%s", e.Test, output[e.Test])
		case e.Action == "skip":
			delete(mustSkip, e.Test)
		}
		if delete(output, e.Test); e.Test != "" {
			outcomes[e.Action]++
		}
	}
	for test, text := range output {
		t.Errorf("%s did not end:\n%s", test, text)
	}
	for test := range mustSkip {
		t.Errorf("%s is in skips.txt, but did not skip itself", test)
	}
	t.Logf("%d tests and subtests passed, %d failed and %d skipped", outcomes["pass"], outcomes["fail"], outcomes["skip"])
	broker.Must(t, command.Wait())
}

func listedSkips(t *testing.T) map[string]bool {
	listed := map[string]bool{}
	for line := range strings.Lines(skips) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		test, reason, _ := strings.Cut(line, " ")
		reason = strings.TrimSpace(reason)
		if !strings.HasPrefix(reason, "not built: ") && !strings.HasPrefix(reason, "Kafka too: ") {
			t.Errorf("skips.txt gives no accepted reason for %s", test)
		}
		listed[test] = true
	}
	return listed
}
