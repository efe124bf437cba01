package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, settings config.Audit) *Trail {
	t.Helper()
	trail, err := Open(Options{Settings: settings, Metrics: metrics.NewSet(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	return trail
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestOnlyWhatWasAskedForIsWanted(t *testing.T) {
	for settings, want := range map[config.Audit][]bool{
		{Allows: true, Fetches: true}: {false, false, false, false, false},
		{Topic: "t"}:                  {true, true, true, false, false},
		{Topic: "t", Allows: true}:    {true, true, true, true, false},
		{Topic: "t", Fetches: true}:   {true, true, true, false, true},
	} {
		for kind, name := range kindNames() {
			if open(t, settings).Wants(auth.EventKind(kind)) != want[kind] {
				t.Errorf("with %+v, %s is wanted: %t", settings, name, !want[kind])
			}
		}
	}
}

func TestFullFilesAreKeptInOrderAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit")
	const count = 30
	synctest.Test(t, func(t *testing.T) { // so that a slow disk cannot use up the time of the stop
		trail := open(t, config.Audit{File: path, MaxFileBytes: 1 << 10, KeptFiles: 2})
		for i := range count {
			trail.Record(example(auth.Denied, fmt.Sprint("topic-", i)))
		}
		trail.Close(t.Context())
	})
	paths, err := filepath.Glob(path + "*")
	if err != nil || len(paths) != 3 {
		t.Fatalf("the files are %v, %v", paths, err)
	}
	var lines []string
	for _, path := range slices.Backward(paths) {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != 0o600 || info.Size() > 1<<10+300 {
			t.Errorf("%s has mode %v and %d bytes", path, info.Mode(), info.Size())
		}
		lines = slices.AppendSeq(lines, strings.Lines(read(t, path)))
	}
	for i, line := range lines {
		if want := fmt.Sprintf(`"topic-%d"`, count-len(lines)+i); !strings.Contains(line, want) {
			t.Errorf("no %s in %s", want, line)
		}
	}
}

func TestAHalfLineAndAFailedRotationLoseNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, half := filepath.Join(t.TempDir(), "audit"), strings.Repeat("x", 1000)
		must(t, os.WriteFile(path, []byte(half), 0o600))
		must(t, os.Mkdir(path+".1", 0o700)) // in the way of the rotation
		trail := open(t, config.Audit{File: path, MaxFileBytes: 1 << 10, KeptFiles: 1, KafkaFormat: true})
		trail.Record(example(auth.Denied, "first"))
		trail.Record(example(auth.Denied, "second"))
		synctest.Wait()
		must(t, os.Remove(path+".1"))
		trail.Close(t.Context())
		if old := read(t, path+".1"); !strings.HasPrefix(old, half+"\n[") || !strings.Contains(old, ":first ") {
			t.Errorf("the full file holds %q", old)
		}
		if now := read(t, path); strings.Count(now, "\n") != 1 || !strings.Contains(now, ":second ") {
			t.Errorf("the new file holds %q", now)
		}
	})
}

func TestFloodsCrowdOutOnlyTheirOwnKindAndAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 5000
		trail, long := open(t, config.Audit{Topic: "audit"}), strings.Repeat("x", 2000)
		for _, kind := range []auth.EventKind{auth.Allowed, auth.Denied} {
			event := example(kind, "t")
			event.Reason = long
			for range flood {
				trail.Record(event)
			}
		}
		trail.Record(example(auth.Changed, "t"))
		var sent []Message
		failures := 3
		trail.Publish("c", func(_ context.Context, messages []Message) error {
			if failures--; failures >= 0 {
				return errors.New("no leader")
			}
			sent = append(sent, messages...)
			return nil
		})(t.Context())
		arrived := map[string]uint64{}
		for _, message := range sent {
			_, kind, _ := strings.Cut(message.JSON, "io.klamm.audit.")
			kind, _, _ = strings.Cut(kind, `"`)
			arrived[kind]++
		}
		allows, denials := trail.topic.dropped[auth.Allowed].Get(), trail.topic.dropped[auth.Denied].Get()
		if allows == 0 || denials != allows || arrived["changed"] != 1 ||
			arrived["allowed"]+allows != flood || arrived["denied"]+denials != flood {
			t.Errorf("%v arrived, and %d allows and %d denials were dropped", arrived, allows, denials)
		}
		if used := trail.topic.used[routine].Load(); used != 0 {
			t.Errorf("an empty lane counts %d bytes", used)
		}
	})
}

func TestAStopLeavesASinkThatHangsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trail, released := open(t, config.Audit{Topic: "audit"}), make(chan struct{})
		defer close(released)
		stop := trail.Publish("c", func(context.Context, []Message) error { <-released; return nil })
		trail.Record(example(auth.Denied, "t"))
		began := time.Now()
		if stop(t.Context()); time.Since(began) != stopTime+abandonTime {
			t.Errorf("the stop took %v", time.Since(began))
		}
	})
}
