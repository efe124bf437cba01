package telemetry

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestDeltasAddUpAndOtherValuesReplace(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		a.report(deltaOf("d", pointOf(2), pointOf(3), pointOf(1, "k", "v")), totalOf("t", pointOf(7)), gaugeOf("g", pointOf(4)))
		s.shows("d 5", `d{k="v"} 1`, "t 7", "g 4")
		a.report(deltaOf("d", pointOf(10), pointOf(math.NaN(), "k", "v")), totalOf("t", pointOf(9)), gaugeOf("g", pointOf(1.5)))
		s.shows("d 15", `d{k="v"} 1`, "t 9", "g 1.5")
		a.report()
		s.shows("d 15", `d{k="v"} 1`, "t 9")

		s.subscribe("all", "metrics=d", "interval.ms=1000")
		a.ask(nil)
		a.report(deltaOf("d", pointOf(-1)), gaugeOf("g", pointOf(1)))
		s.shows("d 14", `d{k="v"} 1`)
		s.counts(`points_dropped_total{reason="unsubscribed"} 1`, `points_dropped_total{reason="duplicate"} 0`)
		time.Sleep(minSilence)
		a.report(deltaOf("d", pointOf(1)))
		s.shows("d 1")
	})
}

func TestEveryKindOfValueAndAttribute(t *testing.T) {
	play(t, func(s *stage) {
		s.join().report(
			gaugeOf("integer", nested(1, wide(6, math.MaxUint64), attributeOf(7, "bool", small(2, 1)),
				attributeOf(7, "int", small(3, math.MaxUint64)), attributeOf(7, "double", wide(4, math.Float64bits(0.5))),
				attributeOf(7, "bytes", nested(7, []byte("b"))), attributeOf(7, "list", nested(5)))),
			gaugeOf("infinite", pointOf(math.Inf(-1))), gaugeOf("unset", nested(1)),
			gaugeOf("unrecorded", nested(1, wide(6, 1), small(8, 1))),
			metricOf("histogram", nested(9, nested(1), nested(1))), metricOf("summary", nested(11, nested(1))))
		s.shows(`integer{bool="true",bytes="b",double="0.5",int="-1"} -1`, "infinite -Inf")
		s.counts(`points_dropped_total{reason="type"} 3`)
	})
}

func TestAClientsTextStaysText(t *testing.T) {
	play(t, func(s *stage) {
		s.join().report(
			gaugeOf("x 1\nkafka_brokers", pointOf(1, "a\"} 2\n", "\"} 3\n\\\x00\xff")),
			gaugeOf("taken", pointOf(1, "client.id", "1", "__name__", "2", "9", "3", "", "4", "job", "5", "empty", "")),
			gaugeOf("a.b", pointOf(1, "x", "1", "y", "2")), gaugeOf("a-b", pointOf(2, "y", "2", "x", "1", "z", "")),
			gaugeOf("twice", pointOf(1, "k.1", "a", "k-1", "b")))
		s.shows(`x_1_kafka_brokers{a___2_="\"} 3\n\\�00�FF"} 1`, `a_b{x="1",y="2"} 2`,
			`taken{exported_9="3",exported_="4",exported___name__="2",exported_client_id="1",exported_job="5"} 1`)
		s.counts(`points_dropped_total{reason="duplicate"} 2`)
	})
}

func TestTheInfoSeriesDescribesAClient(t *testing.T) {
	play(t, func(s *stage) {
		a := s.stranger()
		a.ID = "a\n" + strings.Repeat("b", 1000)
		a.ask(nil)
		a.send(push{Metrics: resourceOf([]string{"group_id", "g", "principal", "User:admin"})}, nil)
		want := fmt.Sprintf(`klamm_telemetry_client_info{client_id="a\n%s",client_instance_id="%s",principal="User:a",`+
			`client_software_name="lib",client_software_version="1.0",client_source_address="10.0.0.1",`+
			`exported_principal="User:admin",group_id="g"} 1`, strings.Repeat("b", 254), uuid.UUID(a.told.ClientInstanceID))
		if page := s.page(); !slices.Contains(page, want) {
			t.Errorf("no %s in %q", want, page)
		}
	})
}

