package cli_test

import (
	"bufio"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// A shell runs command lines against one node.
type shell struct {
	*testing.T
	address string
}

func newShell(t *testing.T, settings ...string) shell {
	t.Parallel()
	return shell{t, nodetest.Start(t, settings...).Address}
}

func (s shell) execute(ctx context.Context, line string, in io.Reader, out io.Writer) error {
	root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(cli.Commands()...)
	words := strings.Fields(line)
	for i, word := range words {
		if unquoted, err := strconv.Unquote(word); err == nil {
			words[i] = unquoted
		}
	}
	root.SetArgs(slices.Insert(words, 1, "-b", s.address))
	root.SetIn(in)
	root.SetOut(out)
	return root.ExecuteContext(ctx)
}

func (s shell) run(line, input string) string {
	s.Helper()
	var out strings.Builder
	if err := s.execute(s.Context(), line, strings.NewReader(input), &out); err != nil {
		s.Fatalf("%s: %v", line, err)
	}
	return out.String()
}

func (s shell) prints(line, want string) {
	s.Helper()
	got := regexp.MustCompile(`"timestamp":\d{13},`).ReplaceAllString(s.run(line, ""), "")
	if got != want {
		s.Errorf("%s printed\n%.500s\nwant\n%.500s", line, got, want)
	}
}

func (s shell) fails(line, input, want string) (printed string) {
	s.Helper()
	var out strings.Builder
	err := s.execute(s.Context(), line, strings.NewReader(input), &out)
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("%s: got %v, want an error with %q", line, err, want)
	}
	return out.String()
}

func TestTopicLifecycle(t *testing.T) {
	s := newShell(t)
	s.prints("topic list --json", "[]\n")
	s.prints("topic create orders clicks orders -p 2 -c retention.ms=86400000",
		"NAME    STATUS\nclicks  created\norders  created\n")
	s.prints("topic create orders --if-not-exists --json", `[{"name":"orders","status":"exists"}]`+"\n")
	if got := s.fails("topic create orders views", "", "--if-not-exists"); !strings.Contains(got, "views   created") {
		t.Errorf("one failure hid another topic's outcome: %s", got)
	}
	s.fails("topic create wide -r 3", "", "INVALID_REPLICATION_FACTOR")
	s.fails("topic create odd -c retention.ms=soon", "", "retention.ms")
	s.prints("topic list",
		"NAME    PARTITIONS  REPLICAS\nclicks  2           1\norders  2           1\nviews   1           1\n")

	s.prints("topic delete clicks views gone --if-exists",
		"NAME    STATUS\nclicks  deleted\ngone    absent\nviews   deleted\n")
	s.fails("topic delete clicks", "", `"clicks" does not exist`)
	s.prints("topic list --json", `[{"name":"orders","partitions":2,"replicas":1,"internal":false}]`+"\n")
}

func TestDescribe(t *testing.T) {
	s := newShell(t)
	s.run("topic create orders -p 2 -c retention.ms=86400000", "")
	s.run("produce orders -p 1", "a\nb\nc\n")
	for line, pattern := range map[string]string{
		"topic describe orders": `(?s)^NAME +orders\nID +[\w-]{22}\nPARTITIONS +2\n\n` +
			`PARTITION .*\n0 .* 0 +0\n1 .* 0 +3\n\n` +
			`CONFIG .*\nretention.ms +86400000 +DYNAMIC_TOPIC_CONFIG\n`,
		"topic describe orders --json":        `"isr":\[\d+],"elr":\[],.*"awaits":null,"start_offset":0,"end_offset":3}],"configs":\[`,
		"topic describe orders --all-configs": `\ncleanup.policy +delete +DEFAULT_CONFIG\n`,
	} {
		got := s.run(line, "")
		if !regexp.MustCompile(pattern).MatchString(got) ||
			strings.Contains(got, "cleanup") != strings.Contains(line, "all") {
			t.Errorf("%s printed\n%s", line, got)
		}
	}
}

func TestRecordsComeBackWhole(t *testing.T) {
	s := newShell(t)
	got := s.run(`produce orders --key-separator \t -H a=1 -H b=`, "k\t<v>\tw\n\n\xff\t\n")
	if got != "Produced 2 records to orders.\n" {
		t.Errorf("produce printed %q", got)
	}
	s.run("produce orders", "\n")
	s.run("produce orders --key fixed", "last")
	const headers = `"headers":[{"key":"a","value":"1"},{"key":"b","value":""}]}` + "\n"
	s.prints("consume orders --json -n 3",
		`{"topic":"orders","partition":0,"offset":0,"key":"k","value":"<v>\tw",`+headers+
			`{"topic":"orders","partition":0,"offset":1,"key":"/w==","key_encoding":"base64","value":"",`+headers+
			`{"topic":"orders","partition":0,"offset":2,"key":null,"value":"","headers":[]}`+"\n")
	s.prints("consume orders -e --key-separator =", "k=<v>\tw\n\xff=\n=\nfixed=last\n")
}

func TestEveryCodecAndAcksKeepsOrder(t *testing.T) {
	s := newShell(t)
	input := strings.Repeat("first first first first\nsecond\nthird\n", 2000)
	for codec, acks := range map[string]string{"none": "0", "gzip": "1", "snappy": "all", "lz4": "1", "zstd": "all"} {
		s.run("produce "+codec+" -z "+codec+" --acks "+acks, input)
		s.prints("consume "+codec+" -n 6000", input)
	}
}

