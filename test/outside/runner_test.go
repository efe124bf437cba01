package outside_test

import (
	"encoding/json"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func TestRunnerHoldsASuiteToItsList(t *testing.T) {
	const fails = "TestA fail pass by design: it is `refused`"
	// Each event is an action and a test, and then perhaps a line of output. The test "-" is the package.
	const finished = "output - FAIL; fail -"
	for _, c := range []struct{ name, list, events, complaint string }{
		{"all pass", "", "pass TestA; pass -", ""},
		{"a listed failure", fails, "output TestA refused; fail TestA; " + finished, ""},
		{"a listed subtest", "TestA/b fail fail Kafka too: why", "fail TestA/b; fail TestA; " + finished, ""},
		{"an unlisted failure", "", "fail TestA; " + finished, "TestA: got fail, want pass"},
		{"an unlisted subtest", "", "fail TestA/b; fail TestA; " + finished, "TestA/b: got fail, want pass"},
		{"an unlisted skip", "", "skip TestA; pass TestB; pass -", "TestA: got skip, want pass"},
		{"another cause", fails, "output TestA timeout; fail TestA; " + finished, `not with "refused"`},
		{"a listed test passes", fails, "pass TestA; pass -", "TestA: got pass, want fail"},
		{"a listed test is gone", fails, "pass TestB; pass -", "TestA is listed, but did not run"},
		{"a hang", "", "pass TestA; run TestB", "TestB did not end"},
		{"a listed failure panics", fails, "output TestA refused; fail TestA; fail -", "package suite: got fail"},
		{"a subtest panics", "", "fail TestA/b; run TestA; output TestA panic: nil; fail TestA", "TestA has crashed"},
		{"a failure outside tests", "", "pass TestA; " + finished, "package suite: got fail"},
		{"nothing", "", "pass -", "no test ran"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var events strings.Builder
			for text := range strings.SplitSeq(c.events, ";") {
				words := append(strings.SplitN(strings.TrimSpace(text), " ", 3), "")
				e := event{Action: words[0], Package: "suite", Test: strings.TrimPrefix(words[1], "-"), Output: words[2] + "\n"}
				broker.Must(t, json.NewEncoder(&events).Encode(e))
			}
			got, err := readResults(strings.NewReader(events.String()), "suite")
			broker.Must(t, err)
			listed, err := parseExceptions(c.list, broker.OurBroker)
			broker.Must(t, err)
			complaints := strings.Join(listed.judge(got, true), "\n")
			if !strings.Contains(complaints, c.complaint) || c.complaint == "" && complaints != "" {
				t.Errorf("got %q, want %q", complaints, c.complaint)
			}
		})
	}
}

func TestRunnerRefusesOtherReasons(t *testing.T) {
	for _, list := range []string{
		"TestA fail pass flaky: it is",
		"TestA fail pass Kafka too: it is not",
		"TestA fail pass Kafka only: it is not",
		"TestA omit pass Docker: only for Klamm",
		"TestA race pass Kafka too: it is not",
		"TestA race pass by design: no race is",
		"TestA skip pass not built",
		"TestA skip skip Docker: once\nTestA skip skip Docker: twice",
	} {
		if _, err := parseExceptions(list, broker.OurBroker); err == nil {
			t.Errorf("%q is accepted", list)
		}
	}
}

func TestRunnerNoticesATakenPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	broker.Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	if checkFree(port) == nil {
		t.Error("a taken port counts as free")
	}
	broker.Must(t, listener.Close())
}

// The suites with fixed ports run seldom, so their lists are read here too.
func TestRunnerAcceptsEveryList(t *testing.T) {
	for _, suite := range []string{"kgo", "kafka-go", "sarama"} {
		text, err := os.ReadFile("testdata/" + suite + ".txt")
		broker.Must(t, err)
		_, err = parseExceptions(string(text), broker.OurBroker)
		broker.Must(t, err)
	}
}
