package node_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/auth/dial"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	tlsTopic        = "secured"
	tlsAuthorizer   = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	tlsPlainModule  = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	tlsScramModule  = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	tlsCommonNames  = "ssl.principal.mapping.rules=RULE:^CN=([a-z]+).*$/$1/"
	tlsNodesLogInAs = `username="node" password="node-secret" `
)

// tlsCluster is three nodes whose every listener has TLS. Each has stores of its own, in another format.
type tlsCluster struct {
	*nodetest.Cluster
	t         *testing.T
	authority certstest.Authority
	stores    map[int32]map[string]string
	log       *tlsLog
}

type tlsLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *tlsLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *tlsLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newTLSCluster(t *testing.T, protocol string, overrides ...string) *tlsCluster {
	t.Parallel()
	c := &tlsCluster{t: t, authority: certstest.NewAuthority(t), stores: map[int32]map[string]string{}, log: &tlsLog{}}
	t.Cleanup(func() { t.Log(c.log) })
	c.Cluster = nodetest.NewCluster(t, local.Options{Brokers: 3, Log: c.log, Overrides: append([]string{
		fmt.Sprintf("listener.security.protocol.map=PLAINTEXT:%s,CONTROLLER:%[1]s", protocol),
		"inter.broker.listener.name=PLAINTEXT", "min.insync.replicas=2", tlsAuthorizer, "super.users=User:node",
	}, overrides...)})
	for i, format := range []string{certstest.PEM, certstest.PKCS12, certstest.JKS} {
		c.stores[int32(i+1)] = c.authority.Settings(format, c.authority.Issue(fmt.Sprint("node-", i+1)))
	}
	return c
}

func newMutualTLSCluster(t *testing.T, overrides ...string) *tlsCluster {
	return newTLSCluster(t, config.SSL, append(overrides, "ssl.client.auth=required", tlsCommonNames)...)
}

// newSASLCluster has controllers take PLAIN and brokers SCRAM, so that mixing the two up fails.
func newSASLCluster(t *testing.T, overrides ...string) *tlsCluster {
	return newTLSCluster(t, config.SASLSSL, append(overrides,
		"klamm.first.users=SCRAM-SHA-512=[name=node,password=node-secret]",
		"sasl.mechanism.controller.protocol=PLAIN", "listener.name.controller.sasl.enabled.mechanisms=PLAIN",
		"listener.name.controller.plain.sasl.jaas.config="+tlsPlainModule+tlsNodesLogInAs+`user_node="node-secret";`,
		"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512", "sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN",
		"listener.name.plaintext.scram-sha-512.sasl.jaas.config="+tlsScramModule+tlsNodesLogInAs+";",
		"listener.name.plaintext.plain.sasl.jaas.config="+tlsPlainModule+`user_app="app-secret";`,
		"super.users=User:node;User:app")...)
}

func (c *tlsCluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *tlsCluster) launch(ctx context.Context, id int32, overrides ...string) error {
	var own []string
	for key, value := range c.stores[id] {
		own = append(own, key+"="+value)
	}
	return c.StartWith(ctx, id, append(own, overrides...)...)
}

func (c *tlsCluster) start(ids ...int32) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 20*time.Second)
	defer cancel()
	var starting errgroup.Group
	for _, id := range ids {
		starting.Go(func() error { return c.launch(ctx, id) })
	}
	c.must(starting.Wait())
}

// tlsLoad writes numbered records with acks=all until it is finished.
type tlsLoad struct {
	*tlsCluster
	options      []kgo.Opt
	admin        *kadm.Client
	acknowledged atomic.Int64
	stopped      atomic.Bool
	writing      errgroup.Group
}

func (c *tlsCluster) startLoad(options ...kgo.Opt) *tlsLoad {
	l := &tlsLoad{tlsCluster: c, options: append(options, kgo.SeedBrokers(c.Addresses()...),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))}
	producer := l.client(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.RecordDeliveryTimeout(time.Minute))
	l.admin = kadm.NewClient(producer)
	_, err := l.admin.CreateTopic(c.t.Context(), 3, 3, nil, tlsTopic)
	c.must(err)
	l.writing.Go(func() error {
		for ; !l.stopped.Load(); l.acknowledged.Add(1) {
			record := &kgo.Record{Topic: tlsTopic, Key: fmt.Append(nil, l.acknowledged.Load()), Value: make([]byte, 40<<10)}
			if err := producer.ProduceSync(c.t.Context(), record).FirstErr(); err != nil {
				return err
			}
		}
		return nil
	})
	return l
}

