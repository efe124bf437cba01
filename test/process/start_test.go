// Package process_test runs the klamm program as its users do. It needs only Go.
package process_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// combined has the keys of the file that Kafka ships for a node in both roles.
const combined = `# A broker that is its own controller.
process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=%[2]s
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=logs
num.partitions=1
num.recovery.threads.per.data.dir=2
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
`

// serve is the command for a server.properties in a new working directory.
func serve(t *testing.T, properties string, args ...string) broker.Command {
	t.Helper()
	dir := t.TempDir()
	broker.Must(t, os.WriteFile(filepath.Join(dir, "server.properties"), []byte(properties), 0o600))
	program := []string{broker.Binary(t), "serve", "server.properties", "--override", "klamm.http.listener="}
	return broker.Command{Args: append(program, args...), Dir: dir}
}

func TestAFileLikeKafkasStartsANodeWhoseGreetingWorks(t *testing.T) {
	address := broker.FreeAddress(t)
	command := serve(t, fmt.Sprintf(combined, address, broker.FreeAddress(t))+"no.such.key=1\n")
	node := command.Start(t)
	node.AwaitOutput(broker.Greeting)
	broker.Contains(t, node.Stdout(), filepath.Join(command.Dir, "logs"), "on "+address, "advertised as "+address)

	_, suggestion, _ := strings.Cut(node.Stdout(), broker.Greeting)
	broker.Command{Args: []string{"sh", "-c", suggestion}}.Run(t)
	if got := broker.Klamm(t, address, "consume", "greetings", "--until-end").Run(t); got != "hello\n" {
		t.Errorf("consumed %q after the suggested command", got)
	}

	node.Stop()
	for key, want := range map[string]int{"no.such.key": 1, "num.io.threads": 1, "share.coordinator.state.topic.min.isr": 0} {
		if count := strings.Count(node.Stderr(), key); count != want {
			t.Errorf("%s is named %d times in the log, want %d", key, count, want)
		}
	}
}

func TestOverridesWinOverVariablesWhichWinOverTheFile(t *testing.T) {
	address := broker.FreeAddress(t)
	command := serve(t, "num.partitions=2\nlog.retention.hours=2\nbroker.rack=file\n", "--override", "broker.rack=override")
	command.Env = []string{
		"KAFKA_LISTENERS=PLAINTEXT://" + address, "KAFKA_NODE_ID=7", "KAFKA_CONTROLLER_QUORUM_VOTERS=7@localhost:9093",
		"KAFKA_LOG_RETENTION_HOURS=3", "KAFKA_BROKER_RACK=variable", "KAFKA_HEAP_OPTS=-Xmx1G",
		"CLUSTER_ID=q1Sh-9_ISia_zwGINzRvyQ",
	}
	command.Start(t).AwaitOutput(broker.Greeting)

	admin := broker.Admin(t, address)
	described, err := admin.DescribeBrokerConfigs(broker.Context(t), 7)
	broker.Must(t, err)
	var settings strings.Builder
	for _, setting := range described[0].Configs {
		fmt.Fprintf(&settings, "%s=%s\n", setting.Key, setting.MaybeValue())
	}
	broker.Contains(t, settings.String(), "\nnum.partitions=2\n", "\nlog.retention.hours=3\n", "\nbroker.rack=override\n")
	cluster, err := admin.BrokerMetadata(broker.Context(t))
	if err != nil || cluster.Cluster != "q1Sh-9_ISia_zwGINzRvyQ" {
		t.Errorf("cluster id %q, error %v", cluster.Cluster, err)
	}
}

func TestOnlyTheImagePrintsWhatTestcontainersWaitsFor(t *testing.T) {
	const line = "Kafka Server started: Transitioning from RECOVERY to RUNNING"
	for _, format := range []string{"text", "json"} {
		address := broker.FreeAddress(t)
		command := serve(t, "log.dirs=logs\nklamm.logging.level=error\nklamm.logging.format="+format)
		command.Env = []string{"KLAMM_IMAGE=true", "KAFKA_LISTENERS=PLAINTEXT://" + address, "KAFKA_KLAMM_CREATE_TOPICS=orders:3"}
		node := command.Start(t)
		node.AwaitOutput(line)
		topics, err := broker.Admin(t, address).ListTopics(broker.Context(t))
		if err != nil || len(topics["orders"].Partitions) != 3 {
			t.Errorf("after the line the topics are %v, %v", topics, err)
		}
		if node.Stop(); json.Valid([]byte(node.Stdout())) != (format == "json") {
			t.Errorf("the output in the format %s: %s", format, node.Stdout())
		}
	}
	outside := serve(t, "listeners=PLAINTEXT://127.0.0.1:0").Start(t)
	outside.AwaitOutput(broker.Greeting)
	if outside.Stop(); strings.Contains(outside.Stdout(), line) {
		t.Errorf("outside the image: %s", outside.Stdout())
	}
}

