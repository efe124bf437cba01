package compat_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// A cluster is three static voters that are also brokers, numbered from 1. Each has a second log directory.
type cluster struct {
	t           *testing.T
	nodes       map[int32]*broker.Node
	controllers map[int32]string
}

func startCluster(t *testing.T, overrides ...string) cluster {
	t.Helper()
	c := cluster{t: t, nodes: map[int32]*broker.Node{}, controllers: map[int32]string{}}
	var voters []string
	for id := int32(1); id <= 3; id++ {
		c.controllers[id] = broker.FreeAddress(t)
		voters = append(voters, fmt.Sprintf("%d@%s", id, c.controllers[id]))
	}
	for id := range c.controllers {
		c.add(id, append(overrides, "controller.quorum.voters="+strings.Join(voters, ","))...).Launch()
	}
	for _, node := range c.nodes {
		node.AwaitOutput(broker.Greeting)
	}
	return c
}

func (c cluster) add(id int32, overrides ...string) *broker.Node {
	node := broker.New(c.t)
	node.Overrides = slices.Concat(overrides, []string{
		fmt.Sprint("node.id=", id), "process.roles=broker,controller", "controller.listener.names=CONTROLLER",
		fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://%s", node.Address, c.controllers[id]),
		fmt.Sprintf("log.dirs=%s,%s", node.Dir, secondDir(node)),
	})
	c.nodes[id] = node
	return node
}

func secondDir(node *broker.Node) string { return node.Dir + "-2" }

// viaBroker runs a tool whose first argument must be where to connect.
func (c cluster) viaBroker(tool, line string) string {
	c.t.Helper()
	return kafka(c.t, tool, "--bootstrap-server "+c.nodes[1].Address+" "+line).Run(c.t)
}

func (c cluster) viaController(tool, line string) string {
	c.t.Helper()
	return kafka(c.t, tool, "--bootstrap-controller "+c.controllers[2]+" "+line).Run(c.t)
}

func (c cluster) file(name, content string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), name)
	broker.Must(c.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// await returns the first partition of a topic once it is in the wanted state.
func (c cluster) await(topic, what string, wanted func(kadm.PartitionDetail) bool) (p kadm.PartitionDetail) {
	c.t.Helper()
	admin := broker.Admin(c.t, c.nodes[1].Address)
	broker.Await(c.t, what, func() bool {
		topics, err := admin.ListTopics(broker.Context(c.t), topic)
		broker.Must(c.t, errors.Join(err, topics.Error()))
		p = topics[topic].Partitions[0]
		return wanted(p)
	})
	return p
}

func TestKafkaMetadataQuorumAndKafkaCluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	broker.Contains(t, c.viaBroker("metadata-quorum", "describe --status"),
		`{"id": 3, "directoryId": "`, `"endpoints": ["CONTROLLER://`+c.controllers[3], "CurrentObservers:       []")

	c.controllers[4] = broker.FreeAddress(t)
	fourth := c.add(4, "controller.quorum.bootstrap.servers="+c.controllers[1])
	fourth.Start()
	settings := c.file("controller.properties", strings.Join(fourth.Overrides, "\n"))
	added := c.viaController("metadata-quorum", "--command-config "+settings+" add-controller")
	var directory string
	_, err := fmt.Sscanf(added, "Added controller 4 with directory id %s", &directory)
	broker.Must(t, err)
	replication := c.viaController("metadata-quorum", "describe --replication")
	if broker.Contains(t, replication, directory, "Leader"); strings.Count(replication, "Follower") != 3 {
		t.Errorf("want three followers in:\n%s", replication)
	}
	_, port, _ := strings.Cut(c.controllers[4], ":")
	broker.Contains(t, kafka(t, "cluster", "list-endpoints --bootstrap-controller "+c.controllers[1]).Run(t),
		port, "controller")

	fourth.Stop()
	removal := "remove-controller -i 4 --unregister --controller-directory-id=" + directory
	broker.Contains(t, c.viaBroker("metadata-quorum", removal),
		"Removed KRaft controller 4", "Unregistered KRaft controller 4")
	broker.Contains(t, ask(t, c.nodes[2], "cluster", "list-endpoints --include-fenced-brokers"), " fenced", " unfenced")
	broker.Contains(t, ask(t, c.nodes[2], "cluster", "unregister --id 4"), "Broker 4 is no longer registered")
	broker.Contains(t, broker.Klamm(t, c.nodes[3].Address, "cluster", "can-stop", "2").Run(t), "Node 2 can stop.")
}

func TestKafkaFeaturesAndKafkaLeaderElection(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	broker.Contains(t, strings.Join(strings.Fields(c.viaController("features", "describe")), " "),
		"klamm.version SupportedMinVersion: 1 SupportedMaxVersion: 1 FinalizedVersionLevel: 1")
	broker.Contains(t, c.viaBroker("features", "upgrade --feature klamm.version=1"), "klamm.version was upgraded to 1")
	kafka(t, "features", "--bootstrap-controller "+c.controllers[3]+" upgrade --feature klamm.version=2").
		Start(t).AwaitOutput("Could not upgrade klamm.version to 2")

	c.viaBroker("topics", "--create --topic orders --replica-assignment 3:2")
	c.nodes[3].Stop()
	c.nodes[3].Start()
	c.await("orders", "broker 3 to follow", func(p kadm.PartitionDetail) bool { return p.Leader == 2 && len(p.ISR) == 2 })
	broker.Contains(t, c.viaBroker("leader-election", "--election-type preferred --all-topic-partitions"),
		"Successfully completed leader election (PREFERRED) for partitions orders-0")
	broker.Contains(t, c.viaBroker("topics", "--describe --topic orders"),
		"Leader: 3\tReplicas: 3,2", "Elr: \tLastKnownElr: ")
}
