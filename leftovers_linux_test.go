package klamm_test

import (
	"context"
	"errors"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm"
)

// descriptors lists what the process has open, less the listing itself.
func descriptors(t *testing.T) (targets []string) {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); !errors.Is(err, os.ErrNotExist) {
			targets = append(targets, target)
		}
	}
	slices.Sort(targets)
	return targets
}

// labelled returns the stacks of the goroutines that descend from one with the label "cluster".
func labelled(t *testing.T) []string {
	var dump strings.Builder
	must(t, pprof.Lookup("goroutine").WriteTo(&dump, 1))
	return slices.DeleteFunc(strings.Split(dump.String(), "\n\n"), func(stack string) bool {
		return !strings.Contains(stack, `"cluster":`)
	})
}

// It is not parallel, so nothing else opens or closes a file meanwhile.
func TestCloseLeavesNoGoroutineDescriptorOrFile(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	before := descriptors(t)
	pprof.Do(t.Context(), pprof.Labels("cluster", "yes"), func(ctx context.Context) {
		for _, brokers := range []int{1, 3} {
			cluster := start(t, klamm.Options{Brokers: brokers, Settings: map[string]string{
				"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
			}})
			producer := connect(t, cluster, kgo.TransactionalID("t"))
			must(t, producer.BeginTransaction())
			must(t, producer.ProduceSync(ctx, kgo.StringRecord("committed")).FirstErr())
			must(t, producer.EndTransaction(ctx, kgo.TryCommit))
			must(t, cluster.StopBroker(1))
			must(t, cluster.StartBroker(ctx, 1))
			expect(t, cluster, []string{"committed"}, kgo.ConsumerGroup("g"))
			if len(labelled(t)) < 5 || len(descriptors(t)) <= len(before) {
				t.Fatal("the test does not see a running cluster")
			}
			must(t, cluster.Close()) // with a client still connected
			producer.Close()
		}
	})
	// A goroutine that has been waited for may take a moment more to end.
	for ctx := patient(t); len(labelled(t)) > 0 || !slices.Equal(descriptors(t), before); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("open before: %q\nand after: %q\nstill running:\n%s", before, descriptors(t), strings.Join(labelled(t), "\n\n"))
		}
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
