package secure_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// checkNodesLogIn starts two nodes whose every listener demands the mechanism, with the user as the only one who may
// do anything. It then has a command, with the nodes' own login, write a record that both must store.
func checkNodesLogIn(t *testing.T, mechanism, user, module string, settings ...string) {
	t.Helper()
	nodes, controller := []*broker.Node{broker.New(t), broker.New(t)}, broker.FreeAddress(t)
	for i, node := range nodes {
		node.Overrides = slices.Concat(settings, []string{
			fmt.Sprint("node.id=", i), "process.roles=broker", "controller.quorum.voters=0@" + byName(controller),
			"listeners=BROKER://" + node.Address, "advertised.listeners=BROKER://" + byName(node.Address),
			"listener.security.protocol.map=BROKER:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
			"controller.listener.names=CONTROLLER", "inter.broker.listener.name=BROKER",
			"sasl.enabled.mechanisms=" + mechanism, "sasl.mechanism.inter.broker.protocol=" + mechanism,
			"sasl.mechanism.controller.protocol=" + mechanism,
			"listener.name.broker." + strings.ToLower(mechanism) + "." + module,
			"listener.name.controller." + strings.ToLower(mechanism) + "." + module,
			broker.StandardAuthorizer, "super.users=User:" + user,
		})
	}
	nodes[0].Overrides = append(nodes[0].Overrides, "process.roles=broker,controller",
		fmt.Sprintf("listeners=BROKER://%s,CONTROLLER://%s", nodes[0].Address, controller))
	nodes[0].Start()
	nodes[1].Start()

	own := []string{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism=" + mechanism, module}
	properties := broker.File(t, "client.properties", strings.Join(slices.Concat(own, settings), "\n"))
	run := func(line string) string {
		command := broker.Klamm(t, byName(nodes[1].Address), append(strings.Fields(line), "--command-config", properties)...)
		command.Stdin = "one record\n"
		return command.Run(t)
	}
	run("topic create both --replicas 2 --config min.insync.replicas=2")
	run("produce both")
	broker.Contains(t, run("consume both --count 1"), "one record")
}

// installed is the path of a file that test/install-security-tools has fetched.
func installed(t *testing.T, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	broker.Must(t, err)
	return filepath.Join(cache, "klamm", "security", name)
}

// produceOne writes "one record" with a new client of franz-go.
func produceOne(t *testing.T, address, topic string, options ...kgo.Opt) error {
	t.Helper()
	client := broker.Client(t, address, append(options, kgo.AllowAutoTopicCreation())...)
	if err := client.Ping(broker.Context(t)); err != nil {
		return err
	}
	return client.ProduceSync(broker.Context(t), &kgo.Record{Topic: topic, Value: []byte("one record")}).FirstErr()
}
