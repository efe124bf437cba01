package install_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// readyLine is what Testcontainers waits for.
const readyLine = "Transitioning from RECOVERY to RUNNING"

func startEngine(t *testing.T) *engine {
	t.Helper()
	return newEngine(t, pull(t, runtime.GOARCH, "docker-archive:"+artefact(t, ".docker.tar")+":klamm:latest"))
}

func metadata(t *testing.T, address string) kadm.Metadata {
	t.Helper()
	cluster, err := broker.Admin(t, address).Metadata(broker.Context(t))
	broker.Must(t, err)
	return cluster
}

func expectTopic(t *testing.T, address, name string, partitions, replicas int) {
	t.Helper()
	if got := metadata(t, address).Topics[name].Partitions; len(got) != partitions || got.NumReplicas() != replicas {
		t.Errorf("%s has %d partitions of %d replicas, want %d of %d", name, len(got), got.NumReplicas(), partitions, replicas)
	}
}

func TestTheOCIArchiveHasEveryArchitecture(t *testing.T) {
	for _, archive := range artefacts(t, "*.docker.tar") {
		version, arch := nameOf(archive)
		img := pull(t, arch, "oci-archive:"+artefacts(t, "*.oci.tar")[0]+":klamm:"+version)
		expectStatic(t, arch, img.root+"/usr/bin", append(programs(t), "busybox", "bash")...)
		if img.Architecture != arch || img.Config.User != "1000:1000" {
			t.Errorf("the image for %s is %+v", arch, img)
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(readFile(t, img.root, "etc/ssl/certs/ca-certificates.crt"))) {
			t.Error("the image trusts no authority")
		}
		for _, licence := range []string{"doc/busybox-static/copyright", "doc/bash-static/copyright", "common-licenses/GPL-2", "doc/klamm/LICENSE"} {
			broker.Contains(t, strings.ToLower(readFile(t, img.root, "usr/share", licence)), "license")
		}
	}
}

func TestImageWithNoVariable(t *testing.T) {
	c := startEngine(t).create("kafka")
	c.publish(usualAddress, "9092")
	c.start().AwaitOutput(readyLine)
	value := roundTrip(t, usualAddress, "greetings")
	if host := metadata(t, usualAddress).Brokers[0].Host; host != "localhost" {
		t.Errorf("the node advertises %s", host)
	}
	broker.Contains(t, c.exec("klamm", "consume", "greetings", "--until-end").Run(t), value)
	broker.Contains(t, c.exec("cat", "/proc/1/status").Run(t), "Name:\tklamm\n", "Uid:\t1000\t")
	c.exec("wget", "-q", "-O", "-", "http://"+c.address+":9644/readyz").Run(t)
	c.exec("bash", "-ec", `for link in $(find /usr/bin -type l); do busybox --list | grep -qxF "${link##*/}" || { echo "$link"; exit 1; }; done`).Run(t)

	c.stop()
	c.start().AwaitOutput(readyLine)
	expectRecord(t, usualAddress, "greetings", value)

	// An upgrade is a new container, with another name and address, on the same volume.
	c.stop()
	successor := c.create("successor")
	successor.mounts = c.mounts
	successor.start().AwaitOutput(readyLine)
	broker.Contains(t, successor.exec("klamm", "consume", "greetings", "--until-end").Run(t), value)
}

// Both libraries start a shell that waits for a script, and copy that in once they know the published port.
func TestImageUnderTestcontainers(t *testing.T) {
	const published = "localhost:32768"
	common := strings.Fields(`KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
		KAFKA_INTER_BROKER_LISTENER_NAME=BROKER KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1 KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1
		KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1 KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1
		KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807 KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
		CLUSTER_ID=4L6g3nShT-eMCtK--X86sw KAFKA_KLAMM_CREATE_TOPICS=orders:6`)
	const goListeners = "PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094"
	for _, library := range []struct{ name, port, env, folder, interpreter, script string }{
		{
			name: "Java", port: "9092", folder: "/tmp",
			env:    "KAFKA_LISTENERS=PLAINTEXT://:9092,BROKER://:9093,CONTROLLER://:9094 KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094",
			script: "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://" + published + ",BROKER://kafka:9093\n/etc/kafka/docker/run \n",
		},
		{
			// It is written for Confluent's image, and goes on when it cannot read, edit or run that one's other scripts.
			name: "Go", port: "9093", folder: "/usr/sbin", interpreter: "bash",
			env: "KAFKA_LISTENERS=" + goListeners + " KAFKA_REST_BOOTSTRAP_SERVERS=" + goListeners +
				" KAFKA_BROKER_ID=1 KAFKA_CONTROLLER_QUORUM_VOTERS=1@kafka:9094",
			script: "cd /etc/confluent/docker\nsource ./bash-config\necho >>configure\necho >ensure\n./configure\ncd -\n" +
				"export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://" + published + ",BROKER://kafka:9092\n/etc/confluent/docker/launch",
		},
	} {
		t.Run(library.name, func(t *testing.T) {
			c := startEngine(t).create("kafka", append(strings.Fields(library.env), common...)...)
			c.publish(published, library.port)
			folder := c.mount(library.folder)
			process := c.start("sh", "-c", fmt.Sprintf("while [ ! -f %s/start.sh ]; do sleep 0.1; done; %s %[1]s/start.sh",
				library.folder, library.interpreter))
			writeFile(t, folder+"/part", "#!/bin/bash\n"+library.script, 0o755)
			broker.Must(t, os.Rename(folder+"/part", folder+"/start.sh"))
			process.AwaitOutput(readyLine)

			expectTopic(t, published, "orders", 6, 1)
			value := roundTrip(t, published, "orders")
			broker.Contains(t, metadata(t, published).Cluster, "4L6g3nShT-eMCtK--X86sw")
			inside := map[string]string{"9092": "kafka:9093", "9093": "kafka:9092"}[library.port]
			broker.Contains(t, c.exec("klamm", "consume", "orders", "-b", inside, "--group", "g", "--count", "1").Run(t), value)
		})
	}
}

