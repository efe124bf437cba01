// Package mutations_test shows that the simulator can fail: it takes safety rules out of the sources one at a time, in
// an overlay, and expects the history checker to notice each.
package mutations_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	root = "../.."
	// Seeds run a few at a time, until one shows an anomaly.
	seedsAtOnce, mostSeeds = 4, 2000
)

// A mutation replaces a text that occurs once in a file.
type mutation struct {
	rule, file, text, replacement string
}

var mutations = []mutation{
	{
		"an acknowledgement waits for the ISR", "internal/replica/produce.go",
		"case flushed && (committed || !all && len(r.Replicas) > 1):", "case flushed:",
	},
	{
		"a follower truncates by leader epoch", "internal/replica/subscription.go",
		"(epoch < lastEpoch || end < at.end)", "log.End() < at.end",
	},
	{
		"an unclean restart leaves the ISR and the ELR", "internal/controller/decide_brokers.go",
		"d.restart(next, clean)", "d.restart(next, true)",
	},
	{
		"the longest log makes the deletions that it has missed", "internal/controller/elect.go",
		"winner.Deletes && winner.Start < before", "winner.Deletes && before < 0",
	},
	{
		"followers track producers", "segstore/append_copy.go",
		"l.scheduleSync(settings)", "l.scheduleSync(settings); l.producers = producerTable{}",
	},
	{
		"truncation rewinds producers", "segstore/truncate.go",
		"l.producers.rewind(offset, firsts)", "_ = firsts",
	},
	{
		"a synced topic waits for its followers' syncs", "internal/replica/partition.go",
		"settings.FlushMessages == 1", "false",
	},
	{
		"the high watermark stands still under the minimum ISR", "internal/replica/commit.go",
		"r.leads && !r.underMinISR()", "r.leads",
	},
	{
		"an acceptance is confirmed only once it is saved", "coord/queues/acknowledge.go",
		"= save.wait(ctx), save", "= nil, save",
	},
	{
		"a queue begins where its group's settings say", "coord/queues/load.go",
		"return q.partition.Start(), nil", "return end, nil",
	},
	{
		"an uploaded segment has its aborts", "internal/tier/upload.go",
		"for _, a := range aborts {", "for _, a := range aborts[:0] {",
	},
	{
		"a local segment goes only once it is uploaded", "segstore/retention.go",
		"min(limit, l.tiered.Load())", "limit",
	},
	{
		"a coordinator answers only after its write is committed", "coord/shard.go",
		"return s.awaitCommit(ctx, end)", "_ = end; return nil",
	},
	{
		"the last stable offset waits for open transactions", "segstore/transactions.go",
		"min(highWatermark, max(t.firstUnstable.Load(), l.Start()))", "highWatermark",
	},
	{
		"a first write is verified with its coordinator", "apis/produce_verify.go",
		"!add && !a.server.view.Settings().Broker.Transactions.Verify", "!add",
	},
	{
		"a new coordinator finishes the decided transactions", "coord/txn/machine.go",
		"m.announce(s, t, s.LeaderEpoch)", "m.store(s, t.id, t.completed())",
	},
	{
		"a pending offset is unstable", "coord/groups/offset_fetch.go",
		"f.stable && fates.hasPending(slot)", "false",
	},
	{
		"a tombstone waits for every replica", "internal/replica/compaction.go",
		"gate = min(gate, f.cleaned)", "_ = f",
	},
	{
		"a damaged replica begins again only once it is offline", "internal/replica/repair.go",
		"return p.isOffline(r) && r.Leader >= 0", "return r.Leader >= 0",
	},
	{
		"a partition is revoked before it is handed over", "coord/internal/consumer/reconcile.go",
		"!g.isHeldByOther(m, c)", "true",
	},
}

// anomaly matches what the checker says of a wrong answer. A cluster that merely fails to heal does not count.
var anomaly = regexp.MustCompile(`anomaly \((lost|duplicated|reordered|two |poll|end offset|aborted|torn|stuck|committed|` +
	`key loses|deleted |undelivered|delivered after)[^\n]*`)

func TestTheCheckerCatchesEachMissingRule(t *testing.T) {
	for _, m := range mutations {
		t.Run(m.rule, func(t *testing.T) {
			simulator := m.build(t)
			for first := 1; first <= mostSeeds; first += seedsAtOnce {
				output, _ := exec.Command(simulator, "-sim.first", fmt.Sprint(first), "-sim.seeds", fmt.Sprint(seedsAtOnce),
					"-sim.reports", filepath.Dir(simulator)).CombinedOutput() // only what it says matters
				if found := anomaly.Find(output); found != nil {
					t.Logf("caught within %d seeds: %s", first+seedsAtOnce-1, found)
					return
				}
			}
			t.Errorf("%d seeds show no anomaly without this rule", mostSeeds)
		})
	}
}

// build returns the path of a simulator whose nodes lack the rule.
func (m mutation) build(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join(root, m.file))
	broker.Must(t, err)
	source, err := os.ReadFile(original)
	broker.Must(t, err)
	if count := strings.Count(string(source), m.text); count != 1 {
		t.Fatalf("%s has %q %d times: fit the mutation to the code", m.file, m.text, count)
	}
	dir := t.TempDir()
	mutant, overlay, simulator := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutant}})
	broker.Must(t, err)
	broker.Must(t, os.WriteFile(overlay, replacements, 0o644))
	broker.Must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.text, m.replacement, 1)), 0o644))
	compile := exec.Command("go", "test", "-C", root, "-c", "-vet=off", "-overlay", overlay, "-o", simulator, "./internal/node/sim")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("building without the rule: %v\n%s", err, output)
	}
	return simulator
}
