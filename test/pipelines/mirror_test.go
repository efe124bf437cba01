package pipelines_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// mirrorRecipe is the manual's file for a migration, less addresses and logins, plus a way back for a second topic.
const mirrorRecipe = `
clusters=kafka,klamm
replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
replication.factor=-1
emit.heartbeats.enabled=false
sync.group.offsets.enabled=true
offset.lag.max=0
dedicated.mode.enable.internal.rest=true

kafka->klamm.enabled=true
kafka->klamm.topics=orders
kafka.consumer.isolation.level=read_committed
klamm.exactly.once.source.support=enabled

klamm->kafka.enabled=true
klamm->kafka.topics=invoices
klamm.consumer.isolation.level=read_committed
kafka.exactly.once.source.support=enabled
`

// mirrorHaste has MirrorMaker look every second, start quickly, and fit a Kafka of one node.
const mirrorHaste = `
refresh.topics.interval.seconds=1
sync.topic.acls.interval.seconds=1
sync.topic.configs.interval.seconds=1
sync.group.offsets.interval.seconds=1
emit.checkpoints.interval.seconds=1
kafka.offset.flush.interval.ms=1000
klamm.offset.flush.interval.ms=1000
plugin.discovery=service_load
kafka.plugin.discovery=service_load
klamm.plugin.discovery=service_load
checkpoints.topic.replication.factor=-1
heartbeats.topic.replication.factor=-1
offset-syncs.topic.replication.factor=-1
config.storage.replication.factor=-1
offset.storage.replication.factor=-1
status.storage.replication.factor=-1
offset.storage.partitions=1
status.storage.partitions=1
`

func TestMirrorMakerCopiesFromKafkaAndBackWhileABrokerIsKilled(t *testing.T) {
	authority := certstest.NewAuthority(t)
	settings := mirrorBrokerSettings(authority)
	single := broker.ApacheKafka.New(t, settings...)
	single.Launch()
	cluster := broker.StartCluster(t, append(settings, "default.replication.factor=3")...)
	single.AwaitReady()
	kafka, klamm := mirrorSide{single.Address, authority}, mirrorSide{cluster.Seeds(), authority}
	flows := []*mirrorFlow{newMirrorFlow(t, "orders", kafka, klamm), newMirrorFlow(t, "invoices", klamm, kafka)}
	mirror := startMirrorMaker(t, kafka, klamm)
	for _, flow := range flows {
		flow.awaitTopic()
	}

	// progress keeps records coming until all that were sent by now, and a hundred more, have been copied each way.
	progress := func(event string) {
		t.Helper()
		began, goal, pace := time.Now(), flows[0].sent+100, time.Tick(10*time.Millisecond)
		broker.Await(t, "copies after "+event, func() bool {
			if <-pace; mirror.Exited() {
				t.Fatal("MirrorMaker has given up")
			}
			for _, flow := range flows {
				flow.send()
				flow.follow()
			}
			return !slices.ContainsFunc(flows, func(flow *mirrorFlow) bool { return slices.Min(flow.next[:]) < goal })
		})
		t.Logf("waited %v for copies after %s", time.Since(began).Round(time.Millisecond), event)
	}
	progress("the start")

	// The victim coordinates MirrorMaker's transactions, and leads a partition of what it writes and of what it reads.
	admin := klamm.login("admin")
	victim := cluster.Leader("__transaction_state", 0, admin...)
	for _, flow := range flows {
		var leaders []int32
		for partition := range int32(mirrorPartitions) {
			leaders = append(leaders, cluster.Leader(flow.topic, partition, admin...))
		}
		if !slices.Contains(leaders, victim) {
			t.Fatalf("broker %d is not among the leaders of %s: %v", victim, flow.topic, leaders)
		}
	}
	progress("choosing a victim")
	cluster.Nodes[victim].Kill()
	for _, flow := range flows {
		t.Logf("killed broker %d with %d of %d %s copied", victim, flow.copied, flow.sent, flow.topic)
	}
	progress("the kill")
	cluster.Nodes[victim].Start()
	progress("the restart")

	for _, flow := range flows {
		flow.awaitCopies()
		flow.checkSettings()
		flow.checkRights()
		flow.checkGroupMoves()
	}
}

// mirrorBrokerSettings are the same for both programs. The listener that the suites name PLAINTEXT becomes SASL_SSL.
func mirrorBrokerSettings(authority certstest.Authority) []string {
	users := []string{`user_admin="admin-secret"`, `user_billing="billing-secret"`}
	return slices.Concat(broker.Pairs(authority.Settings(certstest.PEM, authority.Issue("broker"))), []string{
		"listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT", "inter.broker.listener.name=PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.inter.broker.protocol=PLAIN",
		"listener.name.plaintext.plain." + broker.PasswordLogin("PLAIN", "admin", "admin-secret", users...),
		broker.StandardAuthorizer, "super.users=User:admin;User:ANONYMOUS", "auto.create.topics.enable=false",
		"group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
	})
}

// A mirrorSide is one of the two clusters.
type mirrorSide struct {
	seeds     string
	authority certstest.Authority
}

func (s mirrorSide) login(user string) []kgo.Opt {
	return []kgo.Opt{
		kgo.DialTLSConfig(s.authority.Config()), kgo.SASL(plain.Auth{User: user, Pass: user + "-secret"}.AsMechanism()),
	}
}

func (s mirrorSide) client(t *testing.T, user string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	return broker.Client(t, s.seeds, slices.Concat(s.login(user), options, []kgo.Opt{kgo.MetadataMinAge(250 * time.Millisecond)})...)
}

func startMirrorMaker(t *testing.T, kafka, klamm mirrorSide) *broker.Process {
	t.Helper()
	lines := []string{mirrorRecipe, mirrorHaste, "listeners=http://" + broker.FreeAddress(t)}
	for alias, side := range map[string]mirrorSide{"kafka": kafka, "klamm": klamm} {
		for _, line := range append(broker.Pairs(side.authority.Settings(certstest.PEM, nil)), "bootstrap.servers="+side.seeds,
			"security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", broker.PasswordLogin("PLAIN", "admin", "admin-secret")) {
			lines = append(lines, alias+"."+line)
		}
	}
	flags := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"}
	return jvm.Classes{Jars: "mirror-maker"}.JavaWith(t, flags, "org.apache.kafka.connect.mirror.MirrorMaker",
		broker.File(t, "mm2.properties", strings.Join(lines, "\n"))).Start(t)
}
