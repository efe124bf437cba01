package load

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func TestEveryWorkloadRuns(t *testing.T) {
	cases, err := workload.Load("../../../perf/workloads")
	if err != nil {
		t.Fatal(err)
	}
	settings := map[int][]string{1: {"offsets.topic.num.partitions=1"}} // by the size of the cluster
	for _, c := range cases {
		settings[c.Nodes] = append(settings[c.Nodes], pairs(c.BrokerSettings)...)
	}
	targets := map[int]Target{
		1: oneNode(t, settings[1]...),
		3: {Bootstrap: nodetest.StartCluster(t, 3, settings[3]...).Addresses()},
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			c.Partitions, c.Producers = min(c.Partitions, 6), min(c.Producers, 4)
			c.StoredBytes, c.MaxBytes, c.ACLs = min(c.StoredBytes, 2<<20), 1<<20, min(c.ACLs, 10)
			r := prepare(t, targets[c.Nodes], c)
			for _, rate := range slices.Compact([]float64{0, c.Rate}) {
				got := measure(t, r, Phase{Duration: brief, Rate: rate})
				if got.Records == 0 || got.Consumed != got.Records*int64(c.Groups) {
					t.Errorf("at rate %v: %d records, of which %d groups consumed %d",
						rate, got.Records, c.Groups, got.Consumed)
				}
			}
		})
	}
}

func pairs(settings map[string]string) (list []string) {
	for key, value := range settings {
		list = append(list, key+"="+value)
	}
	return list
}

func TestAFixedRateSendsWhatItOffers(t *testing.T) {
	c := small()
	c.BatchBytes, c.Groups, c.Consumers = 0, 3, 2
	got := measure(t, prepare(t, oneNode(t), c), Phase{Duration: 50 * time.Millisecond, Rate: 2000})
	// The first tenth is not timed.
	if got.Records != 100 || got.Requests != 100 || got.Consumed != 300 || got.Latency.TotalCount() != 270 {
		t.Errorf("%+v, with %d latencies", got, got.Latency.TotalCount())
	}
}

func TestLatencyRunsFromWhenARequestWasDue(t *testing.T) {
	p, _ := bothKinds(stocked(t, small().Shape), produced(), nil)
	p.timeout = time.Hour
	late := &schedule{start: time.Now().Add(-time.Minute), duration: time.Second}
	late.countUntil.Store(math.MaxInt64)
	l := lane{conn: p.conn, traffic: p, inFlight: 1, interval: time.Second, latency: newHistogram()}
	if err := l.pace(t.Context(), late, 0); err != nil {
		t.Fatal(err)
	}
	if got := (Result{Latency: l.latency}).Percentile(50); got < time.Minute || len(l.counts.Timeline) <= 60 {
		t.Errorf("a request that was a minute late took %v, in a timeline of %d s", got, len(l.counts.Timeline))
	}
}

func TestASaturatingPhaseEndsAtItsBytesOnceTheyAreReplicated(t *testing.T) {
	c := small()
	c.Replicas = 3
	cluster := nodetest.StartCluster(t, 3)
	r := prepare(t, Target{Bootstrap: cluster.Addresses()}, c)
	got := measure(t, r, Phase{Duration: time.Hour})
	if stored := 3 * got.Bytes; stored < c.MaxBytes-3 || stored > c.MaxBytes+3*6*1000 {
		t.Errorf("%d bytes stored, want about %d", stored, c.MaxBytes)
	}

	cluster.Stop(3)
	nodetest.Eventually(t, func() error {
		if err := r.checkInSync(t.Context()); !errors.Is(err, errNotYet) {
			return errors.Join(errors.New("a stopped replica counts as in sync"), err)
		}
		return nil
	})
}

