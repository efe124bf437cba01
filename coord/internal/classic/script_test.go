package classic

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestScripts plays the scenarios of testdata. A "run" block has a command on each line, and its output is each
// command with the log lines, records and replies that followed. A "given" block prints nothing. A client remembers
// its member id, instance id and generation, which id=, instance= and generation= override. Sessions are 10s and
// rebalance timeouts 30s unless a join says otherwise. UUIDs are numbered as they appear.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s *script
		datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
			if block.Cmd == "given" {
				s = newScript(t, block.CmdArgs)
			}
			s.out.Reset()
			for line := range strings.Lines(block.Input) {
				s.run(strings.TrimSpace(line))
			}
			if block.Cmd == "given" {
				return ""
			}
			return uuidPattern.ReplaceAllStringFunc(s.out.String(), s.number)
		})
	})
}

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

type client struct {
	id         string
	instance   *string
	generation int32
	led        []string // the members of its last join reply
}

type script struct {
	harness
	t       *testing.T
	out     strings.Builder
	clients map[string]*client
	waiting []func() (answered bool)
	uuids   []string
	args    map[string]string
}

func newScript(t *testing.T, args []datadriven.CmdArg) *script {
	s := &script{t: t, clients: map[string]*client{}}
	var settings []string
	for _, arg := range args {
		settings = append(settings, arg.String())
	}
	brief := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == "group" {
			return slog.Attr{}
		}
		return a
	}
	lines := slog.NewTextHandler(&s.out, &slog.HandlerOptions{ReplaceAttr: brief})
	s.harness = newHarness(t, slog.New(lines), settings...)
	return s
}

func (s *script) number(id string) string {
	if !slices.Contains(s.uuids, id) {
		s.uuids = append(s.uuids, id)
	}
	return strconv.Itoa(slices.Index(s.uuids, id) + 1)
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *script) run(line string) {
	s.printf("> %s", line)
	var words []string
	s.args = map[string]string{}
	for _, field := range strings.Fields(line) {
		if key, value, ok := strings.Cut(field, "="); ok {
			s.args[key] = value
		} else {
			words = append(words, field)
		}
	}
	written := len(s.Log)
	s.dispatch(words[0], words[1:])
	for _, entry := range s.Log[written:] {
		s.showRecord(entry.Value)
	}
	s.collect()
}

func (s *script) collect() {
	s.waiting = slices.DeleteFunc(s.waiting, func(show func() bool) bool { return show() })
}

func (s *script) dispatch(command string, names []string) {
	each := map[string]func(string){
		"join": s.sendJoin, "sync": s.sendSync, "heartbeat": s.sendHeartbeat, "commit": s.sendCommit,
		"wait":       func(text string) { s.Advance(s.duration(text)) },
		"subscribes": s.showSubscription,
	}
	once := map[string]func(){
		"form": func() { s.form(names) }, "leave": func() { s.sendLeave(names) }, "describe": s.describe,
		"reload": s.reload, "export": func() { s.showValue("exported", s.Machine.Export()) },
		"delete": func() { s.Do(s.Machine.Delete) }, "dissolve": func() { s.Do(s.Machine.Dissolve) },
		"round-trip": s.roundTrip,
	}
	switch {
	case once[command] != nil:
		once[command]()
	case each[command] == nil:
		s.t.Fatalf("unknown command %q", command)
	default:
		for _, name := range names {
			each[command](name)
		}
	}
}

func (s *script) text(key, otherwise string) string {
	if value, given := s.args[key]; given {
		return value
	}
	return otherwise
}

func (s *script) integer(key string, otherwise int32) int32 {
	n, err := strconv.Atoi(s.text(key, fmt.Sprint(otherwise)))
	if err != nil {
		s.t.Fatal(err)
	}
	return int32(n)
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return d
}

// nullable reads "null" as such.
func (s *script) nullable(key, otherwise string) *string {
	if value := s.text(key, otherwise); value != "null" {
		return &value
	}
	return nil
}

func orNull(text *string) string {
	if text == nil {
		return "null"
	}
	return *text
}
