package node_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func TestListedTopicsExistAtEachStartAndAreOtherwiseLeftAlone(t *testing.T) {
	dir := "log.dirs=" + t.TempDir()
	node := nodetest.Start(t, dir, "klamm.create.topics=orders:3,state:1:1:compact,gone,a.b")
	c := connect(t, node)
	first := c.cluster().Topics
	if len(first) != 4 || len(first["orders"].Partitions) != 3 {
		t.Fatalf("the topics are %+v", first)
	}
	c.produce("orders", 2, batchOf("kept"))
	described, err := c.DescribeTopicConfigs(c.ctx, "state")
	must(t, err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	contains(t, settings["cleanup.policy"], "compact")
	_, err = c.DeleteTopic(c.ctx, "gone")
	must(t, err)
	must(t, node.Close())

	// The controller refuses a_b, which collides with a.b. That holds up neither the start nor the others.
	c = connect(t, nodetest.Start(t, dir, "klamm.create.topics=a_b,orders:9,gone"))
	second := c.cluster().Topics
	if len(second) != 4 || !second.Has("gone") || second["gone"].ID == first["gone"].ID || len(second["orders"].Partitions) != 3 {
		t.Errorf("the topics are %+v", second)
	}
	contains(t, fmt.Sprint(values(c.read("orders", 2))), "kept")
}

func TestAListedTopicWaitsForItsBrokersWithoutHoldingThemUp(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 3, Overrides: []string{"klamm.create.topics=wide:3:3,narrow:1:2"}})
	c.Restart(1, 2, 3)
	c.Stop(3)
	admin := kadm.NewClient(c.client(c.Node(1).Listeners()[0].Bound))
	nodetest.Eventually(t, func() error {
		_, err := admin.DeleteTopic(c.ctx, "wide")
		return err
	})
	c.Stop(2)
	c.Restart(2)
	c.awaitLog("topic=wide", "its replicas need 3 running brokers")
	if topics := c.metadata(2).Topics; topics.Has("wide") || !topics.Has("narrow") {
		t.Fatalf("with two brokers the topics are %v", topics.Names())
	}

	c.Restart(3)
	leaders := map[int32]bool{}
	for _, partition := range c.metadata(3).Topics["wide"].Partitions {
		leaders[partition.Leader] = true
	}
	if len(leaders) != 3 {
		t.Errorf("the leaders are %v", leaders)
	}
}
