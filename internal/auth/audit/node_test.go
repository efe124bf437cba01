package audit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	// secret is part of every password and payload.
	secret = "hush7"
	jaas   = ".plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required " +
		`username="admin" password="admin-hush7" user_admin="admin-hush7" user_bob="bob-hush7";`
	anyHTTPPort = "klamm.http.listener=127.0.0.1:0"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster has logins on every listener, ACLs, and an audit of everything. It keeps what its nodes log.
type cluster struct {
	*nodetest.Cluster
	t   *testing.T
	ctx context.Context

	mu  sync.Mutex
	log bytes.Buffer
}

func layOut(t *testing.T, brokers int) *cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx}
	log := io.MultiWriter(c, t.Output())
	c.Cluster = nodetest.NewCluster(t, local.Options{Brokers: brokers, Log: log, Overrides: []string{
		"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.controller.protocol=PLAIN",
		"sasl.mechanism.inter.broker.protocol=PLAIN", "klamm.sasl.allow.plaintext.secrets=true",
		"listener.name.plaintext" + jaas, "listener.name.controller" + jaas, "super.users=User:admin",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "offsets.topic.num.partitions=1",
		"klamm.audit.topic=audit", "klamm.audit.fetches=true", anyHTTPPort, "klamm.http.metrics.open=true",
	}})
	return c
}

func (c *cluster) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *cluster) logged() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func (c *cluster) client(id int32, user, password string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Address(id)), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.SASL(plain.Auth{User: user, Pass: password + "-" + secret}.AsMechanism()))...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// deny has bob refused a topic by one broker.
func (c *cluster) deny(id int32, topic string) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	reply, err := request.RequestWith(c.ctx, c.client(id, "bob", "bob").SeedBrokers()[0])
	must(c.t, err)
	if code := reply.Topics[0].ErrorCode; code != kerr.TopicAuthorizationFailed.Code {
		c.t.Fatalf("bob got code %d", code)
	}
}

// readUntil returns the audit topic's events, a line each, once every pattern has matched.
func (c *cluster) readUntil(reader *kgo.Client, patterns ...string) (events string) {
	c.t.Helper()
	for len(missing(events, patterns)) > 0 {
		fetches := reader.PollFetches(c.ctx)
		if c.ctx.Err() != nil {
			c.t.Fatalf("no %q in:\n%s", missing(events, patterns), events)
		}
		for record := range fetches.RecordsAll() {
			var event struct{ SpecVersion, ID string }
			must(c.t, json.Unmarshal(record.Value, &event))
			if event.SpecVersion != "1.0" || event.ID != string(record.Key) || len(record.Headers) != 1 ||
				!bytes.HasPrefix(record.Headers[0].Value, []byte("application/cloudevents+json")) {
				c.t.Fatalf("not a CloudEvent: %+v", record)
			}
			events += string(record.Value) + "\n"
		}
	}
	return events
}

func missing(text string, patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return regexp.MustCompile(p).MatchString(text) })
}

func scrape(t *testing.T, address string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	must(t, err)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	page, err := io.ReadAll(reply.Body)
	must(t, errors.Join(err, reply.Body.Close()))
	return string(page)
}

func TestBothSinksTellWhoDidWhatAndNothingTellsASecret(t *testing.T) {
	c, path := layOut(t, 1), filepath.Join(t.TempDir(), "audit.log")
	must(t, c.StartWith(c.ctx, 1, "klamm.audit.file="+path, "klamm.audit.allows=true", "klamm.log.level=debug",
		"klamm.secrets.key=0123456789abcdef0123456789abcdef"+secret))
	client := c.client(1, "admin", "admin", kgo.ConsumeTopics("orders"))
	admin := kadm.NewClient(client)
	_, err := admin.CreateTopic(c.ctx, 1, 1, nil, "orders")
	must(t, err)
	must(t, client.ProduceSync(c.ctx, &kgo.Record{Topic: "orders", Key: []byte(secret), Value: []byte(secret)}).FirstErr())
	must(t, client.PollFetches(c.ctx).Err())
	_, err = admin.AlterUserSCRAMs(c.ctx, nil,
		[]kadm.UpsertSCRAM{{User: "carol", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: secret}})
	must(t, err)
	_, err = admin.AlterBrokerConfigs(c.ctx,
		[]kadm.AlterConfig{{Name: "listener.name.plaintext.ssl.key.password", Value: new(secret)}}, 1)
	must(t, err)
	c.deny(1, "orders")
	if c.client(1, "bob", "wrong").Ping(c.ctx) == nil {
		t.Error("a wrong password was taken")
	}
	const bob = `"principal":"User:bob","address":"127.0.0.1",.*`
	want := []string{
		`"kind":"denied",` + bob + `"api":"Metadata","operation":"DESCRIBE","resourceType":"TOPIC","resource":"orders"`,
		`"kind":"login_failed",` + bob + `"api":"S`,
		`"kind":"changed","principal":"User:admin".*"operation":"CREATE".*"resource":"orders","detail":"done"`,
		`"kind":"changed".*carol.*: done`, `"kind":"changed".*ssl.key.password`,
		`"kind":"allowed".*"api":"Produce","operation":"WRITE"`,
		`"kind":"fetched".*"resource":"orders","partition":0,"firstOffset":0,"endOffset":1`,
	}
	reader := c.client(1, "admin", "admin", kgo.ConsumeTopics("audit"))
	events := c.readUntil(reader, want...)
	var offsets kadm.Offsets
	offsets.AddOffset("audit", 0, 1, -1)
	must(t, admin.CommitAllOffsets(c.ctx, "readers", offsets))
	c.deny(1, "last")
	events += c.readUntil(reader, `"resource":"last"`)
	echoes := []string{`"kind":"allowed".*"READ".*"resource":"audit"`, `"kind":"fetched".*"audit"`, `"api":"OffsetCommit"`}
	if absent := missing(events, echoes); len(absent) != len(echoes) {
		t.Errorf("reading the topic feeds it; it lacks only %q", absent)
	}

	configs, err := admin.DescribeBrokerConfigs(c.ctx, 1)
	must(t, err)
	described, err := json.Marshal(configs)
	must(t, err)
	page := scrape(t, c.Node(1).HTTPAddress())
	c.Stop(1)
	file, err := os.ReadFile(path)
	must(t, err)
	if absent := missing(string(file), append(want, echoes...)); len(absent) > 0 {
		t.Errorf("no %q in:\n%s", absent, file)
	}
	for sign, text := range map[string]string{
		"specversion": events, "login_failed": string(file), "A login failed": c.logged(),
		"sasl.jaas.config": string(described), `klamm_audit_events_written_total{sink="topic"}`: page,
	} {
		if !strings.Contains(text, sign) || strings.Contains(text, secret) {
			t.Errorf("a secret, or no %s, is in:\n%s", sign, text)
		}
	}
}

