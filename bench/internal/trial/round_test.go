package trial

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/bench/internal/load"
	"github.com/klamm-io/klamm/bench/internal/report"
)

func TestLongRunComparesWholeMinutes(t *testing.T) {
	r := round{side: &side{subject: report.Klamm}, length: 3 * time.Minute, outcome: &report.Case{}}
	r.Replicas = 3
	minute := func(rate int64) []int64 { return slices.Repeat([]int64{rate}, 60) }
	r.addMinutes(load.Result{Counts: load.Counts{
		Records: 1, Bytes: mebibyte, Timeline: slices.Concat(minute(100), minute(90), minute(80), []int64{1}),
	}})
	first, last := r.outcome.Measured[report.FirstMinute], r.outcome.Measured[report.LastMinute]
	if first[report.Records].Median != 100 || last[report.Records].Median != 80 || last[report.Written].Median != 240 ||
		!slices.Equal(r.outcome.Minutes[report.Klamm], []float64{100, 90, 80}) {
		t.Errorf("got %+v", r.outcome)
	}
}
