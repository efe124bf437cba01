package broker

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Program is the broker that a node runs.
type Program string

const (
	// OurBroker is Klamm, built from the sources around this module.
	OurBroker Program = "klamm"
	// ApacheKafka is the oracle, from the jars that test/install-tools fetches.
	ApacheKafka Program = "kafka"
)

// Greeting ends what Klamm prints once it serves clients.
const Greeting = "Try:"

// Chosen is the program of make's BROKER, with which a suite takes its baseline on Kafka.
func Chosen() Program {
	if os.Getenv("KLAMM_TEST_BROKER") == string(ApacheKafka) {
		return ApacheKafka
	}
	return OurBroker
}

// New returns a node of this program that has not been started.
func (p Program) New(t testing.TB, overrides ...string) *Node {
	t.Helper()
	return &Node{t: t, Program: p, Address: FreeAddress(t), Dir: filepath.Join(t.TempDir(), "data"), Overrides: overrides}
}

// Start returns a node of this program that serves clients.
func (p Program) Start(t testing.TB, overrides ...string) *Node {
	t.Helper()
	node := p.New(t, overrides...)
	node.Start()
	return node
}

func (p Program) greeting() string {
	if p == ApacheKafka {
		return "Kafka Server started"
	}
	return Greeting
}

// Jars is the class path of one of the sets of jars that test/install-tools fetches.
func Jars(t testing.TB, set string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, err)
	return filepath.Join(cache, "klamm", set, "libs", "*")
}

func (n *Node) klammCommand(settings []string) []string {
	args := []string{cmp.Or(n.Executable, Binary(n.t)), "serve", "--override", "klamm.http.listener="}
	if loops := os.Getenv("KLAMM_TEST_LOOPS"); loops != "" { // make's LOOPS
		args = append(args, "--override", "klamm.event.loops="+loops)
	}
	for _, setting := range settings {
		args = append(args, "--override", setting)
	}
	return args
}

// kafkaCommand formats the directories at the first start. A node without a role is a cluster of its own, as in Klamm.
func (n *Node) kafkaCommand(settings []string) []string {
	n.t.Helper()
	if !slices.ContainsFunc(settings, func(s string) bool { return strings.HasPrefix(s, "process.roles=") }) {
		settings = n.standAlone(settings)
	}
	// The cleaner's default buffer would be a quarter of the heap.
	text := "log.cleaner.dedupe.buffer.size=8388608\n" + strings.Join(settings, "\n") + "\n"
	file := File(n.t, "server.properties", strings.ReplaceAll(text, `\`, `\\`))
	java := []string{
		"java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dlog4j2.level=INFO",
		"-Djava.io.tmpdir=" + n.t.TempDir(), "-cp", cmp.Or(n.ClassPath, Jars(n.t, "kafka")),
	}
	if n.Process == nil {
		format := []string{"kafka.tools.StorageTool", "format", "--cluster-id", "a2xhbW0tdGVzdC1vcmFjbA", "--config", file}
		Command{Args: slices.Concat(java, format, n.FormatFlags)}.Run(n.t)
	}
	return append(java, "kafka.Kafka", file)
}

func (n *Node) standAlone(settings []string) []string {
	if n.ownController == "" {
		n.ownController = FreeAddress(n.t)
	}
	var listeners string
	for _, setting := range settings {
		if strings.HasPrefix(setting, "listeners=") {
			listeners = setting
		}
	}
	return slices.Concat([]string{
		"process.roles=broker,controller", "node.id=1", "controller.listener.names=CONTROLLER",
		"controller.quorum.voters=1@" + n.ownController, "offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1",
		"share.coordinator.state.topic.replication.factor=1", "share.coordinator.state.topic.min.isr=1",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
	}, settings, []string{listeners + ",CONTROLLER://" + n.ownController})
}
