package trial

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/bench/internal/load"
	"github.com/klamm-io/klamm/bench/internal/machine"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/workload"
)

const (
	mebibyte = 1 << 20
	// cleanupTimeout bounds deleting a topic, which is worth it even after Ctrl-C if the cluster stays.
	cleanupTimeout = 30 * time.Second
)

// A round is one turn of one side, on a topic of its own.
type round struct {
	*trial
	side *side
	workload.Case
	// length is that of each phase.
	length time.Duration
	// outcome is nil in a round that only warms.
	outcome *report.Case
}

func (r round) run(ctx context.Context) error {
	if r.side.cluster == nil {
		return r.onNewTopic(ctx)
	}
	stored, err := r.side.cluster.Stored()
	if err != nil {
		return err
	}
	if err := r.onNewTopic(ctx); err != nil {
		return err
	}
	return r.side.cluster.AwaitDeletion(ctx, stored)
}

func (r round) onNewTopic(ctx context.Context) error {
	run, err := load.Prepare(ctx, r.side.target(r.Case), r.Case)
	if err != nil {
		return err
	}
	if r.Tool != "" {
		err = r.runTools(ctx, run.Topic())
	} else {
		err = r.generate(ctx, run)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return errors.Join(err, run.Close(ctx))
}

// generate takes latency from the fixed-rate phase, and the other figures from the saturating one. In a case with
// only one of them, that gives both.
func (r round) generate(ctx context.Context, run *load.Run) error {
	if r.Drains() && r.side.subject == report.Klamm {
		calm, err := r.measure(ctx, run, load.Phase{Rate: r.Rate, Undisturbed: true})
		if err != nil {
			return err
		}
		r.add(report.Undisturbed, latency(calm))
	}
	var phases []load.Phase
	if r.Rate > 0 {
		phases = append(phases, load.Phase{Rate: r.Rate})
	}
	if r.Saturate {
		phases = append(phases, load.Phase{})
	}
	var results []load.Result
	for _, phase := range phases {
		result, err := r.measure(ctx, run, phase)
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	last := results[len(results)-1]
	sample := cost(last)
	maps.Copy(sample, latency(results[0]))
	r.add(r.side.subject, r.withMemory(sample))
	if r.Long && r.outcome != nil {
		r.addMinutes(last)
	}
	return nil
}

func (r round) measure(ctx context.Context, run *load.Run, phase load.Phase) (result load.Result, err error) {
	phase.Duration, phase.Verify = r.length, r.outcome != nil && r.Watch == nil
	bytes := r.MaxBytes
	if phase.Rate > 0 {
		bytes = int64(phase.Rate*phase.Duration.Seconds()) * int64((r.RecordBytes+r.KeyBytes)*r.Replicas)
	} else if bytes == 0 {
		bytes = math.MaxInt64
	}
	err = r.timed(ctx, bytes, func() (err error) {
		result, err = run.Measure(ctx, phase)
		return err
	})
	return result, err
}

// timed runs a phase that writes about this many bytes.
func (r round) timed(ctx context.Context, bytes int64, phase func() error) error {
	if r.outcome == nil || r.side.cluster == nil {
		return phase()
	}
	if r.Producers == 0 {
		bytes = 0
	}
	if err := machine.Settle(ctx, r.Data, bytes); err != nil {
		return err
	}
	if r.Watch != nil && r.side.subject == report.Klamm {
		return r.Watch(ctx, r.side.cluster, phase)
	}
	return phase()
}

func (r round) add(subject report.Subject, sample report.Sample) {
	if r.outcome != nil {
		r.outcome.Add(subject, sample)
	}
}

func (r round) withMemory(sample report.Sample) report.Sample {
	if r.side.cluster != nil {
		sample[report.Memory] = float64(r.side.cluster.Resident()) / mebibyte
	}
	return sample
}

// addMinutes takes halves for the first and the last minute of a run that was cut to less than two.
func (r round) addMinutes(result load.Result) {
	seconds := result.Timeline[:min(len(result.Timeline), int(r.length/time.Second))]
	if r.outcome.Minutes == nil {
		r.outcome.Minutes = map[report.Subject][]float64{}
	}
	for minute := range slices.Chunk(seconds, 60) {
		r.outcome.Minutes[r.side.subject] = append(r.outcome.Minutes[r.side.subject], mean(minute))
	}
	if r.side.subject != report.Klamm {
		return
	}
	window, written := min(60, len(seconds)/2), float64(result.Bytes*int64(r.Replicas))/float64(result.Records)/mebibyte
	for subject, rate := range map[report.Subject]float64{
		report.FirstMinute: mean(seconds[:window]), report.LastMinute: mean(seconds[len(seconds)-window:]),
	} {
		r.add(subject, report.Sample{report.Records: rate, report.Written: rate * written})
	}
}

func mean(values []int64) float64 {
	var sum int64
	for _, value := range values {
		sum += value
	}
	return float64(sum) / float64(len(values))
}

func cost(result load.Result) report.Sample {
	return report.Sample{
		report.Records:       float64(result.Records) / result.Wall.Seconds(),
		report.Mebibytes:     float64(result.Bytes) / mebibyte / result.Wall.Seconds(),
		report.CPUPerRecord:  micros(result.BrokerCPU) / float64(result.Records),
		report.CPUPerRequest: micros(result.BrokerCPU) / float64(result.Requests),
	}
}

func latency(result load.Result) report.Sample {
	return report.Sample{
		report.P50:  micros(result.Percentile(50)),
		report.P99:  micros(result.Percentile(99)),
		report.P999: micros(result.Percentile(99.9)),
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
