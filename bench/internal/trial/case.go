package trial

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/bench/internal/floor"
	"github.com/klamm-io/klamm/bench/internal/machine"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/workload"
)

const (
	// A new shape of load needs this part of the warming that a new node does.
	shapeWarmupDivisor = 6
	// rehearsal is the most that a phase lasts in the round that Klamm gets before those that count.
	rehearsal = 200 * time.Millisecond
	// diskProbe is the most that the disk's own rate is measured for.
	diskProbe = 30 * time.Second
	// spareBytes is room for preallocation, the floor and the warming of the page cache.
	spareBytes = 2 << 30
)

func (t *trial) runCase(ctx context.Context, c workload.Case, sides []*side, outcome *report.Case) (err error) {
	var turns []round
	for _, s := range sides {
		turns = append(turns, round{t, s, c, c.Duration, outcome})
	}
	if t.local() {
		if err := machine.Require(t.Data, diskBytes(c)); err != nil {
			return err
		}
		// The baseline gets a cluster of its own, and so takes its turn in the same rounds.
		if i := slices.IndexFunc(t.all, func(other workload.Case) bool { return other.Name == c.Baseline }); i >= 0 {
			s := &side{subject: report.Baseline, Contender: t.Klamm, spec: t.spec(t.all[i])}
			defer func() { err = errors.Join(err, s.stop()) }()
			turns = append(turns, round{t, s, t.all[i], c.Duration, outcome})
		}
	}
	for _, turn := range turns {
		if err := t.bringUp(ctx, turn.side); err != nil {
			return turn.side.blame(err)
		}
	}
	for _, turn := range turns {
		if err := turn.rehearse(ctx); err != nil {
			return turn.side.blame(err)
		}
	}
	for number := range t.rounds(c) {
		for _, turn := range turns {
			t.progress.say("%s: round %d of %d, %s", c.Name, number+1, t.rounds(c), turn.side.name())
			if err := turn.run(ctx); err != nil {
				return turn.side.blame(err)
			}
		}
		slices.Reverse(turns) // so that a drift of the machine favours no side
		if err := t.measureMachine(ctx, c, outcome); err != nil {
			return err
		}
		t.progress.reach(t.progress.done + 1)
	}
	return nil
}

// rehearse lets a side meet the case before it counts.
func (r round) rehearse(ctx context.Context) error {
	r.progress.say("%s: warming %s", r.Name, r.side.name())
	r.length = min(r.length/2, rehearsal)
	if !r.side.IsKafka {
		return r.warm(ctx, 0)
	}
	perNode := r.Warmup / shapeWarmupDivisor
	r.length = max(r.length, perNode/2)
	return r.warm(ctx, perNode*time.Duration(r.Nodes))
}

// diskBytes is what a round may keep on the disk at once.
func diskBytes(c workload.Case) int64 {
	retained, _ := strconv.ParseInt(c.TopicSettings["retention.bytes"], 10, 64) // 0 if it has no such limit
	return spareBytes + max(c.MaxBytes, retained*int64(c.Partitions*c.Replicas)) + c.StoredBytes*int64(c.Replicas)
}

// measureMachine adds a round of what the machine could do at best.
func (t *trial) measureMachine(ctx context.Context, c workload.Case, outcome *report.Case) error {
	if !t.local() || t.Watch != nil {
		return nil
	}
	if c.Long {
		t.progress.say("%s: the disk alone", c.Name)
		rate, err := machine.DiskRate(ctx, t.Data, min(c.Duration, diskProbe))
		outcome.Add(report.Disk, report.Sample{report.Written: rate / mebibyte})
		return err
	}
	if c.Floor == nil {
		return nil
	}
	result, err := floor.Measure(ctx, t.Data, c.Floor.Path, c.Floor.Bytes)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	outcome.Add(report.Floor, report.Sample{
		report.CPUPerRequest: micros(result.CPU) / float64(result.Requests),
		report.Mebibytes:     float64(result.Requests) * float64(c.Floor.Bytes) / mebibyte / result.Wall.Seconds(),
	})
	return err
}

// describe returns the outcome of a case that has yet to run.
func describe(c workload.Case) report.Case {
	published := report.Sample{
		report.Records: c.Published, report.P50: micros(c.PublishedP50),
		report.P99: micros(c.PublishedP99), report.P999: micros(c.PublishedP999),
	}
	maps.DeleteFunc(published, func(_ report.Figure, value float64) bool { return value == 0 })
	outcome := report.Case{
		Name: c.Name, Title: c.Title, Nodes: c.Nodes, Date: time.Now().UTC().Truncate(time.Second),
		Saturated: c.Saturate, Offered: c.Rate, Published: published,
	}
	if c.Tool == "" {
		outcome.PhaseSeconds = c.Duration.Seconds()
	}
	return outcome
}

func goals(c workload.Case) (goals []report.Goal) {
	figures := map[workload.Figure]report.Figure{
		workload.Throughput: report.Records, workload.CPU: report.CPUPerRecord,
		workload.P50: report.P50, workload.P99: report.P99, workload.Memory: report.Memory,
	}
	ratios := map[workload.Reference][][2]report.Subject{
		workload.AgainstKafka:       {{report.Klamm, report.Rival}},
		workload.AgainstFloor:       {{report.Klamm, report.Floor}},
		workload.AgainstBaseline:    {{report.Klamm, report.Baseline}},
		workload.AgainstUndisturbed: {{report.Klamm, report.Undisturbed}},
		workload.AgainstStart:       {{report.LastMinute, report.FirstMinute}},
		workload.AgainstJavaTool:    {{report.OurToolOnKlamm, report.Klamm}, {report.OurToolOnRival, report.Rival}},
	}
	for _, target := range c.Targets {
		figure := figures[target.Figure]
		if target.Against == workload.AgainstFloor {
			figure = report.CPUPerRequest
		}
		for _, pair := range ratios[target.Against] {
			goals = append(goals, report.Goal{Figure: figure, Of: pair[0], Over: pair[1], Limit: target.Ratio})
		}
	}
	return goals
}
