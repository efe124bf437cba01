package compat_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var toolClasses = map[string]string{
	"cluster":             "ClusterTool",
	"configs":             "ConfigCommand",
	"console-consumer":    "consumer.ConsoleConsumer",
	"console-producer":    "ConsoleProducer",
	"consumer-groups":     "consumer.group.ConsumerGroupCommand",
	"dump-log":            "DumpLogSegments",
	"features":            "FeatureCommand",
	"get-offsets":         "GetOffsetShell",
	"groups":              "GroupsCommand",
	"leader-election":     "LeaderElectionCommand",
	"log-dirs":            "LogDirsCommand",
	"metadata-quorum":     "MetadataQuorumCommand",
	"producer-perf-test":  "ProducerPerformance",
	"reassign-partitions": "reassign.ReassignPartitionsCommand",
	"topics":              "TopicCommand",
	"transactions":        "TransactionsCommand",
	"verifiable-consumer": "VerifiableConsumer",
}

func toolClass(tool string) string { return "org.apache.kafka.tools." + toolClasses[tool] }

// classPath compiles the programs in java/, and names them and Kafka's jars.
var classPath = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	jars, classes := filepath.Join(cache, "klamm", "kafka", "libs", "*"), "../../.cache/compat/classes"
	sources, err := filepath.Glob("java/*.java")
	if err != nil {
		return "", err
	}
	flags := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-proc:none", "-cp", jars, "-d", classes}
	if output, err := exec.Command("javac", append(flags, sources...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("javac needs what test/install-tools installs: %w\n%s", err, output)
	}
	return classes + string(os.PathListSeparator) + jars, nil
})

// java runs a class on a JVM that starts quickly, and whose temporary files end with the test.
func java(t *testing.T, class string, args ...string) broker.Command {
	t.Helper()
	path, err := classPath()
	broker.Must(t, err)
	return broker.Command{Args: append([]string{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dlog4j2.level=ERROR",
		"-Djava.io.tmpdir=" + t.TempDir(), "-cp", path, class,
	}, args...)}
}

// kafka is what kafka-TOOL.sh runs. The words of the line are its arguments.
func kafka(t *testing.T, tool, line string, more ...string) broker.Command {
	t.Helper()
	return java(t, toolClass(tool), slices.Concat(strings.Fields(line), more)...)
}

func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	broker.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tools is one JVM that runs Kafka's tools in turn. See java/Tools.java.
type tools struct {
	t       *testing.T
	address string
	jvm     *broker.Process
	input   *os.File
	// read is how much of the JVM's output belongs to earlier tools.
	read int
}

func startTools(t *testing.T, address string) *tools {
	t.Helper()
	command := java(t, "io.klamm.compat.Tools")
	reader, writer, err := os.Pipe()
	broker.Must(t, err)
	t.Cleanup(func() { broker.Must(t, writer.Close()) })
	command.Input = reader
	jvm := command.Start(t)
	broker.Must(t, reader.Close())
	return &tools{t: t, address: address, jvm: jvm, input: writer}
}

// expect returns what a tool printed to both streams. The words of the line are its arguments.
func (k *tools) expect(code, tool, line string) string {
	k.t.Helper()
	_, err := fmt.Fprintln(k.input, toolClass(tool)+"\t"+strings.Join(strings.Fields(line), "\t"))
	broker.Must(k.t, err)
	var parts []string
	broker.Await(k.t, fmt.Sprintf("kafka-%s %s", tool, line), func() bool {
		parts = strings.Split(k.jvm.Stdout()[k.read:], "\x00")
		return len(parts) == 3 || k.jvm.Exited()
	})
	if len(parts) != 3 || parts[1] != code {
		k.t.Fatalf("kafka-%s %s: want exit code %s after:\n%s", tool, line, code, strings.Join(parts, "\n"))
	}
	k.read += len(parts[0]) + len(code) + 2
	return parts[0]
}

func (k *tools) run(tool, line string) string {
	k.t.Helper()
	return k.expect("0", tool, line)
}

// ask runs a tool against the broker.
func (k *tools) ask(tool, line string) string {
	k.t.Helper()
	return k.run(tool, "--bootstrap-server "+k.address+" "+line)
}

// refused is ask for a tool that must fail.
func (k *tools) refused(tool, line string) string {
	k.t.Helper()
	return k.expect("1", tool, "--bootstrap-server "+k.address+" "+line)
}

// shows is ask for a tool that prints a table. Below its headings, the table must have just these rows, in any order.
// Columns are one space apart, and * stands for the rest of a column.
func (k *tools) shows(tool, line string, rows ...string) {
	k.t.Helper()
	printed := k.ask(tool, line)
	var unexpected []string
	for row := range strings.Lines(printed) {
		row = strings.Join(strings.Fields(row), " ")
		switch i := slices.IndexFunc(rows, func(pattern string) bool { return matches(pattern, row) }); {
		case i >= 0:
			rows = slices.Delete(slices.Clone(rows), i, i+1)
		case row != "" && !headings.MatchString(row):
			unexpected = append(unexpected, row)
		}
	}
	if len(rows)+len(unexpected) > 0 {
		k.t.Errorf("kafka-%s %s: want %q and not %q in:\n%s", tool, line, rows, unexpected, printed)
	}
}

var headings = regexp.MustCompile(`^(GROUP|TOPIC|Topic|TransactionalId|CoordinatorId|ProducerId) `)

func matches(pattern, row string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `\S*`) + "$").MatchString(row)
}
