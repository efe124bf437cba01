package compat_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// A groupRig is a node whose topic "orders" has two partitions of ten records, a day apart and the last 12 hours old.
// The groups "old" (classic) and "new" have a member each, "idle" has none, and all have committed offsets 4 and 7.
type groupRig struct {
	*jvm.Tools
	node    *broker.Node
	admin   *kadm.Client
	first   time.Time
	members []*kgo.Client
}

func startGroups(t *testing.T) *groupRig {
	t.Helper()
	node := broker.Start(t, "group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=1", "log.retention.ms=-1")
	g := &groupRig{Tools: jvm.StartTools(t, node.Address), node: node, admin: broker.Admin(t, node.Address)}
	g.first = time.Now().UTC().Add(-(9*24 + 12) * time.Hour)
	_, err := g.admin.CreateTopic(broker.Context(t), 2, 1, nil, "orders")
	broker.Must(t, err)
	var records []*kgo.Record
	for i := range 20 {
		written := g.first.AddDate(0, 0, i/2)
		records = append(records, &kgo.Record{Topic: "orders", Partition: int32(i % 2), Timestamp: written})
	}
	producer := broker.Client(t, node.Address, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	broker.Must(t, producer.ProduceSync(broker.Context(t), records...).FirstErr())

	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 4, 0)
	offsets.AddOffset("orders", 1, 7, 0)
	for _, group := range []string{"old", "new", "idle"} {
		broker.Must(t, g.admin.CommitAllOffsets(broker.Context(t), group, offsets))
	}
	g.join("old", kgo.Balancers(kgo.RangeBalancer()))
	g.join("new", kgo.ServerSideBalancer())
	return g
}