func TestTheOperatorsAbsenceComesWithTheCommandThatBuildsIt(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	broker.Must(t, err)
	broker.Command{Args: []string{"cp", broker.Binary(t), dir + "/klamm"}}.Run(t)
	fails(t, broker.Command{Args: []string{"env", "-i", dir + "/klamm", "operator"}}.Start(t),
		fmt.Sprintf("go build -o %q ./cmd/klamm-operator", dir+"/"))
}

func TestABadSettingStopsTheStartBeforeAnythingIsWritten(t *testing.T) {
	for setting, want := range map[string][]string{
		"num.partitions=many":                {"num.partitions", "many", "integer from 1"},
		"log.segment.bytes=10":               {"log.segment.bytes", "10", "1048576"},
		"compression.type=brotli":            {"compression.type", "brotli", "zstd"},
		"listeners=SSL://127.0.0.1:0":        {"listener.name.ssl.ssl.keystore.location", "want a key store"},
		"listeners=SASL_SSL://127.0.0.1:0":   {"want a key store", "gssapi.sasl.jaas.config"},
		"authorizer.class.name=my.Acls":      {"authorizer.class.name", "my.Acls", "StandardAuthorizer"},
		"zookeeper.connect=127.0.0.1:2181":   {"zookeeper.connect", "127.0.0.1:2181", "remove it"},
		"controller.quorum.voters=2@b:9093":  {"controller.quorum.voters", "2@b:9093"},
		"security.inter.broker.protocol=SSL": {"security.inter.broker.protocol", "SSL", "PLAINTEXT"},
	} {
		t.Run(setting, func(t *testing.T) {
			command := serve(t, "listeners=PLAINTEXT://127.0.0.1:0\n"+setting+"\n")
			fails(t, command.Start(t), want...)
			if _, err := os.Stat(filepath.Join(command.Dir, "data")); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the data directory was made: %v", err)
			}
		})
	}
}

func fails(t *testing.T, process *broker.Process, want ...string) {
	t.Helper()
	if code := process.Wait(); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	broker.Contains(t, process.Stderr(), want...)
}

func TestMistakesOnTheCommandLineAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"serve absent.properties":         "absent.properties",
		"serve --override num.partitions": "key=value",
		"serve --overide a=b":             "klamm serve --help",
		"serve a.properties node.id=2":    "--override",
		"srve":                            "serve",
	} {
		t.Run(args, func(t *testing.T) {
			command := broker.Command{Args: append([]string{broker.Binary(t)}, strings.Fields(args)...), Dir: t.TempDir()}
			fails(t, command.Start(t), want)
		})
	}
}

func TestASecondProcessIsKeptOffTheDirectoryAndThePort(t *testing.T) {
	first := broker.Start(t)

	sameDir := broker.New(t, "log.dirs="+first.Dir)
	sameDir.Launch()
	fails(t, sameDir.Process, first.Dir, "in use by another broker")

	samePort := broker.New(t, "listeners=PLAINTEXT://"+first.Address)
	samePort.Launch()
	fails(t, samePort.Process, "listeners", first.Address, "address already in use")
}

func TestACommandNamesAnUnreachableAdvertisedAddress(t *testing.T) {
	t.Parallel()
	advertised := broker.FreeAddress(t)
	node := broker.Start(t, "advertised.listeners=PLAINTEXT://"+advertised)
	fails(t, broker.Klamm(t, node.Address, "topic", "list").Start(t), "advertised.listeners", advertised)
}

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	inside, outside := broker.FreeAddress(t), broker.FreeAddress(t)
	broker.Start(t, "listeners=INSIDE://"+inside+",OUTSIDE://"+outside,
		"listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT")
	for _, address := range []string{inside, outside} {
		brokers, err := broker.Admin(t, address).ListBrokers(broker.Context(t))
		broker.Must(t, err)
		if got := net.JoinHostPort(brokers[0].Host, fmt.Sprint(brokers[0].Port)); got != address {
			t.Errorf("%s advertises %s", address, got)
		}
	}
}

func TestVersion(t *testing.T) {
	broker.Contains(t, broker.Command{Args: []string{broker.Binary(t), "version"}}.Run(t), "klamm ", "Kafka 4.4")
}
