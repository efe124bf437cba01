package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/servers"
)

const small = "producers=1\npartitions=2\nbatch.bytes=0\nrate=2000\nduration=50ms\nmax.bytes=1 MiB\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func workloads(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name+".properties"), []byte(text), 0o600))
	}
	return dir
}

func compare(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	cmd := rootCommand()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

// run returns the cases that a run has saved.
func run(t *testing.T, files map[string]string, args ...string) ([]report.Case, error) {
	t.Helper()
	out, data := t.TempDir(), t.TempDir()
	text, failure := compare(t, append([]string{
		"run", "--rounds=1", "--workloads", workloads(t, files), "--out", out, "--data", data,
	}, args...)...)
	t.Log(text, failure)
	if left, _ := os.ReadDir(data); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
	results, err := report.Open(out)
	must(t, err)
	if len(results.Cases) != len(files) {
		t.Fatalf("%d cases are saved, want %d", len(results.Cases), len(files))
	}
	return results.Cases, failure
}

func TestWithRealNodes(t *testing.T) {
	klamm := filepath.Join(t.TempDir(), "klamm")
	build := exec.Command("go", "build", "-tags", "profile", "-o", klamm, "../../cmd/klamm")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	t.Run("a failing case does not stop the rest", func(t *testing.T) {
		cases, err := run(t, map[string]string{"bad": small + "topic.cleanup.policy=never", "good": small},
			"--klamm", klamm, "--against", klamm)
		if err == nil || cases[0].Failure == "" || !cases[1].Passed() {
			t.Fatalf("got %+v, %v", cases, err)
		}
		for _, subject := range []report.Subject{report.Klamm, report.Rival} {
			if got := cases[1].Measured[subject]; got[report.Records].Median == 0 || got[report.P99].Median == 0 {
				t.Errorf("%s: got %v", subject, got)
			}
		}
	})

	t.Run("a miss fails the run", func(t *testing.T) {
		files := map[string]string{"a": small, "b": small + "baseline=a\ntarget.throughput.baseline=1000000"}
		cases, err := run(t, files, "--klamm", klamm, "--only-klamm")
		if err == nil || !cases[0].Passed() || len(cases[1].Verdicts) != 1 || cases[1].Passed() {
			t.Errorf("got %+v, %v", cases, err)
		}
	})

	t.Run("a node that does not start says why", func(t *testing.T) {
		cases, _ := run(t, map[string]string{"a": small}, "--klamm", klamm, "--only-klamm",
			"--set", "num.partitions=many")
		if !strings.Contains(cases[0].Failure, "num.partitions") {
			t.Errorf("got %q", cases[0].Failure)
		}
	})

	t.Run("a running cluster is measured", func(t *testing.T) {
		program, err := servers.FindKlamm(t.Context(), klamm)
		must(t, err)
		cluster, err := servers.Start(t.Context(), program, servers.Spec{Nodes: 1}, t.TempDir())
		must(t, err)
		defer func() { must(t, cluster.Close()) }()
		cases, err := run(t, map[string]string{"a": small}, "--bootstrap", cluster.Plain[0])
		if got := cases[0].Measured[report.Klamm]; err != nil || got[report.Records].Median == 0 {
			t.Errorf("got %v, %v", got, err)
		}
	})

	t.Run("profiles are written", func(t *testing.T) {
		out := t.TempDir()
		text, err := compare(t, "profile", "--klamm", klamm, "--out", out, "--data", t.TempDir(),
			"--workloads", workloads(t, map[string]string{"a": small + "saturate=false"}))
		if files, _ := os.ReadDir(out); err != nil || len(files) != 3 {
			t.Errorf("got %v, %v: %s", files, err, text)
		}
	})
}

func TestMistakesAreNamedWithTheirRemedy(t *testing.T) {
	dir := workloads(t, map[string]string{"short": small, "long": small + "long=true"})
	for args, want := range map[string]string{
		"--rounds 0":               "use 1 to",
		"--duration 0s":            "use 10ms or more",
		"--long --duration 1s":     "use 2s or more",
		"--set nonsense":           "key=value",
		"long":                     "add --long",
		"other":                    "no workload matches",
		"--workloads nowhere":      "give --workloads",
		"--klamm nowhere/klamm":    "make compare",
		"--agents 127.0.0.1:1":     "need --bootstrap",
		"--only-klamm --against x": "none of the others",
	} {
		_, err := compare(t, append([]string{"run", "--workloads", dir}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestMissingJavaIsNamed(t *testing.T) {
	t.Setenv("JAVA_HOME", t.TempDir())
	_, err := servers.FindKafka(t.Context(), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "set JAVA_HOME") {
		t.Errorf("got %v", err)
	}
}