func (g *groupRig) join(group string, protocol kgo.Opt) {
	g.T.Helper()
	client := broker.Client(g.T, g.Address, protocol, kgo.ClientID(group+"-client"), kgo.ConsumerGroup(group),
		kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	broker.Must(g.T, client.PollRecords(broker.Context(g.T), 1).Err())
	g.members = append(g.members, client)
}

func (g *groupRig) leave() {
	g.T.Helper()
	for _, client := range g.members {
		broker.Must(g.T, client.LeaveGroupContext(broker.Context(g.T)))
	}
}

func (g *groupRig) committed(group string) [2]int64 {
	g.T.Helper()
	offsets, err := g.admin.FetchOffsets(broker.Context(g.T), group)
	broker.Must(g.T, errors.Join(err, offsets.Error()))
	return [2]int64{offsets["orders"][0].At, offsets["orders"][1].At}
}

func TestKafkaConsumerGroupsAndKafkaGroups(t *testing.T) {
	t.Parallel()
	g := startGroups(t)
	g.list()
	g.describe()
	g.configure()
	g.refuseWhileActive()
	g.leave()
	g.Shows("consumer-groups", "--list --state empty", "old Empty", "new Empty", "idle Empty")
	for _, group := range []string{"old", "new", "idle"} {
		g.resetOffsets(group)
	}
	g.delete()
}

func (g *groupRig) list() {
	const tool = "consumer-groups"
	g.Shows(tool, "--list", "old", "new", "idle")
	g.Shows(tool, "--list --state", "old Stable", "new Stable", "idle Empty")
	g.Shows(tool, "--list --state stable", "old Stable", "new Stable")
	g.Shows(tool, "--list --type", "old Classic", "new Consumer", "idle Classic")
	g.Shows(tool, "--list --type consumer", "new Consumer")
	g.Shows(tool, "--list --type classic --state empty,dead", "idle Classic Empty")

	g.Shows("groups", "--list", "old Classic consumer", "new Consumer consumer", "idle Classic")
	g.Shows("groups", "--list --consumer", "old Classic consumer", "new Consumer consumer", "idle Classic")
	g.Shows("groups", "--list --group-type classic", "old Classic consumer", "idle Classic")
	g.Shows("groups", "--list --protocol consumer", "old Classic consumer", "new Consumer consumer")
	g.Shows("groups", "--list --share")
}

func (g *groupRig) describe() {
	const tool, idle = "consumer-groups", "Consumer group 'idle' has no active members."
	g.Shows(tool, "--describe --all-groups", idle, "idle orders 0 4 10 6 - - -", "idle orders 1 7 10 3 - - -",
		"old orders 0 4 10 6 old-client-* /127.0.0.1 old-client", "old orders 1 7 10 3 old-client-* /127.0.0.1 old-client",
		"new orders 0 4 10 6 * /127.0.0.1 new-client", "new orders 1 7 10 3 * /127.0.0.1 new-client")
	g.Shows(tool, "--describe --offsets --verbose --group new",
		"new orders 0 0 4 10 6 * /127.0.0.1 new-client", "new orders 1 0 7 10 3 * /127.0.0.1 new-client")
	g.Shows(tool, "--describe --members --group old --group new",
		"old old-client-* /127.0.0.1 old-client 2", "new * /127.0.0.1 new-client 2")
	g.Shows(tool, "--describe --members --verbose --group old --group new",
		"old old-client-* /127.0.0.1 old-client 2 - orders:0,1 - -",
		"new * /127.0.0.1 new-client 2 2 orders:0,1 2 orders:0,1")
	coordinator := " " + g.Address + " (1) "
	g.Shows(tool, "--describe --state --all-groups", idle,
		"old"+coordinator+"range Stable 1", "new"+coordinator+"uniform Stable 1", "idle"+coordinator+"- Empty 0")
	g.Shows(tool, "--describe --state --verbose --group old --group new",
		"old"+coordinator+"range Stable - - 1", "new"+coordinator+"uniform Stable 2 2 1")
	broker.Contains(g.T, g.Ask(tool, "--describe --group absent"), "GroupIdNotFoundException")

	broker.Contains(g.T, g.Run(tool, "--validate-regex orders-.*"), "is valid")
	broker.Contains(g.T, g.Run(tool, "--validate-regex orders-["), "is invalid")
}

func (g *groupRig) configure() {
	const entity = " --entity-type groups --entity-name new"
	g.Ask("configs", "--alter --add-config consumer.session.timeout.ms=50000,consumer.heartbeat.interval.ms=6000"+entity)
	g.Ask("configs", "--alter --delete-config consumer.heartbeat.interval.ms"+entity)
	broker.Contains(g.T, g.Ask("configs", "--describe --all"+entity),
		"DYNAMIC_GROUP_CONFIG:consumer.session.timeout.ms=50000", " consumer.heartbeat.interval.ms=5000")
	broker.Contains(g.T, g.Ask("configs", "--describe --entity-type groups"),
		"Dynamic configs for group new are:\n  consumer.session.timeout.ms=50000")
	broker.Contains(g.T, g.Refused("configs", "--alter --add-config consumer.session.timeout.ms=1"+entity),
		"InvalidConfigurationException", "consumer.session.timeout.ms")
}

func (g *groupRig) refuseWhileActive() {
	for _, group := range []string{"old", "new"} {
		for line, refusal := range map[string]string{
			"--delete":                        "GroupNotEmptyException",
			"--delete-offsets --topic orders": "actively subscribed",
			"--reset-offsets --all-topics --to-earliest --execute": "can only be reset if the group",
		} {
			broker.Contains(g.T, g.Ask("consumer-groups", line+" --group "+group), refusal)
		}
		if got := g.committed(group); got != [2]int64{4, 7} {
			g.T.Errorf("group %s was moved to %v while it had a member", group, got)
		}
	}
}

// resetOffsets goes through the scenarios, each from where the one before has left the group.
func (g *groupRig) resetOffsets(group string) {
	const tool = "consumer-groups"
	reset := "--reset-offsets --group " + group + " "
	exported := g.Ask(tool, reset+"--all-topics --to-offset 6 --dry-run --export")
	for _, scenario := range []struct {
		flags string
		want  [2]int64
	}{
		{"--all-topics --to-current", [2]int64{4, 7}},
		{"--topic orders --shift-by -2", [2]int64{2, 5}},
		{"--topic orders --to-latest", [2]int64{10, 10}},
		{"--topic orders --to-earliest", [2]int64{0, 0}},
		{"--topic orders --to-offset 99", [2]int64{10, 10}},
		{"--topic orders --by-duration P2D", [2]int64{8, 8}},
		{"--topic orders --to-datetime " + g.first.AddDate(0, 0, 3).Format("2006-01-02T15:04:05.000"), [2]int64{3, 3}},
		{"--from-file " + broker.File(g.T, "offsets.csv", strings.TrimSpace(exported)), [2]int64{6, 6}},
	} {
		before := g.committed(group)
		rows := []string{
			fmt.Sprint(group, " orders 0 ", scenario.want[0]), fmt.Sprint(group, " orders 1 ", scenario.want[1]),
		}
		if g.Shows(tool, reset+scenario.flags+" --dry-run", rows...); g.committed(group) != before {
			g.T.Errorf("a dry run of %s moved group %s", scenario.flags, group)
		}
		if g.Shows(tool, reset+scenario.flags+" --execute", rows...); g.committed(group) != scenario.want {
			g.T.Errorf("%s moved group %s to %v, not to %v", scenario.flags, group, g.committed(group), scenario.want)
		}
	}
	g.Shows(tool, reset+"--topic orders:1 --to-offset 1 --execute", group+" orders 1 1")
}

func (g *groupRig) delete() {
	const tool = "consumer-groups"
	for _, group := range []string{"old", "new"} {
		broker.Contains(g.T, g.Ask(tool, "--delete-offsets --topic orders:0 --group "+group), "Successful")
		g.Shows(tool, "--describe --group "+group,
			"Consumer group '"+group+"' has no active members.", group+" orders 1 1 10 9 - - -")
	}
	broker.Contains(g.T, g.Ask(tool, "--delete --group new"), "('new') was successful")
	broker.Contains(g.T, g.Ask(tool, "--delete --group new"), "GroupIdNotFoundException")
	g.node.Kill()
	g.node.Start()
	g.Shows(tool, "--list", "old", "idle")
	broker.Contains(g.T, g.Ask(tool, "--delete --all-groups"), "was successful")
	g.Shows(tool, "--list")
}

func TestKafkasFormattersReadTheOffsetsTopic(t *testing.T) {
	t.Parallel()
	g := startGroups(t)
	g.leave()
	_, err := g.admin.DeleteGroup(broker.Context(t), "idle")
	broker.Must(t, err)

	broker.Contains(t, format(g.Tools, "__consumer_offsets", "OffsetsMessageFormatter"),
		`"data":{"group":"new","topic":"orders","partition":1}},"value":{"version":4,"data":{"offset":7,"leaderEpoch":0,`,
		`"data":{"group":"idle","topic":"orders","partition":0}},"value":null}`)
	broker.Contains(t, format(g.Tools, "__consumer_offsets", "GroupMetadataMessageFormatter"),
		`{"group":"old"}},"value":{"version":3,"data":{"protocolType":"consumer","generation":1,"protocol":"range",`,
		`"clientId":"old-client","clientHost":"/127.0.0.1"`, `"members":[]`)
	// The records of the new protocol have no formatter, but this decoder knows them.
	broker.Contains(t, dump(g.Tools, g.node, "__consumer_offsets-0", "--offsets-decoder"),
		`{"type":"3","data":{"groupId":"new"}}`, `"clientId":"new-client","clientHost":"/127.0.0.1"`,
		`"subscribedTopicNames":["orders"]`, `{"type":"6","data":{"groupId":"new"}}`,
		`{"type":"7","data":{"groupId":"new"`, `{"type":"8","data":{"groupId":"new"`, `"partitions":[0,1]`)
}