func (l *tlsLoad) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(l.options, options)...)
	l.must(err)
	l.t.Cleanup(client.Close)
	return client
}

// awaitProgress returns once every partition has all its replicas in sync, and has taken further writes.
func (l *tlsLoad) awaitProgress() {
	l.t.Helper()
	goal := l.acknowledged.Load() + 6
	nodetest.Eventually(l.t, func() error {
		topics, err := l.admin.ListTopics(l.t.Context(), tlsTopic)
		for _, partition := range topics[tlsTopic].Partitions {
			if len(partition.ISR) < 3 {
				err = fmt.Errorf("partition %d has the ISR %v", partition.Partition, partition.ISR)
			}
		}
		if written := l.acknowledged.Load(); written < goal {
			err = fmt.Errorf("%d of %d records are written", written, goal)
		}
		return err
	})
}

// bounce makes the others dial a node anew, and it them.
func (l *tlsLoad) bounce(id int32) {
	l.t.Helper()
	l.Stop(id)
	l.start(id)
	l.awaitProgress()
}

// finish checks that no write failed, and that each can be read exactly once.
func (l *tlsLoad) finish() {
	l.t.Helper()
	l.stopped.Store(true)
	l.must(l.writing.Wait())
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	consumer, seen := l.client(kgo.ConsumeTopics(tlsTopic)), make([]bool, l.acknowledged.Load())
	for slices.Contains(seen, false) {
		fetches := consumer.PollFetches(ctx)
		l.must(fetches.Err())
		for _, record := range fetches.Records() {
			number, err := strconv.Atoi(string(record.Key))
			if err != nil || seen[number] {
				l.t.Fatalf("the record %q is foreign or repeated", record.Key)
			}
			seen[number] = true
		}
	}
}

// awaitHandshakes returns once a new connection to every listener ends as wanted.
func (c *tlsCluster) awaitHandshakes(client *tls.Config, succeed bool) {
	c.t.Helper()
	client = client.Clone()
	client.MaxVersion = tls.VersionTLS12 // in which the handshake itself tells of a refused certificate
	for _, id := range c.IDs() {
		for _, address := range []string{c.Address(id), c.ControllerAddress(id)} {
			nodetest.Eventually(c.t, func() error {
				socket, err := tls.Dial("tcp", address, client)
				if err == nil {
					_ = socket.Close()
				}
				if (err == nil) != succeed {
					return fmt.Errorf("%s: want success=%t: %w", address, succeed, err)
				}
				return nil
			})
		}
	}
}

func TestAnAuthorityIsRotatedUnderLoadWithNoFailedWrite(t *testing.T) {
	c := newMutualTLSCluster(t)
	c.start(c.IDs()...)
	old, next := c.authority, certstest.NewAuthority(t)
	oldClient, nextClient := old.Issue("node"), next.Issue("node")
	replace := func(store string, content func(format string) []byte) {
		for _, settings := range c.stores {
			certstest.Replace(t, settings[store+".location"], content(settings[store+".type"]))
		}
	}
	either := old.Config(oldClient, nextClient) // it shows the first that the server asks for
	either.RootCAs.AddCert(next.Chain[0])
	load := c.startLoad(kgo.DialTLSConfig(either))
	load.awaitProgress()
	c.awaitHandshakes(old.Config(nextClient), false)

	replace("ssl.truststore", func(format string) []byte { return old.TrustStore(format, next) })
	c.awaitHandshakes(old.Config(nextClient), true)
	load.awaitProgress()

	replace("ssl.keystore", next.Issue("node").KeyStore)
	c.awaitHandshakes(next.Config(oldClient), true)
	load.bounce(1) // the others take its new certificate only if they have reloaded their trust

	replace("ssl.truststore", func(format string) []byte { return next.TrustStore(format) })
	c.awaitHandshakes(next.Config(oldClient), false)
	load.bounce(2) // it takes the others only if they have reloaded their keys, for dialling too
	load.finish()
}

func TestBrokersMoveToTLSOneAtATimeWithNoFailedWrite(t *testing.T) {
	c := newTLSCluster(t, config.Plaintext, "super.users=User:ANONYMOUS")
	for id, own := range c.stores {
		own["listeners"] = fmt.Sprintf("PLAINTEXT://%s,CONTROLLER://%s,SSL://127.0.0.1:0", c.Address(id), c.ControllerAddress(id))
	}
	c.start(c.IDs()...)
	load := c.startLoad()
	for _, id := range c.IDs() {
		c.stores[id]["inter.broker.listener.name"] = "SSL"
		load.bounce(id)
	}
	load.finish()
	stranger := peer.NewHost(peer.TCP{}, peer.NoNode, slog.New(slog.DiscardHandler))
	if _, err := stranger.Dial(t.Context(), peer.NoNode, c.Address(3), peer.ForReplication); !errors.Is(err, kerr.MismatchedEndpointType) {
		t.Errorf("after the move, a node's hello on the old listener: %v", err)
	}
}

