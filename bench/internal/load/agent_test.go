package load

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func startAgent(t *testing.T, token string) string {
	listener, served := listen(t), make(chan error)
	go func() { served <- ServeAgent(t.Context(), listener, AgentOptions{Token: token}) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

func TestTwoAgentsShareACaseAndTheirResultsMerge(t *testing.T) {
	target, c := oneNode(t, "offsets.topic.num.partitions=1"), small()
	target.Agents, target.AgentToken = []string{startAgent(t, "secret"), startAgent(t, "secret")}, "secret"
	c.BatchBytes, c.Acks, c.Idempotent, c.Groups, c.Consumers, c.Commit = 0, -1, true, 3, 2, true
	r := prepare(t, target, c)
	got := measure(t, r, Phase{Duration: 50 * time.Millisecond, Rate: 2000})
	var inTimeline int64
	for _, records := range got.Timeline {
		inTimeline += records
	}
	if got.Records != 100 || inTimeline != 100 || got.Consumed != 300 || got.Latency.TotalCount() != 270 {
		t.Errorf("%+v, with %d latencies", got, got.Latency.TotalCount())
	}
	if got := measure(t, r, Phase{Duration: brief}); got.Records == 0 || got.Consumed != 3*got.Records {
		t.Errorf("%+v", got)
	}
}

func TestAPartitionIsWrittenOnlyByTheHostThatReadsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := workload.Shape{Partitions: rapid.IntRange(1, 20).Draw(t, "partitions")}
		shape.Producers = rapid.IntRange(1, 9).Draw(t, "producers")
		shape.Consumers = rapid.IntRange(1, shape.Partitions).Draw(t, "consumers")
		p := plan{Shape: shape, Hosts: usableHosts(shape, rapid.IntRange(1, 9).Draw(t, "agents"))}
		for partition := range shape.Partitions {
			writers := 0
			for p.Host = 0; p.Host < p.Hosts; p.Host++ {
				reads := slices.ContainsFunc(p.local(shape.Consumers), func(n int) bool {
					return p.dealt(n, shape.Consumers)(partition)
				})
				if reads != p.produces(partition) || len(p.local(shape.Producers)) == 0 {
					t.Fatalf("host %d of %d, partition %d: reads is %v", p.Host, p.Hosts, partition, reads)
				}
				if reads {
					writers++
				}
			}
			if writers != 1 {
				t.Fatalf("%d hosts write partition %d", writers, partition)
			}
		}
	})
}

func TestAnAgentRefusesWhatItShould(t *testing.T) {
	target := oneNode(t)
	target.Agents = []string{startAgent(t, "secret")}
	r := prepare(t, target, small())
	for _, r.target.AgentToken = range []string{"", "secre"} {
		_, err := r.Measure(t.Context(), Phase{Duration: brief})
		wantError(t, err, "the token is wrong or missing")
	}

	p, err := r.plan(t.Context(), Phase{Duration: brief})
	if err != nil {
		t.Fatal(err)
	}
	contradictory := p
	contradictory.Live = nil
	_, err = openAgent(t.Context(), target.Agents[0], "secret", contradictory)
	wantError(t, err, "contradicts itself")
	if _, err := openAgent(t.Context(), target.Agents[0], "secret", p); err != nil {
		t.Fatal(err)
	}
	_, err = openAgent(t.Context(), target.Agents[0], "secret", p)
	wantError(t, err, "busy")

	fromPage := httptest.NewRequest(http.MethodPost, phasePath, nil)
	fromPage.Header.Set("Origin", "null")
	if status, _ := new(agent).admit(fromPage); status != http.StatusForbidden {
		t.Errorf("a browser got %d", status)
	}
}

// everywhere is a loopback listener that claims to be on every interface.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestAnAgentOffLoopbackNeedsAToken(t *testing.T) {
	wantError(t, ServeAgent(t.Context(), everywhere{listen(t)}, AgentOptions{}), "needs a token")
}

func TestAnAgentStopsWhenItsCoordinatorLeaves(t *testing.T) {
	target := oneNode(t)
	target.Agents = []string{startAgent(t, "")}
	r := prepare(t, target, small())
	ctx, cancel := context.WithCancel(t.Context())
	intercept(t, r, func(key kmsg.Key, _, reply []byte) []byte {
		if key == kmsg.Produce {
			cancel()
		}
		return reply
	})
	_, err := r.Measure(ctx, Phase{Duration: time.Hour, Rate: 100})
	wantError(t, err, "canceled")
	nodetest.Eventually(t, func() error {
		_, err := r.Measure(t.Context(), Phase{Duration: brief})
		return err
	})
}

func TestASilentAgentTimesOut(t *testing.T) {
	_, err := openAgent(t.Context(), listen(t).Addr().String(), "", plan{Timeout: brief})
	wantError(t, err, "timed out")
}
