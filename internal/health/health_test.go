package health_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/health"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

var small = []string{
	"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
	"share.coordinator.state.topic.num.partitions=1",
}

// A patient is a cluster under test.
type patient struct {
	*testing.T
	address string
	client  *kgo.Client
	admin   *kadm.Client
	options health.Options
}

func attend(t *testing.T, address string) *patient {
	p := &patient{T: t, address: address}
	p.client = p.connect()
	p.admin = kadm.NewClient(p.client)
	return p
}

func startNode(t *testing.T, settings ...string) (*patient, *memdisk.Disk) {
	t.Parallel()
	files := memdisk.New()
	return attend(t, nodetest.StartOn(t, files, append(settings, small...)...).Address), files
}

func startCluster(t *testing.T, brokers int, settings ...string) (*patient, *nodetest.Cluster) {
	t.Parallel()
	cluster := nodetest.StartCluster(t, brokers, append(settings, small...)...)
	return attend(t, cluster.Address(1)), cluster
}

func (p *patient) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *patient) connect(options ...kgo.Opt) *kgo.Client {
	p.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	p.must(err)
	p.Cleanup(client.Close)
	return client
}

// place creates a topic of one partition.
func (p *patient) place(topic string, replicas ...int32) {
	p.Helper()
	request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}}}
	if response, err := request.RequestWith(p.Context(), p.client); err != nil || response.Topics[0].ErrorCode != 0 {
		p.Fatalf("creating %s: %+v, %v", topic, response, err)
	}
}

func (p *patient) write(client *kgo.Client, topic string, age time.Duration, size int) {
	p.Helper()
	record := &kgo.Record{Topic: topic, Value: make([]byte, size), Timestamp: time.Now().Add(-age)}
	p.must(client.ProduceSync(p.Context(), record).FirstErr())
}

func (p *patient) commit(group, topic string, at int64) {
	p.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, at, -1)
	p.must(p.admin.CommitAllOffsets(p.Context(), group, offsets))
}