func TestNodesLogInToEachOtherAndOutliveTheirSessions(t *testing.T) {
	const session = 500 * time.Millisecond
	c := newSASLCluster(t, fmt.Sprint("connections.max.reauth.ms=", session.Milliseconds()),
		"listener.name.plaintext.plain.connections.max.reauth.ms=0")
	c.start(c.IDs()...)
	load := c.startLoad(kgo.DialTLSConfig(c.authority.Config()),
		kgo.SASL(plain.Auth{User: "app", Pass: "app-secret"}.AsMechanism()))
	load.awaitProgress()
	for since := time.Now(); time.Since(since) < 2*session; {
		load.awaitProgress()
	}
	load.finish()
	if log := c.log.String(); strings.Contains(log, "Cannot replicate") || strings.Contains(log, "node-secret") {
		t.Error("the log has a broken connection, or a password")
	}
}

func TestARefusedNodeIsToldTheCauseAndTheRemedy(t *testing.T) {
	type cluster = *tlsCluster
	stores := func(c cluster, own *certstest.Identity) { c.stores[3] = c.authority.Settings(certstest.PEM, own) }
	for name, test := range map[string]struct {
		create        func(*testing.T, ...string) cluster
		spoil         func(cluster) (overrides []string)
		cause, remedy string
	}{
		"another host's certificate": {newMutualTLSCluster, func(c cluster) []string {
			stores(c, c.authority.Issue("node", "192.0.2.1"))
			return nil
		}, "valid for 192.0.2.1, not 127.0.0.1", "subject alternative names"},
		"a certificate only for servers": {newMutualTLSCluster, func(c cluster) []string {
			template := *c.authority.Issue("node").Chain[0]
			template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
			stores(c, c.authority.Sign(&template))
			return nil
		}, "bad certificate", "ssl.keystore"},
		"no ClusterAction": {newMutualTLSCluster, func(c cluster) []string {
			stores(c, c.authority.Issue("guest"))
			return nil
		}, "User:guest", "super.users"},
		"a wrong password": {newSASLCluster, func(cluster) []string {
			return []string{"listener.name.controller.plain.sasl.jaas.config=" + tlsPlainModule +
				`username="node" password="guess" user_node="node-secret";`}
		}, "SASL_AUTHENTICATION_FAILED", "sasl.jaas.config"},
	} {
		t.Run(name, func(t *testing.T) {
			c := test.create(t)
			c.start(c.IDs()...)
			c.Abort(3)
			overrides := test.spoil(c)
			ctx, cancel := context.WithCancel(t.Context())
			var starting sync.WaitGroup
			defer starting.Wait()
			defer cancel()
			starting.Go(func() { _ = c.launch(ctx, 3, overrides...) }) // it may never serve
			nodetest.Eventually(t, func() error {
				for line := range strings.Lines(c.log.String()) {
					if strings.Contains(line, test.cause) && strings.Contains(line, test.remedy) {
						return nil
					}
				}
				return errors.New("no line of the log has both")
			})
		})
	}
}

func TestNodesWithoutTheHostCheckTakeAnyNameAndServeABackup(t *testing.T) {
	c := newMutualTLSCluster(t, "ssl.endpoint.identification.algorithm=")
	for id := range c.stores {
		c.stores[id] = c.authority.Settings(certstest.PEM, c.authority.Issue("node", "elsewhere.example"))
	}
	c.start(c.IDs()...)
	properties := c.stores[1]
	properties["security.protocol"], properties["ssl.endpoint.identification.algorithm"] = config.SSL, ""
	security, err := config.ReadClient(properties)
	c.must(err)
	dialer, err := dial.New(security, slog.New(slog.DiscardHandler))
	c.must(err)
	defer dialer.Close()
	backup, _, err := node.FetchBackup(t.Context(), []string{c.ControllerAddress(1)}, dialer, time.Minute)
	if c.must(err); len(backup.Image.Brokers()) != 3 {
		t.Errorf("the backup has %d brokers", len(backup.Image.Brokers()))
	}
}