func TestAReaderSeesNothingOfWhatIsHidden(t *testing.T) {
	play(t, func(s *stage) {
		s.hidden = []string{"secret", "secret.topic"}
		s.apply(meta.CreateTopic(&meta.Topic{ID: uuid.UUID{1}, Name: "secret.topic"})...)
		for _, about := range [][]string{{"group_id", "secret"}, {"transactional_id", "secret"}, {"group_id", "open"}} {
			points := [][]byte{pointOf(1, "topic", "secret"), pointOf(1, "topic", "secret_topic"), pointOf(1, "topic", about[1]+"2")}
			s.join().send(push{Metrics: resourceOf(about, gaugeOf("a", points...))}, nil)
		}
		quiet := s.join()
		quiet.send(push{Metrics: resourceOf([]string{"group_id", "secret"}, deltaOf("sum", pointOf(1)))}, nil)
		time.Sleep(time.Second)
		quiet.send(push{}, nil)
		s.shows(`a{topic="open2"} 1`)
		if page := strings.Join(s.page(), "\n"); strings.Contains(page, "secret") {
			t.Error(page)
		}
	})
}

func TestSizesHaveLimits(t *testing.T) {
	play(t, func(s *stage) {
		labels := func(count int) (all []string) {
			for i := range count {
				all = append(all, fmt.Sprint("k", i), "v")
			}
			return all
		}
		for over := range 2 {
			name, value := strings.Repeat("n", maxNameBytes+over), strings.Repeat("v", maxLabelValueBytes+over)
			s.join().report(gaugeOf(name, pointOf(1)), gaugeOf("a", pointOf(1, name, "v"), pointOf(1, "k", value),
				pointOf(1, labels(maxLabels+over)...)))
			s.join().send(push{Metrics: resourceOf([]string{"group_id", value}, gaugeOf("a", pointOf(1)))}, nil)
		}
		s.join().report(gaugeOf("", pointOf(1)))
		s.counts(`points_dropped_total{reason="size"} 6`, "series 9")
	})
}

func manyPoints(from, count int, padding string) (points [][]byte) {
	for i := range count {
		points = append(points, pointOf(1, "k", fmt.Sprint(from+i, padding)))
	}
	return points
}

func TestAClientsNewSeriesReplaceItsIdleOnesAtTheLimit(t *testing.T) {
	play(t, func(s *stage) {
		a := s.join()
		a.report(deltaOf("a", manyPoints(0, maxClientSeries+2, "")...))
		a.report(deltaOf("b", pointOf(1)))
		s.counts("series 5001", `points_dropped_total{reason="limit"} 2`)
		if !slices.ContainsFunc(s.page(), func(line string) bool { return strings.HasPrefix(line, clientPrefix+"b{") }) {
			t.Error("the new series is missing")
		}
	})
}

func TestEarlierClientsKeepTheirSeriesWhenTheBrokerIsFull(t *testing.T) {
	play(t, func(s *stage) {
		full := gaugeOf("a", manyPoints(0, maxClientSeries-1, "")...)
		first := s.join()
		first.report(full)
		for range maxSeries/maxClientSeries - 1 {
			s.join().report(full)
		}
		late := s.join()
		late.report(gaugeOf("late", pointOf(1)))
		first.report(full)
		s.counts("series 100000", `points_dropped_total{reason="limit"} 1`)
		first.send(push{Terminating: true}, nil)
		late.report(gaugeOf("late", pointOf(1)))
		s.counts("series 95002")
	})
}

func TestThePageHasALimit(t *testing.T) {
	play(t, func(s *stage) {
		large := gaugeOf("a", manyPoints(0, 900, strings.Repeat(`"`, 1000))...)
		for range 20 {
			s.join().report(large)
		}
		var page strings.Builder
		s.WriteMetrics(&page, nil)
		if size := page.Len(); size < maxTextBytes*99/100 || size > maxTextBytes*101/100 {
			t.Errorf("the page has %d bytes", size)
		}
	})
}

// Whatever is pushed, the page stays valid and has each series once.
func FuzzPush(f *testing.F) {
	f.Add(resourceOf([]string{"group_id", "g"}, deltaOf("a.b", pointOf(1, "topic", "t"), pointOf(2, "le", "\n")),
		gaugeOf("a_b", nested(1, wide(6, 1), attributeOf(7, "k", small(3, 1)))), totalOf("c", pointOf(1))))
	f.Add([]byte{0x0b, 0x0b, 0x0c})
	s := newStage(f)
	s.subscribe("all", "metrics=*")
	f.Fuzz(func(t *testing.T, data []byte) {
		s := &stage{TB: t, image: s.image, settings: s.settings}
		s.Receiver = NewReceiver(s)
		a := s.join()
		a.Gone.Store(true) // so that each push is in its turn
		request := &push{ClientInstanceID: a.told.ClientInstanceID, SubscriptionID: a.told.SubscriptionID, Metrics: data}
		for range 2 {
			if code := s.Push(a.Client, request).ErrorCode; code != 0 && len(data) <= s.maxBytes {
				a.expect(code, kerr.InvalidRecord)
			}
			s.page()
		}
	})
}
