package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func newGroupShell(t *testing.T) shell {
	return newShell(t, "group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=1",
		"transaction.state.log.num.partitions=1", "group.consumer.assignment.interval.ms=0",
		"group.consumer.min.heartbeat.interval.ms=20", "group.consumer.heartbeat.interval.ms=20")
}

// forEachProtocol gives a test a topic of two partitions, and the command line of a member of the group "billing".
func forEachProtocol(t *testing.T, test func(s shell, protocol, consume string)) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			s := newGroupShell(t)
			s.run("topic create orders -p 2", "")
			test(s, protocol, "consume orders -g billing --group-protocol "+protocol)
		})
	}
}

func (s shell) matches(line, pattern string) {
	s.Helper()
	if got := s.run(line, ""); !regexp.MustCompile(pattern).MatchString(got) {
		s.Errorf("%s printed\n%s\nwant %s", line, got, pattern)
	}
}

// start runs a command until interrupt is called, and returns once it has printed some lines.
func (s shell) start(line string, lines ...string) (interrupt func()) {
	s.Helper()
	ctx, cancel := context.WithCancel(s.Context())
	screen, shown := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := s.execute(ctx, line, nil, shown)
		shown.CloseWithError(err)
		ended <- err
	}()
	interrupt = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(screen.Close(), <-ended); err != nil {
			s.Errorf("%s: %v", line, err)
		}
	})
	s.Cleanup(interrupt)
	printed := bufio.NewReader(screen)
	for _, want := range lines {
		if got, err := printed.ReadString('\n'); got != want+"\n" {
			s.Fatalf("%s printed %q (%v), want %q", line, got, err, want)
		}
	}
	return interrupt
}

