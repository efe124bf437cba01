package telemetry

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

type push = kmsg.PushTelemetryRequest

func TestAClientIsAskedForWhatAllItsSubscriptionsWant(t *testing.T) {
	s := newStage(t)
	asked := func(want string) {
		t.Helper()
		if told := s.join().told; fmt.Sprint(told.RequestedMetrics, told.PushIntervalMillis) != want {
			t.Errorf("got %v every %d ms, want %s", told.RequestedMetrics, told.PushIntervalMillis, want)
		}
	}
	asked("[] 300000")
	s.subscribe("slow", "metrics=b,c", "interval.ms=600000")
	asked("[b c] 300000")
	s.subscribe("quick", "metrics=c,a", "interval.ms=200", "match=client_id=a.*")
	s.subscribe("others", "metrics=z", "interval.ms=100", "match=client_id=b.*")
	asked("[a b c] 200")
	s.subscribe("everything", "metrics=x,*")
	asked("[*] 200")
}

func TestMatching(t *testing.T) {
	id := uuid.UUID{7}
	for match, want := range map[string]bool{
		"client_instance_id=" + id.String(): true, "client_instance_id=x": false,
		"client_id=a|app": true, "client_id=ap": false, "client_id=pp": false, `client_id=\Qapp`: true,
		"client_software_name=lib,client_software_version=1.*": true, "client_software_name=lib,client_id=x": false,
		"client_source_address=2001:db8:0:0:0:0:0:1": true, "client_source_port=5000": true,
		"client_id=x,client_id = app=": true,
	} {
		s := newStage(t)
		s.subscribe("s", "metrics=*", "match="+match)
		a := s.stranger()
		a.told.ClientInstanceID, a.Address = id, netip.MustParseAddrPort("[2001:db8::1]:5000")
		if a.ask(nil); len(a.told.RequestedMetrics) > 0 != want {
			t.Errorf("%s: matched is %t", match, !want)
		}
	}
	s := newStage(t)
	s.subscribe("named", "metrics=named", "match=client_id=.+")
	s.subscribe("unknown", "metrics=unknown", "match=client_software_name=unknown,client_source_address=10.0.0.1")
	a := s.stranger()
	a.ID, a.SoftwareName, a.Address = "", "", netip.MustParseAddrPort("[::ffff:10.0.0.1]:1")
	if a.ask(nil); !slices.Equal(a.told.RequestedMetrics, []string{"unknown"}) {
		t.Errorf("a client without names is asked for %v", a.told.RequestedMetrics)
	}
}

func TestAClientKeepsToItsInterval(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		a.ask(kerr.ThrottlingQuotaExceeded)
		a.send(push{}, nil)
		time.Sleep(900 * time.Millisecond)
		a.send(push{}, kerr.ThrottlingQuotaExceeded)
		time.Sleep(99 * time.Millisecond)
		a.send(push{}, nil)
		s.apply(meta.ReserveProducerIDs(1))
		a.send(push{}, kerr.ThrottlingQuotaExceeded)
		a.send(push{Terminating: true}, nil)
		time.Sleep(time.Second)
		a.send(push{}, kerr.InvalidRequest)
		s.counts(`requests_refused_total{error="THROTTLING_QUOTA_EXCEEDED"} 3`, `requests_refused_total{error="INVALID_REQUEST"} 1`)
	})
}

func TestARefusedPushLetsAClientAskAgainIfThatHelps(t *testing.T) {
	play(t, func(s *stage) {
		s.stranger().send(push{}, kerr.InvalidRequest)
		a := s.join()
		a.send(push{CompressionType: 5}, kerr.UnsupportedCompressionType)
		a.ask(nil)
		a.ask(kerr.ThrottlingQuotaExceeded)
		s.subscribe("more", "interval.ms=500")
		a.send(push{}, kerr.UnknownSubscriptionID)
		a.ask(nil)
		time.Sleep(500 * time.Millisecond)
		a.send(push{Metrics: make([]byte, 101)}, kerr.TelemetryTooLarge)
		a.ask(kerr.ThrottlingQuotaExceeded)
	}, "telemetry.max.bytes=100")
}

func TestAClientMayPushToAnotherBroker(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		s.Receiver = NewReceiver(s)
		a.report(gaugeOf("a", pointOf(1)))
		s.shows("a 1")
	})
}

