package telemetry

import (
	"errors"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
)

// A stage is a receiver and the metadata that it sees.
type stage struct {
	testing.TB
	*Receiver
	image    *meta.Image
	settings *config.Settings
	hidden   []string // from the reader of the page
}

func (s *stage) Image() *meta.Image         { return s.image }
func (s *stage) Settings() *config.Settings { return s.settings }

func newStage(t testing.TB, overrides ...string) *stage {
	settings, err := config.Load(config.Input{Overrides: overrides})
	s := &stage{TB: t, image: new(meta.Image), settings: settings}
	s.must(err)
	s.apply(meta.RaiseLevel(meta.LevelSecurity))
	s.Receiver = NewReceiver(s)
	return s
}

// play runs on a virtual clock, with a subscription "all" to every metric once a second.
func play(t *testing.T, script func(*stage), overrides ...string) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, overrides...)
		s.subscribe("all", "metrics=*", "interval.ms=1000")
		script(s)
	})
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) apply(records ...*record.Record) {
	encoded, err := record.Encode(records)
	builder := meta.NewBuilder(s.image)
	s.must(errors.Join(err, builder.Apply(s.image.Index+1, encoded)))
	s.image = builder.Image()
}

func (s *stage) subscribe(name string, settings ...string) {
	values := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	s.apply(meta.Subscribe(name, values))
}

// page checks what a scrape gives as Prometheus would, and returns its lines.
func (s *stage) page() []string {
	s.Helper()
	var page strings.Builder
	s.WriteMetrics(&page, func(_ kmsg.ACLResourceType, name string) bool { return !slices.Contains(s.hidden, name) })
	families, err := new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(page.String()))
	s.must(err)
	lines := strings.Split(strings.TrimSuffix(page.String(), "\n"), "\n")
	var names []string
	seen := map[string]bool{}
	for _, line := range lines {
		name, id := line[:strings.IndexAny(line, "{ ")], line[:strings.LastIndex(line, " ")]
		if seen[id] || !strings.HasPrefix(name, clientPrefix) && !strings.HasPrefix(name, "klamm_telemetry_") {
			s.Fatalf("%s comes twice, or is no name of ours", id)
		}
		if seen[id] = true; len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	if len(names) != len(families) {
		s.Fatalf("the samples of a metric are apart: %q", names)
	}
	return lines
}

var whoLabels = regexp.MustCompile(`client_id="app",client_instance_id="[\w-]{22}",principal="User:a",?`)

// shows compares all the clients' series, without their prefix and the labels of the usual client.
func (s *stage) shows(want ...string) {
	s.Helper()
	var got []string
	for _, line := range s.page() {
		if line, ok := strings.CutPrefix(line, clientPrefix); ok {
			got = append(got, strings.Replace(whoLabels.ReplaceAllString(line, ""), "{}", "", 1))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Errorf("the series are %q, want %q", got, want)
	}
}

// counts looks for some of the receiver's own lines, without their prefix.
func (s *stage) counts(want ...string) {
	s.Helper()
	own, _ := s.snapshot()
	for _, line := range want {
		if !strings.Contains(string(own), "klamm_telemetry_"+line+"\n") {
			s.Errorf("no %s in:\n%s", line, own)
		}
	}
}

// An app is a client, and what it was last told.
type app struct {
	*stage
	Client
	told kmsg.GetTelemetrySubscriptionsResponse
}

func (s *stage) stranger() *app {
	return &app{stage: s, Client: Client{
		Principal: "User:a", ID: "app", SoftwareName: "lib", SoftwareVersion: "1.0",
		Address: netip.MustParseAddrPort("10.0.0.1:5000"), Gone: new(atomic.Bool),
	}}
}

func (s *stage) join() *app {
	s.Helper()
	a := s.stranger()
	a.ask(nil)
	return a
}

func (a *app) expect(code int16, want error) {
	a.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		a.Fatalf("got %v, want %v", got, want)
	}
}

func (a *app) ask(want error) {
	a.Helper()
	reply := a.GetSubscriptions(a.Client, &kmsg.GetTelemetrySubscriptionsRequest{ClientInstanceID: a.told.ClientInstanceID})
	if a.expect(reply.ErrorCode, want); want == nil {
		a.told = *reply
	}
}

// send fills in the ids that a request lacks.
func (a *app) send(request kmsg.PushTelemetryRequest, want error) {
	a.Helper()
	if request.ClientInstanceID = a.told.ClientInstanceID; request.SubscriptionID == 0 {
		request.SubscriptionID = a.told.SubscriptionID
	}
	a.expect(a.Push(a.Client, &request).ErrorCode, want)
}

// report pushes metrics in the client's next turn.
func (a *app) report(metrics ...[]byte) {
	a.Helper()
	time.Sleep(time.Second)
	a.send(kmsg.PushTelemetryRequest{Metrics: resourceOf(nil, metrics...)}, nil)
}

// The builders below spell out the numbers of OpenTelemetry's metrics.proto, and share none with the reader.

func nested(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func small(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func wide(number protowire.Number, bits uint64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), bits)
}

func attributeOf(number protowire.Number, key string, value []byte) []byte {
	return nested(number, nested(1, []byte(key)), nested(2, value))
}

// attributesOf takes keys and values in turn.
func attributesOf(number protowire.Number, labels []string) (all []byte) {
	for pair := range slices.Chunk(labels, 2) {
		all = append(all, attributeOf(number, pair[0], nested(1, []byte(pair[1])))...)
	}
	return all
}

func pointOf(value float64, labels ...string) []byte {
	return nested(1, wide(4, math.Float64bits(value)), attributesOf(7, labels))
}

func metricOf(name string, data []byte) []byte { return nested(2, data, nested(1, []byte(name))) }

func gaugeOf(name string, points ...[]byte) []byte { return metricOf(name, nested(5, points...)) }

func deltaOf(name string, points ...[]byte) []byte {
	return metricOf(name, nested(7, slices.Concat(points...), small(2, 1)))
}

func totalOf(name string, points ...[]byte) []byte {
	return metricOf(name, nested(7, slices.Concat(points...), small(2, 2)))
}

func resourceOf(labels []string, metrics ...[]byte) []byte {
	return nested(1, nested(2, metrics...), nested(1, attributesOf(1, labels)))
}
