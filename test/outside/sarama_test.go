package outside_test

import (
	"fmt"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/rs/zerolog"
)

// The suite looks for broker N behind the proxy kafkaN, on port saramaPorts+N.
const saramaBrokers, saramaPorts = 5, 29090

func TestSarama(t *testing.T) {
	for id := 1; id <= saramaBrokers; id++ {
		requireFree(t, saramaPorts+id)
	}
	nodes := newSaramaNodes(t)
	proxyURL := startProxies(t, nodes)
	for _, node := range nodes {
		node.Launch()
	}
	for _, node := range nodes {
		node.AwaitReady()
	}
	suite{
		list:     "testdata/sarama.txt",
		packages: []string{"github.com/IBM/sarama"},
		flags:    []string{"-tags=functional", "-parallel=4"},
		// That is the newest version that this sarama knows.
		env: []string{"TOXIPROXY_ADDR=" + proxyURL, "KAFKA_VERSION=4.3.1"},
	}.run(t, nodes...)
}

// newSaramaNodes have the settings of the suite's docker-compose.yml and server.properties.
func newSaramaNodes(t *testing.T) (nodes []*broker.Node) {
	var voters []string
	for id := 1; id <= saramaBrokers; id++ {
		internal, controller := addressBesideProxies(t), addressBesideProxies(t)
		voters = append(voters, fmt.Sprintf("%d@%s", id, controller))
		node := broker.New(t)
		node.Address = addressBesideProxies(t)
		node.Wrapper = []string{"env", "_JAVA_OPTIONS=-Xmx400m"} // five of Kafka have to fit
		node.Overrides = []string{
			fmt.Sprint("node.id=", id), fmt.Sprint("broker.rack=", id), "process.roles=broker,controller",
			fmt.Sprintf("listeners=INTERNAL://%s,LOCAL://%s,CONTROLLER://%s", internal, node.Address, controller),
			fmt.Sprintf("advertised.listeners=INTERNAL://%s,LOCAL://localhost:%d", internal, saramaPorts+id),
			"listener.security.protocol.map=INTERNAL:PLAINTEXT,LOCAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"inter.broker.listener.name=INTERNAL", "controller.listener.names=CONTROLLER",
			"default.replication.factor=2", "offsets.topic.replication.factor=2",
			"transaction.state.log.replication.factor=2", "transaction.state.log.min.isr=1",
			"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
			"auto.create.topics.enable=false", noRebalanceDelay,
			// Five of Kafka start slowly, and keep each other waiting, on a small machine. Klamm ignores these.
			"initial.broker.registration.timeout.ms=600000", "controller.quorum.fetch.timeout.ms=15000",
			"controller.quorum.election.timeout.ms=5000", "controller.quorum.request.timeout.ms=15000",
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.Overrides = append(node.Overrides, "controller.quorum.voters="+strings.Join(voters, ","))
	}
	return nodes
}

// addressBesideProxies is a free address, but not one of the proxies', which are in the same range.
func addressBesideProxies(t *testing.T) string {
	for {
		address := broker.FreeAddress(t)
		if id := int(netip.MustParseAddrPort(address).Port()) - saramaPorts; id < 1 || id > saramaBrokers {
			return address
		}
	}
}

// startProxies returns the URL of toxiproxy's API. The suite would itself make any proxy that it missed, on all
// interfaces and aimed at a host of Docker's.
func startProxies(t *testing.T, nodes []*broker.Node) string {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	t.Cleanup(func() { broker.Must(t, server.Collection.Clear()) })
	for i, node := range nodes {
		proxy := toxiproxy.NewProxy(server, fmt.Sprint("kafka", i+1), fmt.Sprint("127.0.0.1:", saramaPorts+i+1), node.Address)
		broker.Must(t, server.Collection.Add(proxy, true))
	}
	api := httptest.NewServer(server.Routes())
	t.Cleanup(api.Close)
	return api.URL
}
