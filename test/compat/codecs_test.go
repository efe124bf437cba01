package compat_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

const recordsPerRun = 20

// producers each write the same line recordsPerRun times to the topic "mixed", which the first one creates.
var producers = []struct {
	name  string
	write func(t *testing.T, node *broker.Node, codec, line string)
}{
	{"console-producer", func(t *testing.T, node *broker.Node, codec, line string) {
		t.Helper()
		feed(t, jvm.Kafka(t, "console-producer", "--topic mixed --compression-codec "+codec, "--bootstrap-server", node.Address), line)
	}},
	{"producer-perf-test", func(t *testing.T, node *broker.Node, codec, line string) {
		t.Helper()
		payload := broker.File(t, "payload", line)
		flags := fmt.Sprintf("--topic mixed --throughput -1 --num-records %d --command-property compression.type=%s",
			recordsPerRun, codec)
		report := jvm.Kafka(t, "producer-perf-test", flags, "--payload-file", payload, "--bootstrap-server", node.Address).Run(t)
		broker.Contains(t, report, fmt.Sprint(recordsPerRun, " records sent"))
	}},
	{"kcat", func(t *testing.T, node *broker.Node, codec, line string) {
		t.Helper()
		feed(t, kcat(node, "-P -t mixed -z "+codec), line)
	}},
	{"klamm", func(t *testing.T, node *broker.Node, codec, line string) {
		t.Helper()
		feed(t, broker.Klamm(t, node.Address, "produce", "mixed", "-z", codec), line)
	}},
}

func feed(t *testing.T, command broker.Command, line string) {
	t.Helper()
	command.Stdin = strings.Repeat(line, recordsPerRun)
	command.Run(t)
}

func TestEveryClientWritesAndReadsEveryCodec(t *testing.T) {
	t.Parallel()
	node := broker.Start(t)
	var written string
	for _, producer := range producers {
		for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
			// Some clients send a batch plain unless the codec shrinks it.
			line := fmt.Sprintf("%s %s %s\n", codec, producer.name, strings.Repeat("z", 300))
			producer.write(t, node, codec, line)
			written += strings.Repeat(line, recordsPerRun)
		}
	}
	count := strings.Count(written, "\n")

	for name, read := range map[string]string{
		"console-consumer": jvm.Kafka(t, "console-consumer", "--topic mixed --partition 0 --from-beginning",
			"--max-messages", fmt.Sprint(count), "--bootstrap-server", node.Address).Run(t),
		"kcat":  kcat(node, "-C -t mixed -e").Run(t),
		"klamm": broker.Klamm(t, node.Address, "consume", "mixed", "--until-end").Run(t),
	} {
		if read != written {
			t.Errorf("%s read %d lines that differ from the %d written", name, strings.Count(read, "\n"), count)
		}
	}
	tools := jvm.StartTools(t, node.Address)
	broker.Contains(t, tools.Ask("get-offsets", "--topic mixed"), fmt.Sprintf("mixed:0:%d\n", count))
	broker.Contains(t, tools.Ask("get-offsets", "--topic mixed --time 1000"), "mixed:0:0\n")
	checkDump(t, node, count)
}

var (
	dumpedBatch  = regexp.MustCompile(`^baseOffset: .* magic: 2 compresscodec: (\w+) .* isvalid: true`)
	dumpedRecord = regexp.MustCompile(`^\| offset: .* payload: (\w+) (\S+) `)
)

// checkDump reads the segments of a running node. Each record's value begins with the codec its client asked for.
func checkDump(t *testing.T, node *broker.Node, count int) {
	t.Helper()
	segments, err := filepath.Glob(filepath.Join(node.Dir, "mixed-0", "*.log"))
	broker.Must(t, err)
	dump := jvm.Kafka(t, "dump-log", "--print-data-log --files", strings.Join(segments, ",")).Start(t)
	if code := dump.Wait(); code != 0 || dump.Stderr() != "" {
		t.Errorf("kafka-dump-log complains, and exits with %d", code)
	}
	var stored string
	for line := range strings.Lines(dump.Stdout()) {
		batch, record := dumpedBatch.FindStringSubmatch(line), dumpedRecord.FindStringSubmatch(line)
		switch {
		case batch != nil:
			stored = batch[1]
		case record != nil:
			if count--; record[1] != stored {
				t.Fatalf("%s asked for %s, and the segment holds %s", record[2], record[1], stored)
			}
		case !strings.HasPrefix(line, "Dumping ") && line != "Log starting offset: 0\n":
			t.Errorf("kafka-dump-log says: %s", line)
		}
	}
	if count != 0 {
		t.Errorf("kafka-dump-log shows %d records too few", count)
	}
}
