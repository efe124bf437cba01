package tools_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
	"github.com/klamm-io/klamm/test/internal/ledger"
)

type usage struct {
	Brokers []struct {
		Broker  int32
		LogDirs []struct {
			LogDir     string
			Error      string
			Partitions []struct {
				Partition       string
				Size, OffsetLag int64
				IsFuture        bool
			}
		}
	}
}

func logDirs(r rig) {
	r.create("weighed", "--replica-assignment 1:2,2:3")
	r.create("other", "--replica-assignment 3")
	r.write(&kgo.Record{Topic: "weighed", Value: []byte("x")})
	describe := func(flags string) (replicas []string) {
		for _, b := range jsonLines[usage](r, r.Ask("log-dirs", "--describe "+flags))[0].Brokers {
			var dirs []string
			for _, dir := range b.LogDirs {
				dirs = append(dirs, dir.LogDir+dir.Error)
				for _, p := range dir.Partitions {
					replicas = append(replicas, fmt.Sprint(b.Broker, p))
				}
			}
			node := r.Nodes[b.Broker]
			r.equal("directories", slices.Sorted(slices.Values(dirs)), []string{node.Dir, node.SecondDir()})
		}
		return slices.Sorted(slices.Values(replicas))
	}
	r.equal("by topic", describe("--topic-list weighed"), []string{
		"1 {weighed-0 69 0 false}", "2 {weighed-0 69 0 false}", "2 {weighed-1 0 0 false}", "3 {weighed-1 0 0 false}",
	})
	r.equal("by broker", describe("--topic-list weighed,other --broker-list 3"),
		[]string{"3 {other-0 0 0 false}", "3 {weighed-1 0 0 false}"})
	r.equal("all", slices.Contains(describe(""), "3 {other-0 0 0 false}"), true)
	broker.Contains(r.T, r.Refused("log-dirs", "--describe --broker-list 9"), "The given brokers do not exist")
}

// replicaVerification relies on the tool, which passes an offset only once every replica has given it the same batch.
func replicaVerification(r rig) {
	r.create("verified", "--replica-assignment 1:2:3")
	r.fill("verified", 0, 10)
	for i, start := range []int64{-2, origin, -1} {
		verifier := jvm.Kafka(r.T, "replica-verification", fmt.Sprint("--topics-include veri.* --time ", start,
			" --fetch-size 100 --max-wait-ms 100 --report-interval-ms 100 --broker-list ", r.Address)).Start(r.T)
		verifier.AwaitOutput("verification process is started")
		r.fill("verified", 0, 10)
		verifier.AwaitOutput(fmt.Sprintf("max lag is 0 for partition verified-0 at offset %d among 1 partitions", 20+10*i))
		verifier.Kill()
		r.lacks(verifier.Stdout(), "match")
	}
}

// A plan is the JSON of kafka-reassign-partitions.
type plan struct {
	Partitions []struct{ Replicas []int32 }
}

// generate returns the current and the proposed assignment of a topic.
func (r rig) generate(topic, flags string) (current, proposed string) {
	r.T.Helper()
	printed := r.Ask("reassign-partitions", "--generate "+flags+topicsToMove(r, topic))
	return r.find(printed, `Current partition replica assignment\n(.*)`), r.find(printed, `Proposed .*\n(.*)`)
}

func topicsToMove(r rig, topic string) string {
	return " --topics-to-move-json-file " + r.file(fmt.Sprintf(`{"version": 1, "topics": [{"topic": %q}]}`, topic))
}

func reassignPartitions(r rig) {
	const tool, describe = "reassign-partitions", "--describe --topic moved"
	following := func(text string) string { return " --reassignment-json-file " + r.file(text) }
	to := func(replicas string) string {
		return following(`{"version": 1, "partitions": [{"topic": "moved", "partition": 0, "replicas": [` + replicas + `]}]}`)
	}
	r.create("moved", "--replica-assignment 1:2")
	records := ledger.New(r.T, r.Address, "moved", 1, kgo.ProducerBatchCompression(kgo.NoCompression()))
	records.Write(30_000) // which the throttle holds up for minutes

	current, proposed := r.generate("moved", "--broker-list 2,3")
	r.equal("current", jsonLines[plan](r, current), "[{[{[1 2]}]}]")
	r.equal("proposed", slices.Sorted(slices.Values(jsonLines[plan](r, proposed)[0].Partitions[0].Replicas)), "[2 3]")
	broker.Contains(r.T, r.Refused(tool, "--execute --disallow-replication-factor-change"+to("1,2,3")),
		"Error reassigning partition(s):\nmoved-0: ")
	broker.Contains(r.T, r.Refused(tool, "--execute"+to("1,9")), "Unknown broker id 9")
	r.Shows(tool, "--list", "No partition reassignments found.")

	move := to("3,2")
	start := func() {
		r.T.Helper()
		broker.Contains(r.T, r.Ask(tool, "--execute --throttle 1000 --disallow-replication-factor-change"+move),
			"Successfully started partition reassignment for moved-0")
		r.settle()
		r.Shows(tool, "--list", "Current partition reassignments:", "moved-0: replicas: 3,2,1. adding: 3. removing: 1.")
	}
	start()
	broker.Contains(r.T, r.viaController(tool, "--cancel --preserve-throttles"+move),
		"Successfully cancelled partition reassignment for: moved-0")
	r.settle()
	broker.Contains(r.T, r.Ask(tool, "--verify --preserve-throttles"+move), "There is no active reassignment of partition moved-0")
	broker.Contains(r.T, r.Ask("configs", describe), " follower.replication.throttled.replicas=0:3 ")

	start()
	broker.Contains(r.T, r.Ask("topics", describe), "ReplicationFactor: 2", "Adding Replicas: 3\tRemoving Replicas: 1")
	r.Shows(tool, "--verify"+move, "Status of partition reassignment:", "Reassignment of partition moved-0 is still in progress.")
	broker.Contains(r.T, r.Refused(tool, "--execute"+move), "there is an existing partition assignment")
	broker.Contains(r.T, r.Ask(tool, "--execute --additional --throttle 1000000000"+move), "set to 1000000000 B/s")
	r.until(tool, "--verify"+move, "Reassignment of partition moved-0 is completed")
	r.settle()
	r.lacks(r.Ask("configs", describe)+r.Ask("configs", "--describe --entity-type brokers"), "throttled")

	// The saved assignment names directories too.
	r.Ask(tool, "--execute --timeout 60000"+following(current))
	r.until(tool, "--verify"+following(current), "Reassignment of partition moved-0 is completed")
	r.settle()
	r.equal("replicas", r.find(r.Ask("topics", describe), `\tReplicas: (\S+)`), "1,2")
	records.Verify()
}
