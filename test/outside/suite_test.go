// Package outside_test runs the test suites of other people's clients, at the versions in go.mod, against real brokers.
// Run it with make outside. Every test of theirs must pass, unless a list in testdata says otherwise.
package outside_test

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var only = flag.String("outside.run", "", "run only these tests of a suite, as go test -run names them")

const panicked = "\npanic: "

// A suite is the tests of some packages of another module.
type suite struct {
	// list is the file that has its exceptions.
	list string
	// The tests of any package but the first are named with their folder, as in sasl.TestSASL.
	packages []string
	flags    []string
	env      []string
}

// run holds the suite to its list. No node may exit meanwhile.
func (s suite) run(t *testing.T, nodes ...*broker.Node) {
	text, err := os.ReadFile(s.list)
	broker.Must(t, err)
	listed, err := parseExceptions(string(text), broker.Chosen())
	broker.Must(t, err)

	flags, omitted, crashing := []string{"-json", "-run=" + *only}, listed.with(omit), listed.with(crash)
	if left := slices.Concat(omitted, crashing); len(left) > 0 {
		flags = append(flags, "-skip="+pattern(left...))
	}
	command := s.command(t, flags...)
	events, err := command.StdoutPipe()
	broker.Must(t, err)
	broker.Must(t, command.Start())
	results, err := readResults(events, s.packages[0])
	broker.Must(t, err)
	// Listed failures make the exit code 1 as well. A package that fails without a failed test is among the results.
	if err := command.Wait(); err != nil && results.count(fail) == 0 {
		t.Errorf("%s: %v", command, err)
	}

	for _, complaint := range listed.judge(results, *only == "") {
		t.Errorf("%s: %s", s.list, complaint)
	}
	if *only == "" {
		s.checkExist(t, omitted)
		for _, test := range crashing {
			s.checkCrashes(t, test, listed[test].evidence)
		}
	}
	t.Logf("on %s, %d tests and subtests passed, %d failed and %d skipped themselves; %d crash and %d are omitted",
		broker.Chosen(), results.count(pass), results.count(fail), results.count(skip), len(crashing), len(omitted))
	for _, node := range nodes {
		if node.Exited() {
			t.Errorf("the node at %s has exited with %d", node.Address, node.Wait())
		}
	}
}

// pattern matches exactly these tests, in go test's -run and -skip.
func pattern(tests ...string) string {
	var alternatives []string
	for _, test := range tests {
		alternatives = append(alternatives, "^"+strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^")+"$")
	}
	return strings.Join(alternatives, "|")
}

func (s suite) checkCrashes(t *testing.T, test, evidence string) {
	s.packages = s.packages[:1]
	output, err := s.command(t, "-run="+pattern(test)).Output()
	if text := string(output); err == nil || !strings.Contains(text, panicked) || !strings.Contains(text, evidence) {
		t.Errorf("%s: %s does not panic with %q:\n%s", s.list, test, evidence, text)
	}
}

func (s suite) checkExist(t *testing.T, tests []string) {
	if len(tests) == 0 {
		return
	}
	found, err := s.command(t, "-list="+pattern(tests...)).Output()
	if err != nil {
		t.Fatalf("listing the suite's tests: %v\n%s", err, found)
	}
	for _, test := range tests {
		if !slices.Contains(strings.Fields(string(found)), test) {
			t.Errorf("%s: the suite has no %s", s.list, test)
		}
	}
}

// The packages take turns, as they share the brokers. Without a PATH, no test can reach for Docker.
func (s suite) command(t *testing.T, flags ...string) *exec.Cmd {
	common := []string{"test", "-count=1", "-vet=off", "-p=1", "-timeout=30m", "-exec=env PATH="}
	command := exec.CommandContext(t.Context(), "go", slices.Concat(common, s.flags, flags, s.packages)...)
	command.Env, command.Stderr = append(os.Environ(), s.env...), t.Output()
	return command
}

// An event is a line of go test -json. One about a whole package has no Test, and one about a build no Package either.
type event struct{ Action, Package, Test, Output string }

// A result has no outcome if its test did not end.
type result struct {
	outcome outcome
	output  strings.Builder
}

type results map[string]*result

// readResults keeps a package's own result only if it broke off, or failed although none of its tests did.
func readResults(events io.Reader, root string) (results, error) {
	all, explained := results{}, map[string]bool{}
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		name := e.Test
		if name == "" {
			name = "package " + e.Package
		} else if folder, below := strings.CutPrefix(e.Package, root+"/"); below {
			name = folder + "." + name
		}
		if all[name] == nil {
			all[name] = new(result)
		}
		all[name].output.WriteString(e.Output)
		ended := outcome(e.Action)
		if ended != pass && ended != fail && ended != skip {
			continue
		}
		all[name].outcome = ended
		if e.Test != "" && ended == fail {
			explained[e.Package] = true
		}
		// A test binary that has run to its end prints its verdict on a line by itself. One that panics does not.
		finished := slices.Contains(strings.Split(all[name].output.String(), "\n"), "FAIL")
		if e.Test == "" && (ended == pass || explained[e.Package] && finished) {
			delete(all, name)
		}
	}
}

func (r results) count(o outcome) (n int) {
	for _, result := range r {
		if result.outcome == o {
			n++
		}
	}
	return n
}

func (r results) hasFailedSubtest(test string) bool {
	for name, result := range r {
		if result.outcome == fail && strings.HasPrefix(name, test+"/") {
			return true
		}
	}
	return false
}
