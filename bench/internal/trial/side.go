package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/bench/internal/load"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/servers"
	"github.com/klamm-io/klamm/bench/internal/workload"
)

// warmupSlice is the length of one phase of warming.
const warmupSlice = 5 * time.Second

// A side is the cluster of one contender.
type side struct {
	Contender
	subject report.Subject
	spec    servers.Spec
	// cluster is nil for a remote one.
	cluster *servers.Cluster
	tried   bool
	// fault is why it did not start, which it would not do for the next case either.
	fault error
}

func (s *side) name() string {
	if s.IsKafka {
		return "Kafka"
	}
	return map[report.Subject]string{
		report.Klamm: "Klamm", report.Rival: "the other Klamm", report.Baseline: "Klamm's baseline",
	}[s.subject]
}

// blame says whose error it is, and adds the last words of a node that has ended.
func (s *side) blame(err error) error {
	if err == nil {
		return nil
	}
	if s.cluster != nil {
		err = errors.Join(err, s.cluster.Check())
	}
	return fmt.Errorf("%s: %w", s.name(), err)
}

func (s *side) target(c workload.Case) load.Target {
	if s.cluster == nil {
		return s.Remote
	}
	target := load.Target{Bootstrap: s.cluster.Plain, BrokerCPU: s.cluster.CPU, Evict: s.cluster.Evict}
	if c.TLS {
		target.Bootstrap, target.TLS = s.cluster.Secure, s.cluster.TLS
	}
	return target
}

func (s *side) stop() error {
	cluster := s.cluster
	if s.cluster, s.tried = nil, false; cluster == nil {
		return nil
	}
	return cluster.Close()
}

// bringUp starts and warms a cluster, unless an earlier case has left it running.
func (t *trial) bringUp(ctx context.Context, s *side) error {
	if s.cluster != nil && s.cluster.Check() != nil {
		if err := s.stop(); err != nil {
			return err
		}
	}
	if s.tried {
		return s.fault
	}
	if s.tried = true; s.Program != nil {
		t.progress.say("starting %s (nodes: %d)", s.name(), s.spec.Nodes)
		s.cluster, s.fault = servers.Start(ctx, s.Program, s.spec, t.Data)
	}
	if total := t.Warmup * time.Duration(s.spec.Nodes); s.fault == nil && s.IsKafka && total > 0 {
		t.progress.say("warming Kafka for %s", total)
		s.fault = round{t, s, warmupCase(s.spec.Nodes), min(total, warmupSlice), nil}.warm(ctx, total)
	}
	return s.fault
}

// warmupCase makes many small requests, since the JVM compiles the code that it has run often.
func warmupCase(nodes int) workload.Case {
	return workload.Case{
		Name: "warmup", Nodes: nodes, Saturate: true,
		Shape: workload.Shape{
			Partitions: 6, Replicas: nodes, Producers: 8, InFlight: 1, Acks: -1, RecordBytes: 100, BatchBytes: 512,
			Groups: 1, Consumers: 1, FetchBytes: 1 << 20,
		},
	}
}

// warm runs rounds that do not count: at least one, and then until the time has passed.
func (r round) warm(ctx context.Context, total time.Duration) error {
	r.outcome = nil
	for start := time.Now(); ; {
		if err := r.run(ctx); err != nil || time.Since(start) >= total {
			return err
		}
	}
}
