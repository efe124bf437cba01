package compat_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/ledger"
)

// plan returns the flag that gives kafka-reassign-partitions a target for partition 0 of orders.
func (c cluster) plan(replicas []int32, dirs ...string) string {
	c.T.Helper()
	target := map[string]any{"topic": "orders", "partition": 0, "replicas": replicas}
	if len(dirs) > 0 {
		target["log_dirs"] = dirs
	}
	text, err := json.Marshal(map[string]any{"version": 1, "partitions": []any{target}})
	broker.Must(c.T, err)
	return " --reassignment-json-file " + broker.File(c.T, "plan.json", string(text))
}

// filled returns a cluster with some 15 MB in the one partition of orders, which is on brokers 1 and 2.
func filled(t *testing.T) (cluster, *ledger.Ledger) {
	t.Helper()
	c := startCluster(t)
	c.Ask("topics", "--create --topic orders --replica-assignment 1:2")
	records := ledger.New(t, c.Nodes[1].Address, "orders", 1, kgo.ProducerBatchCompression(kgo.NoCompression()))
	records.Write(20_000)
	return c, records
}

func TestKafkaReassignPartitionsBetweenBrokers(t *testing.T) {
	t.Parallel()
	c, records := filled(t)
	plan := c.plan([]int32{3, 2})
	broker.Contains(t, c.Ask("reassign-partitions", "--execute --throttle 1000"+plan),
		"throttle limit was set to 1000 B/s", "Successfully started partition reassignment for orders-0")
	broker.Contains(t, c.viaController("reassign-partitions", "--list"),
		"orders-0: replicas: 3,2,1. adding: 3. removing: 1.")
	broker.Contains(t, c.Ask("reassign-partitions", "--cancel"+plan), "Successfully cancelled partition reassignment")
	c.await("orders", "the old replicas", func(p kadm.PartitionDetail) bool {
		return slices.Equal(slices.Sorted(slices.Values(p.Replicas)), []int32{1, 2})
	})

	c.Ask("reassign-partitions", "--execute --throttle 50000000"+plan)
	c.await("orders", "the move", func(p kadm.PartitionDetail) bool { return slices.Equal(p.Replicas, []int32{3, 2}) })
	broker.Contains(t, c.Ask("reassign-partitions", "--verify"+plan),
		"Reassignment of partition orders-0 is completed", "Clearing broker-level throttles",
		"Clearing topic-level throttles")
	records.Write(100)
	records.Verify()
}

func TestKafkaReassignPartitionsBetweenDirectories(t *testing.T) {
	t.Parallel()
	c, records := filled(t)
	admin := broker.Admin(t, c.Nodes[1].Address)
	holders := func(id int32) (dirs []string) {
		described, err := admin.DescribeBrokerLogDirs(broker.Context(t), id, nil)
		broker.Must(t, err)
		described.EachPartition(func(p kadm.DescribedLogDirPartition) { dirs = append(dirs, p.Dir) })
		return dirs
	}
	// The leader moves its own log, and the new replica is made in the directory that it would not have picked.
	targets := []string{c.Nodes[1].SecondDir(), c.Nodes[3].SecondDir()}
	if slices.Equal(holders(1), targets[:1]) {
		targets = []string{c.Nodes[1].Dir, c.Nodes[3].Dir}
	}
	plan := c.plan([]int32{1, 3}, targets...)
	broker.Contains(t, c.Ask("reassign-partitions", "--execute --replica-alter-log-dirs-throttle 50000000"+plan),
		"Successfully started moving log directory to "+targets[0])
	c.await("orders", "the move", func(p kadm.PartitionDetail) bool { return slices.Equal(p.Replicas, []int32{1, 3}) })
	broker.Await(t, "the directories", func() bool { return slices.Equal(slices.Concat(holders(1), holders(3)), targets) })
	broker.Contains(t, c.Ask("reassign-partitions", "--verify"+plan),
		"Reassignment of replica orders-0-1 completed successfully",
		"Reassignment of replica orders-0-3 completed successfully")
	broker.Contains(t, c.Ask("log-dirs", "--describe --broker-list 1"),
		`"partition":"orders-0"`, `"isFuture":false`, fmt.Sprintf(`"logDir":%q`, targets[0]))
	records.Write(100)
	records.Verify()
}
