package outside_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/twmb/franz-go/pkg/kadm"
)

// Upstream sets these for the tests of share groups.
var kgoSettings = []string{
	noRebalanceDelay, "share.coordinator.state.topic.num.partitions=5", "group.share.delivery.count.limit=10",
}

func TestKgoOnOneNode(t *testing.T) {
	node := broker.Start(t, kgoSettings...)
	runKgo(t, node.Address, node)
	node.Stop()
}

func TestKgoOnThreeNodes(t *testing.T) {
	c := broker.StartCluster(t, kgoSettings...)
	runKgo(t, c.Seeds(), slices.Collect(maps.Values(c.Nodes))...)
}

// runKgo runs the tests of franz-go's client, which take their size from KGO_TEST_RECORDS.
func runKgo(t *testing.T, seeds string, nodes ...*broker.Node) {
	logins, loginAddress := startLoginNode(t)
	addSCRAMUser(t, logins, "testuser", kadm.ScramSha256, "testpass")
	suite{
		list:     "testdata/kgo.txt",
		packages: []string{"github.com/twmb/franz-go/pkg/kgo"},
		// The tests wait more than they compute, so more run at once than go test would choose on a small machine.
		flags: []string{"-parallel=8"},
		env: []string{
			"KGO_SEEDS=" + seeds, fmt.Sprint("KGO_TEST_RF=", len(nodes)), "KGO_LOG_LEVEL=none",
			"KGO_TEST_SCRAM=testuser:testpass", "KGO_TEST_SCRAM_SEEDS=" + loginAddress, "KGO_TEST_OAUTH_SEEDS=" + loginAddress,
		},
	}.run(t, append(nodes, logins)...)
}

// startLoginNode serves the tests of SASL, which have seeds of their own. Kafka is given no validator for the
// issuer's tokens, and so takes unsigned ones.
func startLoginNode(t *testing.T) (node *broker.Node, loginAddress string) {
	node, loginAddress = broker.New(t), broker.FreeAddress(t)
	node.Overrides = []string{
		fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_PLAINTEXT://%s", node.Address, loginAddress),
		"sasl.enabled.mechanisms=SCRAM-SHA-256,OAUTHBEARER", plaintextSecrets,
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=" + scramModule,
		"listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config=" +
			`org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";`,
	}
	node.Overrides = append(node.Overrides, broker.Pairs(oauthtest.Start(t).Settings())...)
	node.Start()
	return node, loginAddress
}
