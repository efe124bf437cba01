//go:build linux

package chaos_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/internal/history/queueworker"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	voters, replicas   = 3, 3
	internalPartitions = 2
	// timeout is that of sessions, rebalances and transactions.
	timeout           = 6 * time.Second
	heartbeatInterval = 500 * time.Millisecond
	// answerTimeout is how long a client waits before it asks again.
	answerTimeout = time.Second
	// tombstoneTime must outlast the final read of a replica.
	tombstoneTime = 4 * time.Second

	plainPort, tlsPort, peerPort, controllerPort = 9092, 9093, 9094, 9095
	httpAddress                                  = "127.0.0.1:9644"
)

// cluster is three processes in combined roles, and any more as brokers only. Each has its own network and two disks.
type cluster struct {
	t       *testing.T
	members []*member
	network *network
	history *history.History
	tally   tally
	// store is the directory of the remote tier, and results that of the logs and the history.
	store, results string
	authority      certstest.Authority
	// clients counts them, since every other one speaks TLS.
	clients atomic.Int64
	// verdict is why the test has failed, if a wait or the judge has found it.
	verdict error
}

// chooseSeed returns the source of a test's choices.
func chooseSeed(t *testing.T) (random *rand.Rand, peerProtocol string) {
	chosen := *seed
	if chosen == 0 {
		chosen = 1 + rand.Uint64N(1e9)
	}
	peerProtocol = []string{"PLAINTEXT", "SSL"}[chosen%2]
	t.Logf("seed %d, so nodes speak %s to each other; -chaos.seed repeats its choices", chosen, peerProtocol)
	return rand.New(rand.NewPCG(chosen, 0)), peerProtocol
}

func startCluster(t *testing.T, nodes int, peerProtocol string, overrides ...string) *cluster {
	c := &cluster{
		t: t, history: history.New(), store: t.TempDir(), authority: certstest.NewAuthority(t),
		results: filepath.Join(filepath.Dir(broker.Binary(t)), t.Name()),
	}
	broker.Must(t, errors.Join(os.RemoveAll(c.results), os.Mkdir(c.results, 0o755)))
	t.Logf("the nodes' logs are in %s", c.results)
	var hosts []host
	var quorum []string
	for id := host(1); int(id) <= nodes; id++ {
		hosts, quorum = append(hosts, id), append(quorum, fmt.Sprint(int(id), "@", id.ip(), ":", controllerPort))
	}
	c.network = newNetwork(t, hosts)
	shared := slices.Concat([]string{
		fmt.Sprintf("listener.security.protocol.map=CLIENTS:PLAINTEXT,SECURE:SSL,PEERS:%s,CONTROLLER:%[1]s", peerProtocol),
		"inter.broker.listener.name=PEERS",
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(quorum[:voters], ","),
		"ssl.truststore.location=" + broker.File(t, "authority.pem", string(c.authority.ChainPEM())),
		"klamm.http.listener=" + httpAddress,
		"leader.imbalance.check.interval.seconds=10",
		"log.flush.offset.checkpoint.interval.ms=5000",
		"remote.log.storage.system.enable=true",
		"klamm.tier.url=file://" + c.store,
		"klamm.tier.cache.bytes=16777216",
		"remote.log.manager.task.interval.ms=500",
		"log.retention.check.interval.ms=500",
		scrubSetting(),
	}, coordinatorSettings(), overrides)
	for _, id := range hosts {
		m := c.newMember(id, shared)
		c.members = append(c.members, m)
		m.Launch()
	}
	c.awaitReady(c.members...)
	return c
}

func (c *cluster) newMember(id host, shared []string) *member {
	// One disk must have room for all that is not tiered, and for the copies of moves.
	size := 192<<20 + int64(duration.Minutes()*(16<<20))&^(1<<20-1)
	m := &member{
		Node: broker.OurBroker.New(c.t), t: c.t, id: id, disks: []*disk{newDisk(c.t, size), newDisk(c.t, size)},
		web: &http.Client{
			Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: c.network.dialer(id), DisableKeepAlives: true},
		},
	}
	log, err := os.OpenFile(filepath.Join(c.results, fmt.Sprint("node-", int(id), ".log")), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	broker.Must(c.t, err)
	c.t.Cleanup(func() {
		written, err := os.ReadFile(log.Name())
		broker.Must(c.t, errors.Join(err, log.Close()))
		broker.ForbidPanics(c.t, log.Name(), string(written))
	})
	m.Address, m.Executable, m.Wrapper, m.Log = m.address(plainPort), program, c.network.enter(id), log
	roles := "broker"
	listeners := fmt.Sprintf("CLIENTS://%s,SECURE://%s,PEERS://%s", m.Address, m.address(tlsPort), m.address(peerPort))
	if id <= voters {
		roles, listeners = "broker,controller", listeners+",CONTROLLER://"+m.address(controllerPort)
	}
	identity := c.authority.Issue(m.String(), id.ip())
	m.Overrides = append([]string{
		fmt.Sprint("node.id=", int(id)), "process.roles=" + roles, "listeners=" + listeners,
		"log.dirs=" + m.disks[0].dir() + "," + m.disks[1].dir(),
		"ssl.keystore.location=" + broker.File(c.t, "node.pem", string(identity.KeyPEM())+string(identity.ChainPEM())),
	}, shared...)
	return m
}

