package workload

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
)

const sample = `# A comment.
title = Codecs, {}
sweep = plain, small
codec = none, zstd
target.cpu = -, 0.5
nodes = 3
producers = 2
acks = all
batch.bytes = 16 KiB
duration = 2s
topic.cleanup.policy = compact,delete
broker.authorizer.class.name = a.B
`

func load(t *testing.T, files map[string]string, patterns ...string) ([]Case, error) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(dir, patterns...)
}

func TestASweepGivesACaseForEachStepHoweverItIsTyped(t *testing.T) {
	want := []Case{defaultCase(), defaultCase()}
	for i, step := range []string{"plain", "small"} {
		c := &want[i]
		c.Name, c.Title, c.Duration = "w-"+step, "Codecs, "+step, 2*time.Second
		c.Nodes, c.Replicas, c.Producers, c.Acks, c.BatchBytes = 3, 3, 2, -1, 16384
		c.TopicSettings["cleanup.policy"], c.BrokerSettings["authorizer.class.name"] = "compact,delete", "a.B"
	}
	want[1].Codec, want[1].Targets = batch.Zstd, []Target{{CPU, AgainstKafka, 0.5}}
	for name, text := range map[string]string{
		"clean":  sample,
		"CRLF":   strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":    "\ufeff" + sample,
		"spaces": strings.NewReplacer("\n", " \t\n\n  ", " = ", "\t=  ", "2s", "2 s").Replace(sample),
		"case":   strings.NewReplacer("nodes", "NODES", "zstd", "Zstd", "all", "ALL", "topic", "Topic").Replace(sample),
	} {
		if got, err := load(t, map[string]string{"w.properties": text}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func TestAFaultNamesItsFileAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"producer = 1":                        `"producer" = "1": unknown key`,
		"nodes = three":                       `"nodes" = "three": want a whole number from 1 to 32`,
		"nodes =":                             `"nodes" = "": want a whole number`,
		"stored.bytes = 99999999999 GiB":      `"stored.bytes"`,
		"rate = 50,000":                       `"rate" = "50,000": 2 values, but sweep names 1`,
		"rate = NaN":                          `"rate"`,
		"duration = 3":                        `"duration" = "3": want a time`,
		"codec = brotli":                      "want one of gzip, lz4, none, snappy, zstd",
		"target.speed = 2":                    `"target.speed" = "2": the figure must be`,
		"target.cpu.moon = 2":                 "the reference must be",
		"target.cpu.floor = 2":                "target.cpu.floor needs floor.bytes",
		"target.p99 = 2":                      "target.p99.kafka needs a rate",
		"idempotent = true":                   "idempotent needs acks=all",
		"consumers = 7":                       "consumers must not exceed partitions",
		"replicas = 2":                        "replicas must not exceed nodes",
		"baseline = other":                    `baseline: no case is named "other"`,
		"sweep = a, a":                        "the name w-a is also",
		"sweep = ../a":                        `the name "w-../a"`,
		"sweep = " + strings.Repeat(",", 100): "more than 100 steps",
	} {
		_, err := load(t, map[string]string{"w.properties": "producers = 1\n" + text})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "w.properties") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestPatternsChooseCasesFilesAndTheirBaselines(t *testing.T) {
	files := map[string]string{
		"w.properties": sample, "other.properties": "producers = 1\nbaseline = w-plain", "README.md": "not a workload",
	}
	for pattern, want := range map[string][]string{
		"w": {"w-plain", "w-small"}, "*-SMALL": {"w-small"}, "other": {"other", "w-plain"}, "none": nil, "[": nil,
	} {
		cases, err := load(t, files, pattern)
		var names []string
		for _, c := range cases {
			names = append(names, c.Name)
		}
		if !slices.Equal(names, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: %v, %v", pattern, names, err)
		}
	}
}

func TestOnlyThroughputMustReachItsTarget(t *testing.T) {
	faster, cheaper := Target{Figure: Throughput, Ratio: 2}, Target{Figure: CPU, Ratio: 2}
	if !faster.Met(3) || faster.Met(1) || cheaper.Met(3) || !cheaper.Met(1) {
		t.Error("a ratio is judged from the wrong side")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("readers=1\nstored.bytes=1GiB\nfloor.bytes=200\ntarget.cpu.floor=1.5\nrate=1e3"))
	f.Fuzz(func(t *testing.T, text []byte) {
		cases, err := parse("w", text)
		if (err == nil) == (len(cases) == 0) {
			t.Fatalf("%d cases, and %v", len(cases), err)
		}
		for _, c := range cases {
			if c.Replicas < 1 || c.Replicas > c.Nodes || c.Duration <= 0 || !(c.Rate >= 0) || c.StoredBytes < 0 {
				t.Fatalf("%+v", c)
			}
		}
	})
}
