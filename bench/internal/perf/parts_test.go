package perf

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDateFormat(t *testing.T) {
	moment := time.Date(2026, time.March, 4, 0, 6, 7, 89e6, time.FixedZone("CET", 3600))
	for pattern, want := range map[string]string{
		"yyyy-MM-dd HH:mm:ss:SSS":      "2026-03-04 00:06:07:089",
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2026-03-04T00:06:07.089+01:00",
		"EEE, d MMM yy h a z":          "Wed, 4 Mar 26 12 AM CET",
		"EEEE MMMMM D 'o''clock' Z 1年": "Wednesday March 63 o'clock +0100 1年",
	} {
		if format, err := parseDateFormat(pattern); err != nil || format.format(moment) != want {
			t.Errorf("%s: got %q, %v", pattern, format.format(moment), err)
		}
	}
	for _, pattern := range []string{"q", "'open"} {
		if _, err := parseDateFormat(pattern); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func FuzzDateFormat(f *testing.F) {
	f.Add("yyyy 'at' \xff")
	f.Fuzz(func(t *testing.T, text string) {
		if format, err := parseDateFormat(text); err == nil {
			format.format(time.Time{})
		}
		format, err := parseDateFormat("'." + strings.ReplaceAll(text, "'", "''") + "'")
		if err != nil || format.format(time.Time{}) != "."+text {
			t.Errorf("quoted, %q became %q, %v", text, format.format(time.Time{}), err)
		}
	})
}

func TestSplitPayloadsUndoesJoining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.SliceOfBytesMatching(` ?[abé]{1,3} ?`)).Draw(t, "payloads")
		forms := [][2]string{{"\n", `\n`}, {"\r\n \r\n", `\n`}, {"|", `\|`}, {"--", "-+"}}
		form, tail := rapid.SampledFrom(forms).Draw(t, "form"), rapid.IntRange(0, 2).Draw(t, "tail")
		text := append(bytes.Join(want, []byte(form[0])), strings.Repeat(form[0], tail)...)
		if got, err := splitPayloads(text, form[1]); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestSummaryLines(t *testing.T) {
	latencies := newDistribution()
	for micros := range 2000 {
		latencies.add(1024, time.Duration(micros+1)*time.Microsecond)
	}
	phase := producerPhase{newVolume(latencies.records, latencies.bytes, time.Second/2), latencies.percentiles()}
	want := "Latency in microseconds: mean=1000.5 p50=1000 p95=1900 p99=1980 p99.9=1998 p99.99=2000 max=2000\n" +
		"2000 records sent, 4000.000000 records/sec (3.91 MB/sec), 1.00 ms avg latency, 2.00 ms max latency, " +
		"1 ms 50th, 1 ms 95th, 1 ms 99th, 1 ms 99.9th.\n"
	if got := (producerResult{producerPhase: phase}).text(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestProgressLinesCoverOneIntervalEach(t *testing.T) {
	var out strings.Builder
	stats := newProducerStats(&out, 0, time.Hour)
	for index := range int64(5) {
		if index == 2 {
			stats.windowStart = stats.windowStart.Add(-time.Hour)
		}
		stats.add(index, 10, time.Now())
	}
	if got := out.String(); !strings.HasPrefix(got, "3 records sent, 0.0 records/sec (0.00 MB/sec), ") ||
		strings.Count(got, "\n") != 1 || stats.window.records != 2 || stats.result().Records != 5 {
		t.Errorf("got %q, with %d records in the next window", got, stats.window.records)
	}
}

func TestMakingAndCountingARecordAllocatesNothing(t *testing.T) {
	key, err := keyField("random", 1000, seeded(0))
	if err != nil {
		t.Fatal(err)
	}
	value, stats, s := letterField(seeded(0), 100, 50), newProducerStats(nil, 0, time.Hour), &slot{}
	if allocations := testing.AllocsPerRun(200, func() {
		s.index++
		stats.add(s.index, len(key(s.index, s.key[:0]))+len(value(s.index, s.value[:0])), time.Now())
	}); allocations != 0 {
		t.Errorf("%v allocations a record", allocations)
	}
}