func TestAGroupGoesOnJustAfterWhatWasPrinted(t *testing.T) {
	forEachProtocol(t, func(s shell, _, consume string) {
		s.run("produce orders -p 0", "a\nb\nc\nd\n")
		s.prints(consume+" --from -3 -n 1", "b\n")
		s.prints(consume+" --from -3 -e", "c\nd\n")
		s.prints(consume+" -e", "")

		s.run("produce orders -p 0", "e\nf\n")
		s.start(consume, "e", "f")()
		s.matches("group describe billing", `STATE +Empty\n(?s:.*)\norders +0 +6 +6 +0 +-\n$`)
	})
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestWhatCouldNotBePrintedIsNotCommitted(t *testing.T) {
	forEachProtocol(t, func(s shell, _, consume string) {
		s.run("produce orders -p 0", "a\nb\n")
		if err := s.execute(s.Context(), consume, nil, closedPipe{}); err != nil {
			s.Error(err)
		}
		s.prints(consume+" -e", "a\nb\n")
	})
}

func TestMembersTogetherPrintEachRecordOnce(t *testing.T) {
	forEachProtocol(t, func(s shell, _, consume string) {
		var want []string
		for i := range 1000 {
			want = append(want, fmt.Sprintf("%03d", i))
		}
		s.run("produce orders -p 0", strings.Join(want[:500], "\n"))
		s.run("produce orders -p 1", strings.Join(want[500:], "\n"))
		var members sync.WaitGroup
		var printed [3]strings.Builder
		for i := range printed {
			members.Go(func() {
				if err := s.execute(s.Context(), consume+" -e --timeout 1m", nil, &printed[i]); err != nil {
					s.Error(err)
				}
			})
		}
		members.Wait()
		got := strings.Fields(printed[0].String() + printed[1].String() + printed[2].String())
		if slices.Sort(got); !slices.Equal(got, want) {
			s.Errorf("%d lines were printed for %d records", len(got), len(want))
		}
	})
}

func TestAnActiveGroupIsDescribedButNotChanged(t *testing.T) {
	forEachProtocol(t, func(s shell, protocol, consume string) {
		s.run("topic create clicks", "")
		s.run("produce clicks", "1\n2\n3\n")
		s.run("produce orders -p 0", "a\nb\n")
		s.run("group seek billing --to -1 -t clicks -t orders:0", "")
		interrupt := s.start(consume, "b")

		s.eventuallyPrints("group list", `\nbilling +`+protocol+` +consumer +Stable +1\n$`)
		s.matches("group describe billing", `(?s)^NAME +billing\nTYPE +`+protocol+`\n.*STATE +Stable\nCOORDINATOR +1\n`+
			`.*TOTAL LAG +[12], and unknown in 1 partition\n\nMEMBER .*/127.0.0.1 +2\n\nTOPIC .*`+
			`\nclicks +0 +2 +3 +1 +-\norders +0 +[12] +2 +[01] +\S{20,}\norders +1 +- +0 +- +\S{20,}\n$`)
		s.matches("group describe billing --json", `"members":\[{"id":"\S+","instance_id":null,"client_id":.*`+
			`"partitions":\[{"topic":"clicks","partition":0,"committed":2,"end":3,"lag":1,"owner":null},.*"lag":[12]}`)
		s.fails("group seek billing --to end", "", "stop the consumers")
		s.matches("group seek billing --to end --dry-run", `\nclicks +0 +2 +3\n`)
		s.fails("group delete billing", "", "stop the consumers")
		s.fails("group delete billing -t orders", "", `subscribe to topic "orders"`)
		s.prints("group delete billing -t clicks", "NAME     STATUS\nbilling  cleared\n")

		interrupt()
		s.matches("group describe billing", `OWNER\norders +0 +2 +2 +0 +-\n$`)
		s.prints("group delete billing other --if-exists", "NAME     STATUS\nbilling  deleted\nother    absent\n")
		s.prints("group list --json", "[]\n")
	})
}

func TestSeek(t *testing.T) {
	s := newGroupShell(t)
	s.run("topic create orders -p 2", "")
	s.run("produce orders -p 0", "a\nb\nc\nd\n")
	s.run("produce orders -p 1", "e\n")
	const heading = "TOPIC   PARTITION  FROM  TO\n"
	s.prints("group seek billing --to 2 -t orders:0 --dry-run",
		heading+"orders  0          -     2\nThis was a dry run; nothing was changed.\n")
	s.prints("group seek billing --to 2 -t orders:0",
		heading+"orders  0          -     2\nGroup \"billing\" did not exist, and was created.\n")
	s.prints("group seek billing --by 1 --json", `{"group":"billing","created":false,"dry_run":false,`+
		`"partitions":[{"topic":"orders","partition":0,"from":2,"to":3}]}`+"\n")
	for _, step := range []struct {
		flags  string
		offset [2]int
	}{
		{"--to end", [2]int{4, 1}},
		{"--by -3", [2]int{1, 0}},
		{"--by 9223372036854775807 -t orders:1", [2]int{1, 1}},
		{"--to start --dry-run", [2]int{1, 1}},
		{"--to 1h", [2]int{0, 0}},
		{"--to 2100-01-01T00:00:00Z -t orders:0", [2]int{4, 0}},
		{"--to -2", [2]int{2, 0}},
	} {
		s.run("group seek billing "+step.flags, "")
		s.matches("group describe billing",
			fmt.Sprintf(`\norders +0 +%d .*\norders +1 +%d `, step.offset[0], step.offset[1]))
	}
}

func TestAGroupsNameCannotDriveTheTerminal(t *testing.T) {
	s := newGroupShell(t)
	s.run("topic create orders", "")
	const name = "a\x1b[2J"
	for _, line := range []string{
		"group seek " + name + " --to 0 -t orders", "group list", "group describe " + name, "group delete " + name,
	} {
		if got := s.run(line, ""); strings.Contains(got, name) || !strings.Contains(got, `"a\x1b[2J"`) {
			t.Errorf("%q printed %q", line, got)
		}
	}
}

func TestAGroupWithAnEmptyNameCanBeDeleted(t *testing.T) {
	s := newGroupShell(t)
	s.run("topic create orders", "")
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(s.address))))
	defer admin.Close()
	if err := admin.CommitAllOffsets(t.Context(), "", kadm.OffsetsList{{Topic: "orders"}}.Offsets()); err != nil {
		t.Fatal(err)
	}
	s.matches(`group delete "" --json`, `"status": ?"deleted"`)
}

func TestConsumeStopsWhenItsGroupRefusesIt(t *testing.T) {
	s := newShell(t, "group.max.session.timeout.ms=10000", "offsets.topic.num.partitions=1")
	s.run("topic create orders", "")
	s.fails("consume orders -g billing", "", "INVALID_SESSION_TIMEOUT")
}

func TestConsumeStopsWhenItsGroupIDIsBlank(t *testing.T) {
	s := newGroupShell(t)
	s.run("produce orders", "a\n")
	s.fails(`consume orders -e -g "\x20" --group-protocol consumer`, "", "the group refuses this member")
}
