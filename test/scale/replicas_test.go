package scale_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func BenchmarkReplicas(b *testing.B) {
	compare(b, "%d partitions with three replicas, on three nodes", 30_000, func(r *run) {
		cluster := broker.OurBroker.NewCluster(r, "min.insync.replicas=2")
		r.adopt(cluster.Nodes[1], cluster.Nodes[2], cluster.Nodes[3])
		cluster.Start()
		first := cluster.Nodes[1]
		r.awaitBrokers(first, 3)
		var l *load
		r.measure("Create them", func() { l = r.create(first.Address, 10, r.size/10, 3) })
		r.measure("Write the first record of each", func() { l.write(l.partitions) })
		r.measure("Write to each again", func() { l.write(l.partitions) })
		l.restoreLeaders(first)

		active := r.activeController(first)
		l.lose(cluster.Nodes[active%3+1], cluster.Nodes[active], "a broker that leads a third")
		active = r.activeController(first)
		l.lose(cluster.Nodes[active], cluster.Nodes[active%3+1], "one that is also the active controller")

		r.measure("Read every record back", l.readAll)
		r.idle("Idle", shortWatch)
		r.operate(first, "kafka_log_log_size", r.size, "topics", "health")
		r.measure("`klamm cluster balance --dry-run`", func() {
			broker.Klamm(r, first.Address, "cluster", "balance", "--dry-run", "--sample", "0").Run(r)
		})
	})
}

// lose kills a node, and brings it back once the others have taken over.
func (l *load) lose(victim, witness *broker.Node, who string) {
	led := slices.DeleteFunc(slices.Clone(l.partitions), func(p *partition) bool { return p.leader != victim.Address })
	if len(led) != l.size/3 {
		l.Fatalf("the broker leads %d of %d partitions", len(led), l.size)
	}
	l.measure("Kill "+who+", until all have a new leader", func() {
		victim.Kill()
		l.awaitBrokers(witness, 2) // far cheaper to ask for
		l.await(witness.Address, "another leader", func(p *partition) bool { return p.leader != "" && p.leader != victim.Address })
	}, within(3*time.Second))
	l.measure("From then until each of them has taken a write", func() { l.write(led) })
	l.measure("Start it, until it is in sync and leads again", func() {
		victim.Start()
		l.restoreLeaders(witness)
	})
}

func (r *run) awaitBrokers(witness *broker.Node, count int) {
	broker.Await(r, "the number of brokers to change", func() bool {
		request := &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{}}
		return len(askOnce[*kmsg.MetadataResponse](r, witness.Address, request).Brokers) == count
	})
}

func (l *load) restoreLeaders(witness *broker.Node) {
	l.await(witness.Address, "three replicas in sync", func(p *partition) bool { return p.inSync == 3 })
	elected := askOnce[*kmsg.ElectLeadersResponse](l.run, witness.Address, &kmsg.ElectLeadersRequest{Version: 1, TimeoutMillis: timeoutMillis})
	broker.Must(l, kerr.ErrorForCode(elected.ErrorCode))
	for _, node := range l.nodes {
		l.await(node.Address, "its preferred leader", func(p *partition) bool { return p.favours && p.inSync == 3 })
	}
}

func (r *run) activeController(witness *broker.Node) int32 {
	response := askOnce[*kmsg.DescribeQuorumResponse](r, witness.Address, &kmsg.DescribeQuorumRequest{
		Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
		},
	})
	broker.Must(r, kerr.ErrorForCode(response.ErrorCode))
	quorum := response.Topics[0].Partitions[0]
	broker.Must(r, kerr.ErrorForCode(quorum.ErrorCode))
	return quorum.LeaderID
}