// This library writes its script from inside, as the image's user.
func TestImageUnderTestcontainersForRust(t *testing.T) {
	const published, script = "localhost:32768", "/opt/kafka/start.sh"
	c := startEngine(t).create("kafka", strings.Fields(`KAFKA_BROKER_ID=1 KAFKA_PROCESS_ROLES=broker,controller
		KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,CONTROLLER://0.0.0.0:9094
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
		KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER KAFKA_INTER_BROKER_LISTENER_NAME=BROKER CLUSTER_ID=5L6g3nShT-eMCtK--X86sw
		KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094 KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1`)...)
	c.publish(published, "9092")
	c.mount(filepath.Dir(script))
	process := c.start("bash", "-c", `echo waiting; while [ ! -f $0 ]; do sleep 0.1; done; chmod 755 $0 && $0`, script)
	process.AwaitOutput("waiting")
	c.exec("sh", "-ec", `echo "$1" >$0.part; mv $0.part $0`, script, "#!/usr/bin/env bash\n"+
		"export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://"+published+",BROKER://localhost:9093\n/etc/kafka/docker/run \n").Run(t)
	process.AwaitOutput("Kafka Server started")
	roundTrip(t, published, "greetings")
}

func TestImageTakesWhatAStartScriptWrites(t *testing.T) {
	c := startEngine(t).create("kafka", "KAFKA_LISTENERS=", "KAFKA_ADVERTISED_LISTENERS=")
	c.publish(usualAddress, "9092")
	c.mount("/mnt/shared/config")
	c.mount("/etc/kafka/secrets")
	c.start("sh", "-ec", `touch /etc/kafka/secrets/password
		echo klamm.create.topics=orders:2 >/mnt/shared/config/server.properties
		exec /etc/kafka/docker/run`).AwaitOutput(readyLine)
	expectTopic(t, usualAddress, "orders", 2, 1)
}

func TestImageTakesAFileVariablesAndArguments(t *testing.T) {
	c := startEngine(t).create("kafka", "KAFKA_NUM_PARTITIONS=2", "KAFKA_KLAMM_LOGGING_FORMAT=json", "KAFKA_KLAMM_LOGGING_LEVEL=error")
	folder := c.mount("/mnt/shared/config")
	writeFile(t, folder+"/server.properties",
		"listeners=PLAINTEXT://:7000\nadvertised.listeners=PLAINTEXT://"+c.address+":7000\nnum.partitions=9\n", 0o644)
	refused := func(cause string, command ...string) {
		t.Helper()
		if c.start(command...).Wait() == 0 {
			t.Errorf("%v has succeeded", command)
		}
		broker.Contains(t, c.process.Stderr(), cause)
	}
	refused("NAME=value", "/etc/kafka/docker/run", "--override")
	refused(`"orders:0": for the partitions`, "/etc/kafka/docker/run", "KAFKA_KLAMM_CREATE_TOPICS=orders:0")
	broker.Must(t, os.Chmod(folder, 0))
	refused("permission denied")
	broker.Must(t, os.Chmod(folder, 0o755))

	c.start("/etc/kafka/docker/run", "KAFKA_KLAMM_CREATE_TOPICS=orders").AwaitOutput(readyLine)
	expectTopic(t, c.address+":7000", "orders", 2, 1)
	if output := c.process.Stdout(); !json.Valid([]byte(output)) {
		t.Errorf("the output is not JSON: %s", output)
	}
}

func TestImageReadsItsSecrets(t *testing.T) {
	c := startEngine(t).create("kafka", "KAFKA_ADVERTISED_LISTENERS=SSL://localhost:9093", "KAFKA_SSL_KEYSTORE_TYPE=PKCS12",
		"KAFKA_SSL_KEYSTORE_FILENAME=node.p12", "KAFKA_SSL_KEYSTORE_CREDENTIALS=password", "KAFKA_SSL_KEY_CREDENTIALS=password")
	secrets := c.mount("/etc/kafka/secrets")
	broker.Command{Dir: secrets, Args: []string{"sh", "-ec", `
		echo "two words" >password
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kafka -addext subjectAltName=DNS:localhost \
			-keyout key.pem -out certificate.pem
		openssl pkcs12 -export -in certificate.pem -inkey key.pem -passout file:password -out node.p12
		chown 1000 *`}}.Run(t)
	c.publish("localhost:9093", "9093")
	c.start().AwaitOutput(readyLine)

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(readFile(t, filepath.Join(secrets, "certificate.pem"))))
	client := broker.Client(t, "localhost:9093", kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}),
		kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("greetings"))
	broker.Must(t, client.ProduceSync(broker.Context(t), kgo.StringRecord("hello")).FirstErr())
}
