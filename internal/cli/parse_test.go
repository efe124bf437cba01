package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestParsePosition(t *testing.T) {
	now := time.UnixMilli(10_000_000)
	for text, want := range map[string]position{
		"Beginning":                 {atOffset, 0},
		"end":                       {beforeEnd, 0},
		"0":                         {atOffset, 0},
		"42":                        {atOffset, 42},
		"-10":                       {beforeEnd, 10},
		"1m":                        {atTime, 9_940_000},
		"-1m":                       {atTime, 9_940_000},
		"1970-01-01T01:00:02+01:00": {atTime, 2000},
		"1969-12-31T23:59:59.999Z":  {atTime, 0},
	} {
		if got, err := parsePosition(text, now); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "--1", "2026-01-31", "9223372036854775808"} {
		if got, err := parsePosition(text, now); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzParsePosition(f *testing.F) {
	f.Add("-2562047h47m16.854775808s")
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := parsePosition(text, time.UnixMilli(1e12)); got.value < 0 {
			t.Errorf("%q was read as %v", text, got)
		}
	})
}

func TestLinesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 8
		lines := rapid.SliceOfN(rapid.StringMatching(`[a-c \x00]{0,9}`), 1, 6).Draw(t, "lines")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		input := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(t, "mark") + strings.Join(lines, ending) + ending

		var got []string
		p := producer{batchLimit: recordOverhead + limit}
		err := p.readRecords(strings.NewReader(input), func(record *kgo.Record) error {
			got = append(got, string(record.Value))
			return nil
		})
		long := slices.IndexFunc(lines, func(line string) bool { return len(line) > limit })
		if long >= 0 {
			lines = lines[:long]
		}
		if !slices.Equal(got, lines) || (err != nil) != (long >= 0) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestTerminalsAndTablesGetNoControlCharacters(t *testing.T) {
	var out strings.Builder
	printer := newRecordPrinter(&out, false, ":")
	printer.terminal = true
	if err := printer.print(&kgo.Record{Key: []byte("é\t"), Value: []byte("\x1b[2J")}); err != nil {
		t.Fatal(err)
	}
	if err := printer.out.Flush(); err != nil || out.String() != "é\t:\"\\x1b[2J\"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	if got := (table{{"A", "B"}, {"x\ny", 1}}).String(); got != "A       B\n\"x\\ny\"  1\n" {
		t.Errorf("got %q", got)
	}
}