// shows waits until the findings are exactly these. Each is parts, between "…", of "severity kind: cause remedy".
func (p *patient) shows(want ...string) {
	p.Helper()
	nodetest.Eventually(p, func() error {
		ctx, cancel := context.WithTimeout(p.Context(), 30*time.Second)
		defer cancel()
		report, err := health.Check(ctx, p.client, p.options)
		if err != nil {
			return err
		}
		var got []string
		for _, f := range report.Findings {
			if f.Kind != "disk-filling" || !strings.Contains(f.Cause, "/Test") { // the machine's own disk may be nearly full
				got = append(got, fmt.Sprintf("%s %s: %s %s", f.Severity, f.Kind, f.Cause, f.Remedy))
			}
		}
		if !slices.EqualFunc(got, want, hasParts) {
			return fmt.Errorf("the findings are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	})
}

func hasParts(text, parts string) (found bool) {
	for part := range strings.SplitSeq(parts, "…") {
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

func TestAStoppedBrokerIsNamedWithWhatItTakesAlong(t *testing.T) {
	p, cluster := startCluster(t, 4, "min.insync.replicas=2")
	p.place("alone", 4)
	p.place("pair", 1, 4)
	p.place("trio", 1, 2, 4)
	p.place("elsewhere", 1, 2)
	p.shows()
	cluster.Stop(4)
	p.shows(
		"critical broker-down: Broker 4 at "+cluster.Address(4)+" is down: …Start it…klamm cluster drain 4",
		"critical partitions-offline: …1 partition (alone-0)…Start broker 4.…klamm partition recover alone 0",
		"critical under-min-isr: …1 partition (pair-0)…Start broker 4.",
		"warning under-replicated: …1 partition (trio-0)…Start broker 4.")
	cluster.Restart(4)
	p.shows()
}

func TestADeadNodeIsFoundBeforeItIsFencedAndSoIsALostQuorum(t *testing.T) {
	p, cluster := startCluster(t, 3,
		"klamm.fast.failover.enable=false", "broker.session.timeout.ms=600000", "replica.lag.time.max.ms=600000")
	p.place("orders", 1, 3)
	p.shows()
	cluster.Abort(3)
	p.shows("critical broker-down: Broker 3 …have not fenced it",
		"warning voter-down: Controller 3 …2 of its 3 voters", "warning under-replicated: …(orders-0)…Start broker 3.")
	cluster.Abort(2)
	p.shows("critical broker-down: Broker 2", "critical broker-down: Broker 3",
		"critical no-quorum: …Start the controllers", "warning under-replicated")
}

func TestAReplicaThatAMoveIsFillingIsNoShortage(t *testing.T) {
	p, cluster := startCluster(t, 2)
	p.place("orders", 1)
	for range 20 {
		p.write(p.client, "orders", 0, 512<<10)
	}
	set := func(key, value string) []kadm.AlterConfig { return []kadm.AlterConfig{{Name: key, Value: &value}} }
	_, err := p.admin.AlterBrokerConfigs(p.Context(), set("leader.replication.throttled.rate", "1"), cluster.IDs()...)
	p.must(err)
	_, err = p.admin.AlterTopicConfigs(p.Context(), set("leader.replication.throttled.replicas", "*"), "orders")
	p.must(err)
	_, err = p.admin.AlterPartitionAssignments(p.Context(), kadm.AlterPartitionAssignmentsReq{"orders": {0: {1, 2}}})
	p.must(err)
	p.shows()
	moves, err := p.admin.ListPartitionReassignments(p.Context(), kadm.TopicsSet{"orders": {0: {}}})
	if err != nil || len(moves["orders"][0].AddingReplicas) != 1 {
		t.Errorf("the move should still run: %+v, %v", moves, err)
	}
}

func TestADiskFillsAndIsRelieved(t *testing.T) {
	const floor = 1 << 20
	p, files := startNode(t, fmt.Sprint("klamm.log.dir.min.free.bytes=", floor))
	p.place("small", 1)
	p.place("large", 1)
	p.write(p.client, "large", 0, 900<<10)
	p.shows()
	space, err := files.Space("/data")
	p.must(err)
	used := space.Total - space.Free
	files.SetCapacity(used + floor)
	p.shows("critical disk-full: The disk of /data on broker 1 is full…keeps 1.0 MiB. It holds large (900.1 KiB), small (0 B)." +
		"…Grow the disk")
	files.SetCapacity(space.Total)
	p.shows()
}

func TestAFailedDirectoryIsNamed(t *testing.T) {
	p, files := startNode(t, "log.dirs=/a,/b", "log.flush.interval.ms=1")
	p.place("first", 1)
	p.place("second", 1)
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Sync && strings.HasPrefix(op.Path, "/b/") {
			return syscall.EIO
		}
		return nil
	})
	p.client.Produce(t.Context(), &kgo.Record{Topic: "first"}, nil)
	p.client.Produce(t.Context(), &kgo.Record{Topic: "second"}, nil)
	p.shows("critical directory-offline: The log directory /b on broker 1…klamm format",
		"critical partitions-offline: …1 partition…Repair the disk of broker 1")
}

func TestOnlyAGroupWithOldRecordsToReadIsBehind(t *testing.T) {
	p, _ := startNode(t)
	p.place("orders", 1)
	p.write(p.client, "orders", time.Hour, 1)
	p.write(p.client, "orders", time.Hour, 1)
	p.write(p.client, "orders", 0, 1)
	p.commit("recent", "orders", 2)
	p.commit("done", "orders", 3)
	p.commit("past the end", "orders", 9)
	p.shows()

	p.commit("billing", "orders", 0)
	p.commit("$(odd)\x1b", "orders", 1)
	odd := `warning group-behind: Group "$(odd)\x1b" is 1h…2 offsets…"klamm group delete GROUP"`
	p.shows(`warning group-behind: Group "billing" is 1h…3 offsets behind on orders-0, and has no members.…"klamm group delete billing"`, odd)

	p.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	p.shows(`Group "billing" …although it has members.…"klamm group describe billing"…--topic orders"`, odd)

	p.options.MaxLag = 2 * time.Hour
	p.shows()

	p.options.MaxLag = 30 * time.Minute
	var before kadm.Offsets
	before.AddOffset("orders", 0, 2, -1)
	_, err := p.admin.DeleteRecords(t.Context(), before)
	p.must(err)
	p.shows()
}

func TestAnOldRecordAfterANewOneIsOverdueToo(t *testing.T) {
	p, _ := startNode(t)
	p.place("orders", 1)
	p.write(p.client, "orders", 0, 1)
	p.write(p.client, "orders", time.Hour, 1)
	p.commit("billing", "orders", 1)
	p.shows(`warning group-behind: Group "billing" is 1h…1 offset behind`)
}

func TestMarkersAndAbortedRecordsAreNoBacklogButAnOpenTransactionIsSlow(t *testing.T) {
	p, _ := startNode(t)
	p.options.MaxLag = time.Nanosecond
	p.place("orders", 1)
	producer := p.connect(kgo.TransactionalID("billing-1"), kgo.TransactionTimeout(10*time.Minute))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		p.must(producer.BeginTransaction())
		p.write(producer, "orders", time.Hour, 1)
		p.must(producer.EndTransaction(t.Context(), end))
	}
	p.must(producer.BeginTransaction())
	p.write(producer, "orders", time.Hour, 1)
	p.commit("billing", "orders", 1)
	p.shows(`warning transaction-slow: The transaction of "billing-1" …orders-0.…10m0s…"klamm txn abort billing-1"`)
	p.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	p.shows(`warning group-behind: Group "billing"`)
}

func TestFindingsOfAKindAreCountedPastTen(t *testing.T) {
	p, _ := startNode(t)
	p.place("orders", 1)
	p.write(p.client, "orders", time.Hour, 1)
	p.write(p.client, "orders", time.Hour, 1)
	for i := range 150 { // more than are read
		p.commit(fmt.Sprint("g", i), "orders", 0)
	}
	p.shows(append(slices.Repeat([]string{"group-behind: Group"}, 10), "warning group-behind: There are 140 more")...)
}

func TestWhatAUserMayNotSeeIsANotice(t *testing.T) {
	p, _ := startNode(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")
	p.shows("notice unchecked: The quorum …Describe on the cluster", "notice unchecked: The disks",
		"notice unchecked: The replicas' files", "notice unchecked: The object store", "notice unchecked: The mirrors")
	if report, err := health.Check(t.Context(), p.client, p.options); err != nil || !report.Healthy() || report.Status != health.Notice {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestATopicThatMayNotBeReadHidesNoOtherTransaction(t *testing.T) {
	p, _ := startNode(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true")
	p.options.MaxLag = time.Nanosecond
	p.place("accounts", 1)
	p.place("orders", 1)
	results, err := p.admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:ANONYMOUS").AllowHosts("*").Topics("accounts").
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	p.must(err)
	p.must(results[0].Err)
	producer := p.connect(kgo.TransactionalID("billing-1"), kgo.TransactionTimeout(10*time.Minute))
	p.must(producer.BeginTransaction())
	p.write(producer, "orders", 0, 1)
	p.shows(`warning transaction-slow: The transaction of "billing-1"`, "notice unchecked: Transactions …Read on all topics")
}

func TestOffsetsThatALeaderRefusesAreNotTakenForNoBacklog(t *testing.T) {
	p, files := startNode(t)
	p.place("orders", 1)
	p.write(p.client, "orders", time.Hour, 1)
	p.write(p.client, "orders", -time.Hour, 1)
	p.commit("billing", "orders", 0)
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Read && strings.Contains(op.Path, "/orders-0/") {
			return syscall.EIO
		}
		return nil
	})
	report, err := health.Check(t.Context(), p.client, p.options)
	if err != nil || !slices.ContainsFunc(report.Findings, func(f health.Finding) bool {
		return f.Severity == health.Warning && hasParts(f.Cause, "Groups could not be checked…the offsets of orders-0")
	}) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestAShareGroupWithOldRecordsToFinishIsBehind(t *testing.T) {
	p, _ := startNode(t)
	p.place("jobs", 1)
	p.write(p.client, "jobs", time.Hour, 1)
	startAt := func(offset int64) {
		var offsets kadm.Offsets
		offsets.AddOffset("jobs", 0, offset, -1)
		nodetest.Eventually(t, func() error {
			results, err := p.admin.AlterShareGroupOffsets(t.Context(), "workers", offsets)
			return cmp.Or(err, results.Error())
		})
	}
	startAt(0)
	p.shows(`warning group-behind: Group "workers" is 1h…1 offset behind on jobs-0, and has no members.`)
	startAt(1)
	p.shows()
}

func TestAnObjectStoreThatIsAwayIsNamedUntilItIsBack(t *testing.T) {
	t.Parallel()
	bucket := filepath.Join(t.TempDir(), "unmounted")
	p := attend(t, nodetest.Start(t, "remote.log.storage.system.enable=true", "klamm.tier.url=file://"+bucket,
		"remote.log.manager.task.interval.ms=20", "log.retention.check.interval.ms=20").Address)
	_, err := p.admin.CreateTopic(t.Context(), 1, 1,
		map[string]*string{"remote.storage.enable": new("true"), "local.retention.bytes": new("0")}, "orders")
	p.must(err)
	p.write(p.client, "orders", 0, 1)
	p.shows("warning object-store: Broker 1 has trouble with the object store: …Check that the store is up")
	p.must(os.Mkdir(bucket, 0o700))
	p.shows()
}