func TestEachCodecIsReadUpToTheLimit(t *testing.T) {
	const limit = 2000
	sized := func(bytes int) []byte {
		data := resourceOf(nil, gaugeOf("a", pointOf(1)))
		return append(data, nested(15, make([]byte, bytes-len(data)-3))...)
	}
	for _, codec := range []batch.Codec{batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		play(t, func(s *stage) {
			packed := func(data []byte) push {
				return push{CompressionType: int8(codec), Metrics: batchtest.Compress(codec, data)}
			}
			s.join().send(packed(sized(limit+1)), kerr.InvalidRecord)
			s.join().send(packed(sized(limit)[:limit-1]), kerr.InvalidRecord)
			s.join().send(push{CompressionType: int8(codec), Metrics: sized(limit)}, kerr.InvalidRecord)
			s.shows()
			s.join().send(packed(sized(limit)), nil)
			s.shows("a 1")
		}, fmt.Sprint("telemetry.max.bytes=", limit))
	}
	if got := newStage(t, "telemetry.max.bytes=100000000").join().told.TelemetryMaxBytes; got != maxPushBytes {
		t.Errorf("clients are told to push up to %d bytes", got)
	}
}

func TestSeriesEndWithTheirClient(t *testing.T) {
	for name, end := range map[string]func(*app){
		"terminating": func(a *app) { a.send(push{Terminating: true, Metrics: resourceOf(nil, gaugeOf("a", pointOf(2)))}, nil) },
		"unsubscribed": func(a *app) {
			a.subscribe("all")
			a.send(push{}, kerr.UnknownSubscriptionID)
			a.ask(nil)
		},
		"silent": func(a *app) {
			time.Sleep(minSilence - time.Second)
			a.ask(nil)
			a.shows("a 1")
			time.Sleep(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				a := s.join()
				a.report(gaugeOf("a", pointOf(1)))
				s.counts("series 2")
				end(a)
				s.shows()
				s.counts("series 0")
				time.Sleep(15 * time.Minute)
				s.counts("instances 0")
			})
		})
	}
}

func TestASlowClientHasThreeIntervals(t *testing.T) {
	play(t, func(s *stage) {
		s.subscribe("all", "metrics=*")
		s.join().report(gaugeOf("a", pointOf(1)))
		time.Sleep(15*time.Minute - time.Nanosecond)
		s.shows("a 1")
		time.Sleep(time.Nanosecond)
		s.shows()
	})
}

func TestSumsOutliveAConnectionAndCountARepeatedPushOnce(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		for _, at := range []uint64{1, 2, 2} {
			a.send(push{Metrics: resourceOf(nil, deltaOf("a", nested(1, wide(3, at), wide(6, 5))))}, nil)
			a.Gone.Store(true)
			a.Gone = new(atomic.Bool)
			s.counts("instances 0")
		}
		s.shows("a 10")
	})
}

func TestNobodySpeaksForAnotherPrincipal(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		a.report(gaugeOf("a", pointOf(1)))
		other := *a
		other.Principal = "User:b"
		other.send(push{Terminating: true}, nil)
		s.shows("a 1")
		a.report()
	})
}

func TestClientsPastTheLimitAreServedUntracked(t *testing.T) {
	play(t, func(s *stage) {
		first := s.join()
		for range maxInstances - 1 {
			s.join()
		}
		late := s.join()
		late.ask(nil)
		first.ask(kerr.ThrottlingQuotaExceeded)
		late.report(gaugeOf("a", pointOf(1)))
		s.shows("a 1")
		s.counts("instances 16384", "untracked_requests_total 3")
		time.Sleep(minSilence)
		s.join().ask(kerr.ThrottlingQuotaExceeded)
	})
}

func BenchmarkPushOfAHundredSeries(b *testing.B) {
	s := newStage(b)
	s.subscribe("all", "metrics=*")
	var data []byte
	for i := range 100 {
		name := fmt.Sprint("org.apache.kafka.producer.", strings.Repeat("word.", 3), i)
		data = append(data, resourceOf([]string{"group_id", "g"}, deltaOf(name, pointOf(1, "topic", "orders")))...)
	}
	a, request := s.join(), push{CompressionType: int8(batch.Zstd), Metrics: batchtest.Compress(batch.Zstd, data)}
	for b.Loop() {
		a.send(request, nil)
		a.Gone.Store(true) // so that the next is in its turn
	}
}
