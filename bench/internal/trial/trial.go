// Package trial runs workloads on Klamm and on its rival in turn, and gathers the figures.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/klamm-io/klamm/bench/internal/load"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/servers"
	"github.com/klamm-io/klamm/bench/internal/workload"
)

// A Contender is a program to start on this machine, or else a cluster that is running.
type Contender struct {
	Program servers.Program
	Remote  load.Target
	// IsKafka says that it needs warming, and that the targets apply.
	IsKafka bool
}

// Options says what to run the workloads on, and how.
type Options struct {
	Klamm Contender
	// Rival may be nil.
	Rival *Contender
	// Settings go to every node, and win over those of a case.
	Settings map[string]string
	// Data is the directory under which nodes keep their logs.
	Data string

	Rounds int
	// Duration, unless 0, replaces that of each case.
	Duration time.Duration
	// Warmup is the load that Kafka gets for each node of a new cluster.
	Warmup time.Duration

	// Tools is the directory of our benchmark programs. Kafka's run beside them unless KafkaTools is nil.
	Tools      string
	KafkaTools *servers.Kafka
	// ClientConfig is a file of client properties for the tools.
	ClientConfig string

	// Watch, if set, is wrapped around each timed phase of a local Klamm.
	Watch func(ctx context.Context, cluster *servers.Cluster, phase func() error) error
	// Progress gets a bar if it is a terminal, and lines otherwise.
	Progress io.Writer
	// Done gets each case as it ends, judged or failed. An error ends the run.
	Done func(report.Case) error
}

type trial struct {
	Options
	progress *progress
	// all holds the baselines too.
	all []workload.Case
}

// A group is the cases that one cluster of each contender serves.
type group struct {
	spec  servers.Spec
	cases []workload.Case
}

// Run runs the cases. One that fails is reported to Done, and the rest go on.
func Run(ctx context.Context, options Options, cases []workload.Case) (err error) {
	t := &trial{Options: options, all: slices.Clone(cases)}
	steps := 0
	for i := range t.all {
		t.all[i].Duration = cmp.Or(t.Duration, t.all[i].Duration)
		steps += t.rounds(t.all[i])
	}
	if err := os.MkdirAll(options.Data, 0o755); err != nil {
		return err
	}
	if t.Data, err = os.MkdirTemp(options.Data, "compare"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Data)) }()
	t.progress = newProgress(t.Progress, steps)
	defer t.progress.clear()
	for _, g := range t.groups() {
		if err := t.runGroup(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) local() bool { return t.Klamm.Program != nil }

func (t *trial) rounds(c workload.Case) int {
	if c.Long {
		return 1
	}
	return t.Rounds
}

func (t *trial) spec(c workload.Case) servers.Spec {
	if !t.local() {
		return servers.Spec{Nodes: c.Nodes}
	}
	settings := map[string]string{}
	maps.Copy(settings, c.BrokerSettings)
	maps.Copy(settings, t.Settings)
	return servers.Spec{Nodes: c.Nodes, TLS: c.TLS, Settings: settings}
}

// groups makes as few as it can, since each costs Kafka minutes of warming.
func (t *trial) groups() (groups []group) {
	byKey := map[string]group{}
	for _, c := range t.all {
		spec := t.spec(c)
		g := byKey[spec.Key()]
		spec.TLS = spec.TLS || g.spec.TLS
		byKey[spec.Key()] = group{spec, append(g.cases, c)}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, byKey[key])
	}
	return groups
}

func (t *trial) runGroup(ctx context.Context, g group) (err error) {
	sides := []*side{{subject: report.Klamm, Contender: t.Klamm, spec: g.spec}}
	if t.Rival != nil {
		sides = append(sides, &side{subject: report.Rival, Contender: *t.Rival, spec: g.spec})
	}
	defer func() {
		for _, s := range sides {
			err = errors.Join(err, s.stop())
		}
	}()
	for _, c := range g.cases {
		outcome, step := describe(c), t.progress.done
		failure := t.runCase(ctx, c, sides, &outcome)
		if ctx.Err() != nil {
			return fmt.Errorf("stopped during %s: %w", c.Name, context.Cause(ctx))
		}
		if failure != nil {
			outcome.Failure = failure.Error()
		} else {
			outcome.Judge(goals(c), t.Rival != nil && t.Rival.IsKafka)
		}
		t.progress.reach(step + t.rounds(c))
		t.progress.clear()
		if err := t.Done(outcome); err != nil {
			return err
		}
	}
	return nil
}