// coordinatorSettings make the internal topics compact during a run, and let groups notice a loss soon.
func coordinatorSettings() []string {
	settings := []string{
		fmt.Sprint("min.insync.replicas=", minISR),
		// The final read asks each replica for its own copy.
		"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"log.cleaner.backoff.ms=1000",
		"log.cleaner.min.cleanable.ratio=0.1",
		fmt.Sprint("log.cleaner.delete.retention.ms=", tombstoneTime.Milliseconds()),
		"group.initial.rebalance.delay.ms=0",
		"group.streams.initial.rebalance.delay.ms=0",
		"group.streams.num.standby.replicas=1",
	}
	for _, prefix := range []string{"group.consumer.min.", "group.consumer.", "group.streams.min.", "group.streams."} {
		settings = append(settings, fmt.Sprint(prefix, "session.timeout.ms=", timeout.Milliseconds()),
			fmt.Sprint(prefix, "heartbeat.interval.ms=", heartbeatInterval.Milliseconds()))
	}
	for _, prefix := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		settings = append(settings, fmt.Sprint(prefix, ".num.partitions=", internalPartitions),
			fmt.Sprint(prefix, ".replication.factor=", replicas), prefix+".segment.bytes=16384")
	}
	return append(settings, queueworker.BrokerSettings(lockTime.Milliseconds())...)
}

// await is broker.Await for a state that takes requests to see, and that can say what is amiss.
func (c *cluster) await(what string, check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(broker.Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.verdict = fmt.Errorf("waited %v for %s: %w", broker.Patience, what, err)
			c.t.Fatal(c.verdict)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// awaitReady also fails if a node has ended by itself.
func (c *cluster) awaitReady(members ...*member) {
	c.t.Helper()
	for _, m := range members {
		c.await(m.String()+" to be ready", func() error {
			m.mustRun()
			_, err := m.get("/readyz")
			return err
		})
	}
}

// awaitHealth returns once every node has back all that it has lost, so that another may lose something.
func (c *cluster) awaitHealth(client *kgo.Client) {
	c.t.Helper()
	c.awaitReady(c.members...)
	since := time.Now()
	for _, m := range c.members {
		asked := client.Broker(int(m.id))
		c.await("a whole quorum, says "+m.String(), func() error { return checkQuorum(c.t.Context(), asked, since) })
		c.await("full ISRs, says "+m.String(), func() error { return checkISRs(c.t.Context(), asked) })
	}
	c.history.Note("the cluster is healthy")
}

func checkQuorum(ctx context.Context, asked *kgo.Broker, since time.Time) error {
	response, err := (&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}).RequestWith(ctx, asked)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	all := response.Topics[0].Partitions[0].CurrentVoters
	if len(all) != voters || slices.ContainsFunc(all, func(voter kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return voter.LastCaughtUpTimestamp < since.UnixMilli()
	}) {
		return fmt.Errorf("the voters are %+v", all)
	}
	return nil
}

func checkISRs(ctx context.Context, asked *kgo.Broker) error {
	states := describe(ctx, asked)
	if len(states) == 0 {
		return errors.New("no answer")
	}
	for p, state := range states {
		if err := checkWhole(p, state); err != nil {
			return err
		}
	}
	return nil
}

func checkWhole(p history.Partition, state partitionState) error {
	if state.Leader < 0 || len(state.Replicas) != replicas || len(state.ISR) != replicas {
		return fmt.Errorf("%s has leader %d, replicas %v and ISR %v", p, state.Leader, state.Replicas, state.ISR)
	}
	return nil
}

// options give a client the short timeouts of an application that cares about failover.
func (c *cluster) options(own ...kgo.Opt) []kgo.Opt {
	dialer := &net.Dialer{Timeout: time.Second}
	port, kind, dial := plainPort, "plaintext connection", dialer.DialContext
	if c.clients.Add(1)%2 == 0 {
		port, kind, dial = tlsPort, "TLS connection", (&tls.Dialer{NetDialer: dialer, Config: c.authority.Config()}).DialContext
	}
	var seeds []string
	for _, m := range c.members {
		seeds = append(seeds, m.address(port))
	}
	return append([]kgo.Opt{
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			c.tally.add(kind, err == nil)
			return conn, err
		}),
		kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RequestTimeoutOverhead(answerTimeout), kgo.ProduceRequestTimeout(2 * time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.FetchMaxWait(500 * time.Millisecond), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.AlwaysRetryEOF(), // or a node that is killed during a handshake is taken for one without TLS
	}, own...)
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(c.options(options...)...)
	broker.Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}