func TestLinesMayBeAsLongAsTheTopicAllows(t *testing.T) {
	s := newShell(t)
	s.run("topic create large -c max.message.bytes=3000096", "")
	longest := strings.Repeat("x", 3_000_000) + "\n"
	got := s.fails("produce large --json", longest+"short\ny"+longest, "line 3 is longer than the 3000000 bytes")
	if got != `{"topic":"large","records":2}`+"\n" {
		t.Errorf("produce printed %q", got)
	}
	s.prints("consume large -e", longest+"short\n")

	s.run("topic create small -c max.message.bytes=1000", "")
	s.run("produce small", strings.Repeat("many short lines\n", 500))
}

func TestWhereConsumeStartsAndStops(t *testing.T) {
	s := newShell(t)
	s.run("topic create orders -p 3", "")
	writer, err := kgo.NewClient(kgo.SeedBrokers(s.address), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	now := time.Now()
	for i, value := range []string{"a", "b", "c", "d"} {
		record := &kgo.Record{Topic: "orders", Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Hour)}
		if err := writer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	s.run("produce orders -p 2", "z\n")

	s.prints("consume orders -e -p 0,1", "a\nb\nc\nd\n")
	s.prints("consume orders -e -p 2,2", "z\n")
	s.prints("consume orders -p 0 --from 1 -n 2", "b\nc\n")
	s.prints("consume orders -e -p 0 --from -1", "d\n")
	s.prints("consume orders -e -p 2 --from -50", "z\n")
	s.prints("consume orders -e -p 0 --from 90m", "c\nd\n")
	s.prints("consume orders -e --from "+now.Add(time.Hour).Format(time.RFC3339), "")
	s.prints("consume orders -e --from end", "")
	if got := strings.Fields(s.run("consume orders -e", "")); len(got) != 5 {
		t.Errorf("all partitions gave %q", got)
	}
	s.fails("consume orders -p 0 --from 5", "", "ends at offset 4")
}

func TestProduceAndConsumeRunUntilInterrupted(t *testing.T) {
	s := newShell(t)
	s.run("topic create chat", "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	typed, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	screen, shown := io.Pipe()
	produced, consumed := make(chan error, 1), make(chan error, 1)
	go func() { produced <- s.execute(ctx, "produce chat", typed, io.Discard) }()
	go func() { consumed <- s.execute(ctx, "consume chat", nil, shown) }()
	lines := bufio.NewReader(screen)
	for _, line := range []string{"1\n", "2\n"} {
		if _, err := io.WriteString(keyboard, line); err != nil {
			t.Fatal(err)
		}
		if got, err := lines.ReadString('\n'); got != line {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	interrupt()
	if err := <-consumed; err != nil {
		t.Errorf("consume: %v", err)
	}
	if err := <-produced; err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("produce: %v", err)
	}
}

func TestMistakesNameTheRemedy(t *testing.T) {
	s := newShell(t, "auto.create.topics.enable=false", "offsets.topic.num.partitions=1",
		"transaction.state.log.num.partitions=1")
	s.run("topic create orders -p 2", "")
	for line, want := range map[string]string{
		"topic describe missing":                   "klamm topic create",
		"consume missing":                          "klamm topic create",
		"produce missing --timeout 2s":             "klamm topic create",
		"produce":                                  "name a topic",
		`topic describe ""`:                        "name a topic",
		`topic restore ""`:                         "name a topic",
		`user delete ""`:                           "name a user",
		`txn abort ""`:                             "name either",
		"consume a b":                              "name one topic",
		"topic lsit":                               "unknown command",
		"topic create a -c retention.ms":           "key=value",
		"produce orders -p 2":                      "no partition 2; use 0 to 1",
		"consume orders -p 0,-1":                   "no partition -1",
		"produce orders -H a":                      "KEY=VALUE",
		"produce orders -z zip":                    "--compression",
		"produce orders --acks 2":                  "--acks",
		"produce orders --key-separator :":         `line 1 has no ":"`,
		"consume orders --from noon":               "--from",
		"consume orders -n 0":                      "--count",
		"consume orders -g a -p 0":                 "[group partition]",
		"consume orders --group=":                  "name a group",
		"consume orders -g a --group-protocol new": "classic or consumer",
		"group describe":                           "name one group",
		"group describe missing":                   "klamm group list",
		"group delete":                             "name a group",
		"group delete missing":                     "klamm group list",
		"group seek missing --to end":              "klamm group list",
		"group seek a":                             "either --to",
		"group seek a --to 1 --by 1":               "either --to",
		`group seek "" --to 1`:                     "name one group",
		`txn describe ""`:                          "name one transactional id",
		"group seek a --to noon -t orders":         "--to is",
		"group seek a --to 1 -t orders":            "ends at offset 0, before 1; lower --to",
		"group seek a --to 0 -t orders:2":          "no partition 2",
		"group seek a --to 0 -t orders:":           "not a partition",
		"group seek a --to 0 -t missing":           "klamm topic create",
		"group seek a --by 1 -t orders":            "no offset to move",
		"txn describe missing":                     "klamm txn list",
		"txn abort missing":                        "klamm txn list",
		"txn abort":                                "name either",
		"txn abort a -t orders":                    "name either",
		"txn abort a --producer 1":                 "name either",
		"cluster upgrade --level 1":                "never lowered",
		"cluster upgrade --level 99":               "runs 1 to",
		"topic list --timeout 0":                   "--timeout",
	} {
		s.fails(line, "text\n", want)
	}
}
