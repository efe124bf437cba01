package klamm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/klamm-io/klamm"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// patient makes a test that would hang fail with a reason.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func start(t *testing.T, options klamm.Options) *klamm.Cluster {
	t.Helper()
	if options.Log == nil {
		options.Log = t.Output()
	}
	cluster, err := klamm.Start(patient(t), options)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return cluster
}

func connect(t *testing.T, cluster *klamm.Cluster, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addresses()...), kgo.AllowAutoTopicCreation(),
		kgo.DefaultProduceTopic("events"), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	must(t, err)
	return client
}

func write(t *testing.T, cluster *klamm.Cluster, value string, options ...kgo.Opt) {
	t.Helper()
	client := connect(t, cluster, options...)
	defer client.Close()
	must(t, client.ProduceSync(patient(t), kgo.StringRecord(value)).FirstErr())
}

func expect(t *testing.T, cluster *klamm.Cluster, want []string, options ...kgo.Opt) {
	t.Helper()
	client := connect(t, cluster, append(options, kgo.ConsumeTopics("events"))...)
	defer client.Close()
	var got []string
	for ctx := patient(t); len(got) < len(want) && ctx.Err() == nil; {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func TestEachBrokerRestartsWithItsAddressAndItsData(t *testing.T) {
	t.Parallel()
	for _, brokers := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(brokers), func(t *testing.T) {
			t.Parallel()
			cluster := start(t, klamm.Options{Brokers: brokers})
			written := []string{"first"}
			write(t, cluster, "first")
			for i, address := range cluster.Addresses() {
				must(t, cluster.StopBroker(i+1))
				if socket, err := net.Dial("tcp", address); err == nil {
					t.Fatalf("stopped broker %d takes connections (%v)", i+1, socket.Close())
				}
				if brokers > 1 {
					written = append(written, "without "+address)
					write(t, cluster, written[len(written)-1])
				}
				must(t, cluster.StartBroker(patient(t), i+1))
			}
			expect(t, cluster, written)
		})
	}
}

func TestBrokersThatAreAllStoppedComeBackOneByOne(t *testing.T) {
	t.Parallel()
	cluster := start(t, klamm.Options{Brokers: 3, Settings: map[string]string{
		"controlled.shutdown.enable": "false", "broker.session.timeout.ms": "2000", "broker.heartbeat.interval.ms": "200",
	}})
	write(t, cluster, "before")
	for id := range 3 {
		must(t, cluster.StopBroker(id+1))
	}
	for id := range 3 {
		must(t, cluster.StartBroker(patient(t), id+1))
	}
	write(t, cluster, "after")
	expect(t, cluster, []string{"before", "after"})
}

func TestADirectoryIsOpenedAgainOnOtherPorts(t *testing.T) {
	t.Parallel()
	for _, brokers := range []int{1, 3} {
		options := klamm.Options{Brokers: brokers, Dir: t.TempDir()}
		first := start(t, options)
		write(t, first, "kept")
		_, err := klamm.Start(patient(t), options)
		wantError(t, err, "in use by another broker")
		must(t, first.Close())

		_, err = klamm.Start(patient(t), klamm.Options{Brokers: 2, Dir: options.Dir})
		wantError(t, err, "another number of brokers than 2")

		second := start(t, options)
		write(t, second, "added")
		expect(t, second, []string{"kept", "added"})
	}
}

func TestBrokersThatHaveHandedOverComeBackStalestFirst(t *testing.T) {
	t.Parallel()
	cluster := start(t, klamm.Options{Brokers: 3, Settings: map[string]string{
		"broker.session.timeout.ms": "2000", "broker.heartbeat.interval.ms": "200",
	}})
	write(t, cluster, "with three")
	must(t, cluster.StopBroker(1))
	write(t, cluster, "with two")
	must(t, cluster.StopBroker(2))
	must(t, cluster.StopBroker(3))
	for id := range 3 {
		must(t, cluster.StartBroker(patient(t), id+1))
	}
	expect(t, cluster, []string{"with three", "with two"})
}

func TestARelativeDirectoryStaysWhereItWas(t *testing.T) {
	t.Chdir(t.TempDir())
	cluster := start(t, klamm.Options{Dir: "data"})
	write(t, cluster, "kept")
	must(t, cluster.StopBroker(1))
	t.Chdir(t.TempDir())
	must(t, cluster.StartBroker(patient(t), 1))
	write(t, cluster, "added")
	expect(t, cluster, []string{"kept", "added"})
}

func TestADirectoryIsUsableAfterOnlyItsControllerCouldStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := klamm.Start(patient(t), klamm.Options{Brokers: 2, Dir: dir, Settings: map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT",
	}})
	wantError(t, err, "key store")
	write(t, start(t, klamm.Options{Brokers: 2, Dir: dir}), "hello")
}

