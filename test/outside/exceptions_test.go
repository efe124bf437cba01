package outside_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
)

type outcome string

const (
	pass  outcome = "pass"
	fail  outcome = "fail"
	skip  outcome = "skip"  // the test skips itself
	omit  outcome = "omit"  // the test is not run
	crash outcome = "crash" // the test panics, and so is run apart from the others
	race  outcome = "race"  // the test passes or fails, as its timing decides
)

// An exception is a test that does not pass on both brokers.
type exception struct {
	outcome outcome
	// evidence is text that the output of a test has if it fails for the listed reason.
	evidence string
}

type exceptions map[string]exception

var exceptionLine = regexp.MustCompile(
	"^(\\S+) +(pass|fail|skip|omit|crash|race) +(pass|fail|skip|omit|crash|race) +([A-Za-z ]+): [^`]+(?:`([^`]+)`)?$")

// parseExceptions reads lines of a test, its outcome on Klamm and on Kafka, and a reason. It returns one program's side.
func parseExceptions(text string, program broker.Program) (exceptions, error) {
	listed := exceptions{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		fields := exceptionLine.FindStringSubmatch(line)
		if fields == nil {
			return nil, fmt.Errorf("%q is not a test, two outcomes and a reason", line)
		}
		test, klamm, kafka, reason, evidence := fields[1], outcome(fields[2]), outcome(fields[3]), fields[4], fields[5]
		if _, twice := listed[test]; twice {
			return nil, fmt.Errorf("%s is listed twice", test)
		}
		if !excuses(reason, klamm, kafka) {
			return nil, fmt.Errorf("%s: %q is no reason to %s on Klamm and %s on Kafka", test, reason, klamm, kafka)
		}
		if listed[test] = (exception{klamm, evidence}); program == broker.ApacheKafka {
			listed[test] = exception{kafka, evidence}
		}
	}
	return listed, nil
}

func excuses(reason string, klamm, kafka outcome) bool {
	switch reason {
	case "Docker":
		return klamm == kafka && (klamm == skip || klamm == omit)
	case "not built", "by design":
		return klamm != pass && klamm != race && (kafka == pass || kafka == race)
	case "Kafka too":
		return klamm == kafka && klamm != pass
	case "Kafka only":
		return klamm == pass && kafka != pass
	}
	return false
}

func (listed exceptions) with(o outcome) (tests []string) {
	for test, e := range listed {
		if e.outcome == o {
			tests = append(tests, test)
		}
	}
	return tests
}

// judge returns all that differs from the list. If the whole suite was run, every listed test must have been.
func (listed exceptions) judge(got results, whole bool) (complaints []string) {
	for _, test := range slices.Sorted(maps.Keys(got)) {
		want, isListed := listed[test]
		if !isListed {
			want.outcome = pass
		}
		ended, output := got[test].outcome, got[test].output.String()
		switch {
		case ended == "":
			complaints = append(complaints, fmt.Sprintf("%s did not end:\n%s", test, output))
		case ended == fail && strings.Contains(output, panicked):
			complaints = append(complaints, fmt.Sprintf("%s has crashed:\n%s", test, output))
		case ended == fail && !isListed && got.hasFailedSubtest(test): // which is judged in its place
		case ended != want.outcome && (want.outcome != race || ended == skip):
			complaints = append(complaints, fmt.Sprintf("%s: got %s, want %s:\n%s", test, ended, want.outcome, output))
		case ended == fail && !strings.Contains(output, want.evidence):
			complaints = append(complaints, fmt.Sprintf("%s fails, but not with %q:\n%s", test, want.evidence, output))
		}
	}
	for _, test := range slices.Sorted(maps.Keys(listed)) {
		if want := listed[test].outcome; whole && got[test] == nil && want != omit && want != crash {
			complaints = append(complaints, test+" is listed, but did not run")
		}
	}
	if got.count(pass)+got.count(fail) == 0 {
		complaints = append(complaints, "no test ran")
	}
	return complaints
}