func TestEveryBrokerReachesTheTopicThroughAChangeOfLeader(t *testing.T) {
	c := layOut(t, 3)
	c.Restart(c.IDs()...)
	var want []string
	deny := func(topic string, ids ...int32) {
		for _, id := range ids {
			c.deny(id, topic)
			want = append(want, fmt.Sprintf(`"source":"/klamm/[^/]+/%d".*"resource":%q`, id, topic))
		}
		c.readUntil(c.client(ids[0], "admin", "admin", kgo.ConsumeTopics("audit")), want...)
	}
	admin := kadm.NewClient(c.client(1, "admin", "admin"))
	for _, id := range c.IDs() { // whichever creates the topic must know of the others
		nodetest.Eventually(t, func() error {
			reply, err := kmsg.NewPtrMetadataRequest().RequestWith(c.ctx, c.client(id, "admin", "admin").SeedBrokers()[0])
			if err == nil && len(reply.Brokers) < 3 {
				return fmt.Errorf("broker %d knows of %v", id, reply.Brokers)
			}
			return err
		})
	}
	deny("before", c.IDs()...)
	topics, err := admin.ListTopics(c.ctx, "audit")
	must(t, err)
	partition := topics["audit"].Partitions[0]
	if len(partition.Replicas) != 3 {
		t.Fatalf("the topic was created as %+v", partition)
	}
	c.Stop(partition.Leader)
	deny("after", slices.DeleteFunc(c.IDs(), func(id int32) bool { return id == partition.Leader })...)
}

func TestStuckSinksHoldUpNoRequestAndNoStop(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	unread, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	defer func() { must(t, unread.Close()) }()
	node := nodetest.Start(t, "klamm.audit.file="+path, "klamm.audit.topic=audit", "klamm.first.version=2", anyHTTPPort,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "klamm.http.metrics.open=true")
	client, err := kgo.NewClient(kgo.SeedBrokers(node.Address), kgo.ClientID(strings.Repeat("c", 250)))
	must(t, err)
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	for i := range 1000 {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("topic-", i))})
	}
	for range 18 {
		_, err := request.RequestWith(t.Context(), client.SeedBrokers()[0])
		must(t, err)
	}
	page := scrape(t, node.HTTPAddress())
	if absent := missing(page, []string{
		`dropped_total{sink="file",kind="denied"} [1-9]`, `dropped_total{sink="topic",kind="denied"} [1-9]`,
		`events_queued{sink="file"} [1-9]`, `written_total{sink="topic"} 0`,
	}); len(absent) > 0 {
		t.Errorf("no %q in:\n%s", absent, page)
	}
	must(t, node.Close())
}

func TestASinkThatCanNeverWorkStopsTheStart(t *testing.T) {
	dir := t.TempDir()
	must(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	for _, override := range []string{
		"klamm.audit.file=" + dir, "klamm.audit.file=" + dir + "/absent/audit", "klamm.audit.file=" + dir + "/pipe",
		"klamm.audit.topic=__consumer_offsets",
	} {
		key, _, _ := strings.Cut(override, "=")
		if _, err := nodetest.Try(t, disk.OS{}, "log.dirs="+t.TempDir(), override); !strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("with %s the start gave %v", override, err)
		}
	}
}

func TestALeaderTakesEventsOnlyForItsOwnAuditTopic(t *testing.T) {
	c := layOut(t, 2)
	started := make(chan error)
	go func() { started <- c.StartWith(c.ctx, 1, "klamm.audit.topic=orders") }()
	must(t, errors.Join(c.StartWith(c.ctx, 2), <-started))
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: "orders", NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{2}}},
	}}
	reply, err := request.RequestWith(c.ctx, c.client(2, "admin", "admin").SeedBrokers()[0])
	must(t, err)
	must(t, kerr.ErrorForCode(reply.Topics[0].ErrorCode))
	c.deny(1, "any")
	nodetest.Eventually(t, func() error {
		if !strings.Contains(c.logged(), "The klamm.audit.topic of broker 2 is not orders") {
			return errors.New("no refusal is logged")
		}
		return nil
	})
	c.Abort(1, 2)
}
