package tools_test

import (
	"fmt"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func (r rig) leader(topic string, partition int) string {
	r.T.Helper()
	return r.find(r.Ask("topics", "--describe --topic "+topic), fmt.Sprintf(`Partition: %d\tLeader: (\w+)`, partition))
}

func preferredElection(r rig) {
	const tool, preferred = "leader-election", "--election-type preferred "
	const elected = "Successfully completed leader election (PREFERRED) for partitions "
	r.create("elected", "--replica-assignment 1:2,1:2,1:2")
	r.Ask("reassign-partitions", "--execute --reassignment-json-file "+r.file(`{"version": 1, "partitions": [
		{"topic": "elected", "partition": 0, "replicas": [2, 1]}, {"topic": "elected", "partition": 1, "replicas": [2, 1]}]}`))
	r.settle()
	leaders := func() []string {
		return []string{r.leader("elected", 0), r.leader("elected", 1), r.leader("elected", 2)}
	}

	r.change(tool, preferred+"--topic elected --partition 0", elected+"elected-0")
	r.equal("leaders", leaders(), "[2 1 1]")
	r.change(tool, preferred+"--path-to-json-file "+r.file(
		`{"partitions": [{"topic": "elected", "partition": 1}, {"topic": "elected", "partition": 2}]}`),
		elected+"elected-1", "Valid replica already elected for partitions elected-2")
	r.Shows(tool, "--election-type unclean --topic elected --partition 0", "Valid replica already elected for partitions elected-0")
	r.equal("leaders", leaders(), "[2 2 1]")
	broker.Contains(r.T, r.Refused(tool, preferred+"--topic elected --partition 7"), "UnknownTopicOrPartitionException")
}

// uncleanElection needs the topic "risky" on brokers 4 and 3, with broker 3 stopped. It ends with broker 4 stopped.
func uncleanElection(r rig) {
	const tool, unclean = "leader-election", "--election-type unclean "
	r.fill("risky", 0, 1)
	r.stop(4)
	broker.Contains(r.T, r.Refused(tool, unclean+"--topic risky --partition 0"), "EligibleLeadersNotAvailableException")
	broker.Contains(r.T, r.Refused(tool, "--election-type preferred --topic on-32 --partition 0"),
		"PreferredLeaderNotAvailableException")
	r.Nodes[3].Start()
	r.until("topics", "--describe --topic on-3", "Leader: 3")
	r.equal("leader", r.leader("risky", 0), "none")
	r.change(tool, unclean+"--all-topic-partitions", "Successfully completed leader election (UNCLEAN) for partitions risky-0")
	r.equal("leader", r.leader("risky", 0), "3")
	r.Shows("get-offsets", "--topic risky", "risky:0:2")
}