func TestSettingsApplyAndTheLogIsKept(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	cluster := start(t, klamm.Options{Brokers: 2, Log: &log, Settings: map[string]string{
		"num.partitions":                       "4",
		"num.io.threads":                       "8",
		"listener.security.protocol.map":       "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"inter.broker.listener.name":           "PLAINTEXT",
		"klamm.sasl.allow.plaintext.secrets":   "true",
		"sasl.enabled.mechanisms":              "PLAIN",
		"sasl.mechanism.inter.broker.protocol": "PLAIN",
		"listener.name.plaintext.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule " +
			`required username="app" password="secret" user_app="secret";`,
	}})
	login := kgo.SASL(plain.Auth{User: "app", Pass: "secret"}.AsMechanism())
	write(t, cluster, "hello", login)
	client, stranger := connect(t, cluster, login), connect(t, cluster, kgo.RequestRetries(0))
	defer client.Close()
	defer stranger.Close()
	topics, err := kadm.NewClient(client).ListTopics(patient(t), "events")
	must(t, err)
	if got := topics["events"].Partitions; len(got) != 4 || got.NumReplicas() != 2 {
		t.Errorf("the partitions are %+v, want 4 of 2 replicas", got)
	}
	if _, err := kadm.NewClient(stranger).ListTopics(patient(t)); err == nil {
		t.Error("a client without a login is served")
	}
	must(t, cluster.Close())
	if ready := strings.Count(log.String(), "msg=Ready"); ready != 3 {
		t.Errorf("%d nodes have logged that they are ready, want two brokers and a controller:\n%s", ready, &log)
	}
}

func TestMistakesAreRefusedAndLeaveNothing(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	with := func(key, value string) klamm.Options {
		return klamm.Options{Brokers: 2, Settings: map[string]string{key: value}}
	}
	for want, options := range map[string]klamm.Options{
		"1 to 31 brokers, not -1":        {Brokers: -1},
		"1 to 31 brokers, not 32":        {Brokers: 32},
		"has a comma":                    {Dir: temporary + "/a," + temporary + "/b"},
		"did you mean num.partitions?":   with("num.partitons", "3"),
		"want an integer from 1":         with("num.partitions", "many"),
		`" Log.Dirs" is chosen for`:      with(" Log.Dirs", "elsewhere"),
		`"node.id=4": a key holds no`:    with("node.id=4", ""),
		"for a topic; set log.retention": with("retention.bytes", "1"),
	} {
		_, err := klamm.Start(patient(t), options)
		wantError(t, err, want)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := klamm.Start(cancelled, klamm.Options{Brokers: 2}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled start gives %v", err)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestCallsOutOfTurnAreRefused(t *testing.T) {
	t.Parallel()
	cluster, ctx := start(t, klamm.Options{}), patient(t)
	wantError(t, cluster.StopBroker(0), "no broker 0; the ids are 1 to 1")
	wantError(t, cluster.StartBroker(ctx, 2), "no broker 2")
	wantError(t, cluster.StartBroker(ctx, 1), "already running")
	must(t, cluster.StopBroker(1))
	wantError(t, cluster.StopBroker(1), "not running")

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, cluster.StartBroker(cancelled, 1), "canceled")
	must(t, cluster.StartBroker(ctx, 1))
	write(t, cluster, "after a start that was given up")

	must(t, cluster.Close())
	wantError(t, cluster.StopBroker(1), "closed")
	wantError(t, cluster.StartBroker(ctx, 1), "closed")
}

func TestCloseMayComeDuringAStart(t *testing.T) {
	t.Parallel()
	cluster := start(t, klamm.Options{Brokers: 2})
	must(t, cluster.StopBroker(1))
	var starting sync.WaitGroup
	starting.Go(func() {
		if err := cluster.StartBroker(patient(t), 1); err != nil {
			wantError(t, err, "closed")
		}
	})
	must(t, cluster.Close())
	starting.Wait()
	wantError(t, cluster.StopBroker(1), "closed")
}

func TestImportingThePackageTakesNoNameOfItsHost(t *testing.T) {
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil)); pattern != "" {
		t.Errorf("the default mux serves %s", pattern)
	}
	if _, err := protoregistry.GlobalFiles.FindFileByPath("record.proto"); err == nil {
		t.Error("a program with a record.proto of its own would panic at its start")
	}
}

// BenchmarkStart times a start on a blank directory, up to a client's first answer. Closing is not timed.
func BenchmarkStart(b *testing.B) {
	for _, brokers := range []int{1, 3} {
		b.Run(fmt.Sprint("brokers=", brokers), func(b *testing.B) {
			for b.Loop() {
				cluster, err := klamm.Start(b.Context(), klamm.Options{Brokers: brokers})
				must(b, err)
				client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addresses()...))
				must(b, err)
				_, err = kadm.NewClient(client).ListTopics(b.Context())
				must(b, err)
				b.StopTimer()
				client.Close()
				must(b, cluster.Close())
				b.StartTimer()
			}
		})
	}
}
