// Package report holds what a comparison has measured, judges it, and writes it as JSON, Markdown and SVG.
package report

import (
	"math"
	"slices"
	"time"
)

// A Figure is a thing measured. Its name is a key of the JSON.
type Figure string

// The figures. Latency is in microseconds, and MiB are of whole batches, or for tools of values.
const (
	Records       Figure = "records_per_s"
	Mebibytes     Figure = "mib_per_s"
	CPUPerRecord  Figure = "cpu_us_per_record"
	CPUPerRequest Figure = "cpu_us_per_request"
	Mean          Figure = "mean_us"
	P50           Figure = "p50_us"
	P99           Figure = "p99_us"
	P999          Figure = "p99_9_us"
	Memory        Figure = "resident_mib"
	// Written counts every replica.
	Written Figure = "written_mib_per_s"
)

// A Subject is what was measured in a case. Its name is a key of the JSON.
type Subject string

// The subjects.
const (
	Klamm Subject = "klamm"
	// Rival is Kafka, unless Setup.Rival says otherwise.
	Rival Subject = "rival"
	Floor Subject = "floor"
	// Baseline is Klamm in another case, and Undisturbed is Klamm without the drain of a backlog.
	Baseline    Subject = "baseline"
	Undisturbed Subject = "undisturbed"
	// In a case that runs Kafka's tool as Klamm and Rival, these are our tool on the same brokers.
	OurToolOnKlamm Subject = "our_tool_on_klamm"
	OurToolOnRival Subject = "our_tool_on_rival"
	// These belong to a long run of Klamm.
	FirstMinute Subject = "first_minute"
	LastMinute  Subject = "last_minute"
	Disk        Subject = "disk"
)

// A Sample is the figures of one round.
type Sample map[Figure]float64

// A Spread is one figure over the rounds.
type Spread struct {
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Rounds []float64 `json:"rounds"`
}

func (s Spread) with(value float64) Spread {
	rounds := append(slices.Clone(s.Rounds), value)
	sorted := slices.Sorted(slices.Values(rounds))
	last := len(sorted) - 1
	return Spread{(sorted[last/2] + sorted[(last+1)/2]) / 2, sorted[0], sorted[last], rounds}
}

// A Setup is where and how a case ran.
type Setup struct {
	Hardware string   `json:"hardware"`
	Klamm    string   `json:"klamm"`
	Rival    string   `json:"rival,omitempty"`
	Settings []string `json:"extra_settings,omitempty"`
	Method   string   `json:"method"`
}

// A Case is the outcome of one workload.
type Case struct {
	Name   string    `json:"name"`
	Title  string    `json:"title"`
	Nodes  int       `json:"nodes"`
	Date   time.Time `json:"date"`
	Commit string    `json:"commit,omitempty"`
	Setup  Setup     `json:"setup"`
	// PhaseSeconds is the most that a phase lasted.
	PhaseSeconds float64 `json:"phase_seconds,omitempty"`
	// Saturated says that rates and CPU are those of a load that went as fast as it could.
	Saturated bool `json:"saturated"`
	// Offered is the fixed rate at which latency was measured, in records a second.
	Offered float64 `json:"offered_records_per_s,omitempty"`
	// Published is LinkedIn's figures.
	Published Sample                        `json:"published,omitempty"`
	Measured  map[Subject]map[Figure]Spread `json:"measured,omitempty"`
	// Minutes is the records a second in each minute of a long run.
	Minutes  map[Subject][]float64 `json:"records_per_s_by_minute,omitempty"`
	Verdicts []Verdict             `json:"verdicts,omitempty"`
	Failure  string                `json:"failure,omitempty"`
}

// Add records a round. A figure that is not a positive number was not measured.
func (c *Case) Add(subject Subject, sample Sample) {
	if c.Measured == nil {
		c.Measured = map[Subject]map[Figure]Spread{}
	}
	if c.Measured[subject] == nil {
		c.Measured[subject] = map[Figure]Spread{}
	}
	for figure, value := range sample {
		if value > 0 && value <= math.MaxFloat64 {
			c.Measured[subject][figure] = c.Measured[subject][figure].with(value)
		}
	}
}

// Passed says that the case ran to its end and met every target.
func (c *Case) Passed() bool {
	return c.Failure == "" && !slices.ContainsFunc(c.Verdicts, func(v Verdict) bool { return !v.Met })
}

// ratio divides two medians. It is 0 unless both were measured.
func (c *Case) ratio(figure Figure, of, over Subject) float64 {
	if below := c.Measured[over][figure].Median; below > 0 {
		return c.Measured[of][figure].Median / below
	}
	return 0
}
