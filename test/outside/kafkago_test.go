package outside_test

import (
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	_ "github.com/segmentio/kafka-go/sasl/scram" // keeps the suite, and what its tests import, in go.mod
	"github.com/twmb/franz-go/pkg/kadm"
)

// TestKafkaGo has the settings of the suite's docker-compose.yml. It runs the packages that talk to a broker.
func TestKafkaGo(t *testing.T) {
	requireFree(t, 9092, 9093, 9999) // one test expects nothing to listen on the last
	node := broker.New(t,
		"node.id=1", "message.max.bytes=200000000",
		"listeners=PLAINTEXT://127.0.0.1:9092,SASL_PLAINTEXT://127.0.0.1:9093",
		"advertised.listeners=PLAINTEXT://localhost:9092,SASL_PLAINTEXT://localhost:9093",
		broker.StandardAuthorizer, "allow.everyone.if.no.acl.found=true",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", plaintextSecrets,
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config="+scramModule,
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config="+scramModule,
		"listener.name.sasl_plaintext.plain.sasl.jaas.config="+
			`org.apache.kafka.common.security.plain.PlainLoginModule required user_adminplain="admin-secret";`,
	)
	node.Address = "127.0.0.1:9092"
	node.Start()
	addSCRAMUser(t, node, "adminscram", kadm.ScramSha256, "admin-secret-256")
	addSCRAMUser(t, node, "adminscram", kadm.ScramSha512, "admin-secret-512")

	const module = "github.com/segmentio/kafka-go"
	suite{
		list:     "testdata/kafka-go.txt",
		packages: []string{module, module + "/compress", module + "/sasl", module + "/topics"},
		flags:    []string{"-parallel=8"},
		// As in upstream's newest job.
		env: []string{"KAFKA_VERSION=3.7.0", "KAFKA_SKIP_NETTEST=1"},
	}.run(t, node)
	node.Stop()
}