func TestADrainReadsAnEvictedBacklogOnce(t *testing.T) {
	c, target, evictions := small(), oneNode(t), 0
	c.Readers, c.StoredBytes, c.FetchBytes = 2, 100_000, 5000
	target.Evict = func() error { evictions++; return nil }
	r := prepare(t, target, c)
	if calm := measure(t, r, Phase{Duration: brief, Undisturbed: true}); calm.DrainedBytes != 0 || evictions != 1 {
		t.Errorf("undisturbed: %d bytes drained, %d evictions", calm.DrainedBytes, evictions)
	}
	s, err := openShare(t.Context(), &plan{
		Shape: c.Shape, Timeout: time.Minute, Live: r.live, Stored: r.stored, Hosts: 1,
		Identities: make([]batch.Producer, c.Producers), Phase: Phase{Duration: time.Hour},
	}, r.stock, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.measured = nil
	got, err := s.run(t.Context())
	want := r.stored.Partitions[0].End / r.stock.records * int64(c.Partitions*r.stock.largest)
	if err != nil || got.DrainedBytes != want || want < c.StoredBytes {
		t.Errorf("%d of %d bytes drained: %v", got.DrainedBytes, want, err)
	}
}

func TestRetentionMustDeleteDuringAPhase(t *testing.T) {
	c := small()
	c.Partitions, c.BatchBytes, c.MaxBytes = 1, 100_000, 4<<20
	c.TopicSettings = map[string]string{"retention.bytes": "1048576", "segment.bytes": "1048576"}
	_, err := prepare(t, oneNode(t), c).Measure(t.Context(), Phase{Duration: c.Duration, Verify: true})
	wantError(t, err, "retention deleted nothing")

	r := prepare(t, oneNode(t, "log.retention.check.interval.ms=5", "log.initial.task.delay.ms=0"), c)
	nodetest.Eventually(t, func() error {
		if measure(t, r, Phase{Duration: 5 * brief}).Deleted == 0 {
			return errors.New("no deletion was counted")
		}
		return nil
	})
}

func TestAnErrorCodeFailsThePhaseAndTheNextStartsAfresh(t *testing.T) {
	c := small()
	c.Groups, c.Consumers = 1, 1
	r := prepare(t, oneNode(t), c)
	if _, err := r.admin.AlterTopicConfigs(t.Context(),
		[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100")}}, r.Topic()); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Measure(t.Context(), Phase{Duration: time.Hour}); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatal(err)
	}
	measure(t, r, Phase{Duration: brief})

	intercept(t, r, changeFetched(t, func(p *kmsg.FetchResponseTopicPartition) {
		if len(p.RecordBatches) > 0 {
			p.ErrorCode = kerr.KafkaStorageError.Code
		}
	}))
	_, err := r.Measure(t.Context(), Phase{Duration: time.Hour, Rate: 1000})
	if !errors.Is(err, kerr.KafkaStorageError) {
		t.Fatal(err)
	}
}

func TestASilentBrokerTimesOut(t *testing.T) {
	_, err := Prepare(t.Context(), Target{Bootstrap: []string{listen(t).Addr().String()}, Timeout: brief}, small())
	wantError(t, err, "timed out")

	target := oneNode(t)
	for _, rate := range []float64{0, 1000} {
		r := prepare(t, target, small())
		intercept(t, r, func(key kmsg.Key, _, reply []byte) []byte {
			if key == kmsg.Produce {
				return nil
			}
			return reply
		})
		r.target.Timeout = 5 * brief
		_, err = r.Measure(t.Context(), Phase{Duration: time.Hour, Rate: rate})
		wantError(t, err, "time") // "timed out", or a dial's "timeout"
	}
}

func TestAPhaseEndsWithItsContext(t *testing.T) {
	r := prepare(t, oneNode(t), small())
	ctx, cancel := context.WithCancel(t.Context())
	intercept(t, r, func(key kmsg.Key, _, reply []byte) []byte {
		if key == kmsg.Produce {
			cancel()
		}
		return reply
	})
	if _, err := r.Measure(ctx, Phase{Duration: time.Hour, Rate: 0.01}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestConsumersFetchWithinASessionAndEndIt(t *testing.T) {
	c := small()
	c.Groups, c.Consumers = 1, 1
	r := prepare(t, oneNode(t), c)
	var opened, within, ended atomic.Int32
	intercept(t, r, func(key kmsg.Key, request, reply []byte) []byte {
		fetch := kmsg.FetchRequest{Version: fetchVersion}
		switch header := 15 + len(clientID); {
		case key != kmsg.Fetch || fetch.ReadFrom(request[header:]) != nil:
		case fetch.SessionEpoch == 0:
			opened.Add(1)
		case fetch.SessionID != 0 && fetch.SessionEpoch > 0:
			within.Add(1)
		case fetch.SessionID != 0:
			ended.Add(1)
		}
		return reply
	})
	measure(t, r, Phase{Duration: brief})
	if opened.Load() != 1 || within.Load() == 0 || ended.Load() != 1 {
		t.Errorf("%d sessions opened, %d fetches within, %d ended", opened.Load(), within.Load(), ended.Load())
	}
}

func TestLoadGoesOverTLS(t *testing.T) {
	authority := certstest.NewAuthority(t)
	settings := authority.Settings(certstest.PEM, authority.Issue("node"))
	settings["listener.security.protocol.map"] = "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT"
	target, c := oneNode(t, pairs(settings)...), small()
	target.TLS, c.Groups, c.Consumers = authority.Config(), 1, 1
	if got := measure(t, prepare(t, target, c), Phase{Duration: brief}); got.Consumed == 0 {
		t.Error("nothing was consumed")
	}
	_, err := dial(t.Context(), target.Bootstrap[0], &tls.Config{}, time.Minute, smallBufferBytes)
	wantError(t, err, "certificate")
}

func TestCloseRemovesWhatPrepareMade(t *testing.T) {
	target := oneNode(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true", "offsets.topic.num.partitions=1")
	c := small()
	c.ACLs, c.Groups, c.Consumers, c.Commit = aclsPerRequest+1, 2, 1, true
	observer := prepare(t, target, small())
	count := func() [3]int {
		acls, err1 := observer.admin.DescribeACLs(t.Context(), kadm.NewACLs().AnyResource().Operations().
			ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Deny().DenyHosts())
		groups, err2 := observer.admin.ListGroups(t.Context())
		metadata, err3 := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), observer.client)
		if err := errors.Join(err1, err2, err3); err != nil {
			t.Fatal(err)
		}
		return [3]int{len(acls[0].Described), len(groups), len(metadata.Topics)}
	}
	r, err := Prepare(t.Context(), target, c)
	if err != nil {
		t.Fatal(err)
	}
	measure(t, r, Phase{Duration: brief})
	// The observer's topic and that of the offsets stay.
	during := count()
	if err := r.Close(t.Context()); err != nil || during != [3]int{c.ACLs, 2, 3} || count() != [3]int{0, 0, 2} {
		t.Errorf("ACLs, groups and topics: %v, and then %v: %v", during, count(), err)
	}
}
