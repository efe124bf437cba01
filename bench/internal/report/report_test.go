package report

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"
)

func TestMedianHasHalfOfTheRoundsOnEachSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(1e-3, 1e9), 1, 9).Draw(t, "values")
		var c Case
		for _, value := range values {
			c.Add(Klamm, Sample{P99: value})
		}
		got, below, above := c.Measured[Klamm][P99], 0, 0
		for _, value := range values {
			if value < got.Median {
				below++
			} else if value > got.Median {
				above++
			}
		}
		if max(below, above) > len(values)/2 || got.Min != slices.Min(values) || got.Max != slices.Max(values) ||
			!slices.Equal(got.Rounds, values) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestWhatIsNoPositiveNumberWasNotMeasured(t *testing.T) {
	var c Case
	c.Add(Klamm, Sample{P50: 0, P99: math.NaN(), Records: math.Inf(1), Memory: 3})
	if len(c.Measured[Klamm]) != 1 {
		t.Errorf("got %v", c.Measured)
	}
}

func TestShortKeepsThreeDigits(t *testing.T) {
	for value, want := range map[float64]string{
		0.01234: "0.0123", 1: "1.00", 9.996: "10.0", 1234: "1230", 99_960: "100k", 999_600: "1.00M", 2_024_032: "2.02M",
	} {
		if got := short(value); got != want {
			t.Errorf("%v is %q, want %q", value, got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	type samples = map[Subject]Sample
	fiveTimes, steady := []Goal{{Records, Klamm, Rival, 5}}, []Goal{{Records, LastMinute, FirstMinute, 0.9}}
	rates := func(ours float64) samples { return samples{Klamm: {Records: ours}, Rival: {Records: 10}} }
	long := func(last, disk float64) samples {
		return samples{FirstMinute: {Records: 100}, LastMinute: {Records: last, Written: last}, Disk: {Written: disk}}
	}
	for name, test := range map[string]struct {
		samples             samples
		goals               []Goal
		fixedRate, notKafka bool
		want                string
	}{
		"on the limit":          {samples: rates(50), goals: fiveTimes, want: "met"},
		"ahead, but not enough": {samples: rates(49), goals: fiveTimes, want: "MISSED"},
		"a lax goal excuses nothing": {
			samples: samples{Klamm: {P99: 11}, Rival: {P99: 10}}, goals: []Goal{{P99, Klamm, Rival, 2}},
			want: "met MISSED",
		},
		"behind in each way": {
			samples: samples{
				Klamm: {Records: 9, CPUPerRecord: 11, P99: 11, Memory: 2},
				Rival: {Records: 10, CPUPerRecord: 10, P99: 10, Memory: 10},
			},
			want: "MISSED MISSED MISSED MISSED",
		},
		"fixed rate":    {samples: rates(9), fixedRate: true},
		"no rival":      {samples: samples{Klamm: {Records: 9}}, goals: fiveTimes},
		"another Klamm": {samples: rates(9), goals: fiveTimes, notKafka: true},
		"steady":        {samples: long(91, 500), goals: steady, want: "met"},
		"disk-bound":    {samples: long(50, 52), goals: steady, want: "met"},
		"slowing down":  {samples: long(50, 500), goals: steady, want: "MISSED"},
	} {
		c := Case{Saturated: !test.fixedRate}
		for subject, sample := range test.samples {
			c.Add(subject, sample)
		}
		c.Judge(test.goals, !test.notKafka)
		var got []string
		for _, v := range c.Verdicts {
			got = append(got, v.outcome())
		}
		if strings.Join(got, " ") != test.want || len(c.Shortfalls()) != strings.Count(test.want, "MISSED") {
			t.Errorf("%s: got %+v, want %s", name, c.Verdicts, test.want)
		}
	}
}

func example(name string, factor float64) Case {
	c := Case{
		Name: name, Title: "Three <producers> & *stars* | \x1b[2J", Nodes: 3,
		Date: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC), Commit: "abc1234",
		Setup:        Setup{Hardware: "2 cores", Klamm: "Klamm v1", Rival: "Kafka 4.4.0", Method: "3 rounds"},
		PhaseSeconds: 1.5, Saturated: true, Offered: 1000, Published: Sample{Records: 2_024_032},
	}
	for _, noise := range []float64{1, 0.875, 1.125} {
		c.Add(Klamm, Sample{Records: 400_000 * factor * noise, CPUPerRequest: 20})
		c.Add(Rival, Sample{Records: 400_000 * noise})
	}
	c.Add(Floor, Sample{CPUPerRequest: 16})
	c.Judge([]Goal{{CPUPerRequest, Klamm, Floor, 1.5}}, true)
	return c
}

func save(t *testing.T, dir string, c Case) *Results {
	t.Helper()
	results, err := Open(dir)
	if err == nil {
		err = results.Save(c)
	}
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestFilesOfResults(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, example("wide-100", 0.75))
	save(t, dir, example("wide-20", 6))
	datadriven.RunTest(t, "testdata/files", func(t *testing.T, d *datadriven.TestData) string {
		text, err := os.ReadFile(filepath.Join(dir, strings.TrimSpace(d.Input)))
		if err == nil && d.Cmd == "chart" {
			err = xml.Unmarshal(text, new(any))
		}
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	})
}

func TestPartialRunReplacesOnlyItsOwnCases(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, example("a", 2))
	save(t, dir, example("b", 2))
	cases := save(t, dir, Case{Name: "a", Failure: "no leader"}).Cases
	if len(cases) != 2 || cases[0].Passed() || cases[0].Measured != nil || cases[1].ratio(Records, Klamm, Rival) != 2 {
		t.Errorf("got %+v", cases)
	}
}

func TestResultsOfAnotherVersionAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, resultsFile), []byte(`{"version": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "its version is 2") {
		t.Errorf("got %v", err)
	}
}
