package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(ctx context.Context, in string, out, log io.Writer, args ...string) error {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(in))
	root.SetOut(out)
	root.SetErr(log)
	return root.ExecuteContext(ctx)
}

// expect runs a command line, which has no quoting. What it prints, and then "ok" or its error, must hold the parts.
func expect(t *testing.T, line string, parts ...string) string {
	t.Helper()
	var out strings.Builder
	if err := execute(t.Context(), "hello\n", &out, &out, strings.Fields(line)...); err != nil {
		fmt.Fprintln(&out, "klamm:", err)
	} else {
		fmt.Fprintln(&out, "[ok]")
	}
	for _, part := range parts {
		if !strings.Contains(out.String(), part) {
			t.Fatalf("klamm %s: no %q in:\n%s", line, part, &out)
		}
	}
	return out.String()
}

func writeSettings(t *testing.T, lines ...string) (flag string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o600))
	return " -c " + path
}

// runDev returns the greeting's fields, and the function that interrupts the command.
func runDev(t *testing.T, args ...string) (greeting map[string]string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	result := make(chan error, 1)
	go func() {
		result <- execute(ctx, "", writer, t.Output(), append([]string{"dev", "--port", "0"}, args...)...)
		_ = writer.Close() // a pipe's Close cannot fail
	}()
	greeting = map[string]string{}
	for lines := bufio.NewScanner(reader); greeting["Try"] == ""; {
		if !lines.Scan() {
			t.Fatalf("dev ended with %v", <-result)
		}
		name, value, _ := strings.Cut(lines.Text(), ":")
		greeting[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return greeting, func() { cancel(); must(t, <-result) }
}

func TestDevRunsAReplicatedClusterAndKeepsItOnlyIfAsked(t *testing.T) {
	t.Parallel()
	greeting, stop := runDev(t)
	expect(t, "produce greetings -b "+greeting["Bootstrap"], "[ok]")
	expect(t, "topic describe greetings -b "+greeting["Bootstrap"], "min.insync.replicas  2", "[ok]")
	stop()
	if _, err := os.Stat(strings.Fields(greeting["Data"])[0]); !os.IsNotExist(err) || greeting["Broker 3"] == "" {
		t.Errorf("after the greeting %q, the data is still there (%v)", greeting, err)
	}

	dir := t.TempDir()
	for _, command := range []string{"produce greetings", "topic describe greetings"} {
		greeting, stop = runDev(t, "--dir", dir) // the second time on other ports
		expect(t, command+" -b "+greeting["Bootstrap"], "[ok]")
		stop()
	}
	expect(t, "dev --brokers 0", "at least one broker", "--brokers")
}

func TestServeEndsCleanlyWhileItWaitsForAQuorum(t *testing.T) {
	t.Parallel()
	cluster := nodetest.NewCluster(t, local.Options{Brokers: 3})
	must(t, cluster.Close()) // which frees its ports
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, writer := io.Pipe()
	go func() {
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			if strings.Contains(lines.Text(), "The start is waiting") {
				cancel()
			}
		}
	}()
	var out strings.Builder
	must(t, execute(ctx, "", &out, writer, "serve", strings.Fields(writeSettings(t, cluster.Properties(1)...))[1]))
	if must(t, writer.Close()); out.Len() > 0 {
		t.Errorf("a node that never served printed %q", &out)
	}
}

func TestFormatTakesKafkasFlagsAndSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dynamic := "format" + writeSettings(t, "node.id=1", "log.dirs="+dir+"/a", "controller.listener.names=CONTROLLER",
		"listeners=PLAINTEXT://one:9092,CONTROLLER://one:9093", "controller.quorum.bootstrap.servers=one:9093,two:9093")
	for flags, want := range map[string]string{
		"":                             "--standalone, --initial-controllers or --no-initial-controllers",
		"-N":                           "give --cluster-id",
		"-s -N":                        "none of the others can be",
		"-t x -I 2@two:9093":           "do not include this node",
		"-t x -I 1@one":                `"1@one" is not ID@HOST:PORT`,
		"-t x -I 1@one:70000":          "out of range",
		"-t x -I 1@one:9093:short":     `"short" is not an id`,
		"-s --release-version latest":  "want a version such as 4.4",
		"-s --feature klamm.version=9": "at levels 1 to 4, not 9",
		"-s -S SCRAM-SHA-256=[name=a]": "--add-scram: credential 1: give password",
		"-s --feature kraft.version":   "want a feature and a level",
		"-s --override process.roles=broker --override listeners=PLAINTEXT://one:9092": "are for controllers",
		"-s --override controller.quorum.voters=1@one:9093":                            "already names the founders",
	} {
		expect(t, dynamic+" "+flags, "klamm: ", want)
	}
	founders := " --initial-controllers 1@one:9093:MvDxzVmcRsaTz33bUuRU6A,2@[::1]:9093"
	expect(t, dynamic+founders+" --cluster-id ours --release-version 4.4-IV0 --feature kraft.version=1 -f klamm.version=1",
		"Ignoring --release-version", "Ignoring kraft.version", "Formatted "+dir+"/a for node 1 of cluster ours.", "[ok]")
	expect(t, dynamic+founders, "klamm: ", "--ignore-formatted")
	expect(t, dynamic+founders+" -t ours --ignore-formatted", "is formatted already", "[ok]")
	expect(t, dynamic+" -t theirs -g", "belongs to cluster ours, and --cluster-id says theirs")
	expect(t, dynamic+" --override log.dirs="+dir+"/a,"+dir+"/b", "Formatted "+dir+"/b for node 1 of cluster ours.", "[ok]")

	expect(t, dynamic+" --standalone --override log.dirs="+dir+"/c", "[ok]")
	expect(t, "metadata dump "+dir+"/c", "voters=[1@one:9093:", "[ok]")
}

func TestAClusterThatLostTwoOfThreeControllersIsRecoveredWithItsTopics(t *testing.T) {
	t.Parallel()
	c := nodetest.NewCluster(t, local.Options{Brokers: 2, Controllers: 3, Overrides: []string{"default.replication.factor=2"}})
	c.Restart(c.IDs()...)
	expect(t, "produce orders -b "+c.Address(1), "[ok]")
	backup := filepath.Join(t.TempDir(), "cluster.backup")
	fetch := fmt.Sprintf("metadata backup %s --bootstrap-controller %s", backup, c.ControllerAddress(4))
	expect(t, fetch, "brokers: 2, topics: 1, partitions: 1", "[ok]")
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v (%v)", info, err)
	}
	expect(t, "metadata dump "+backup, "# Backup taken", `name="orders"`, "[ok]")
	expect(t, "produce later -b "+c.Address(1), "[ok]")
	survivor := "quorum recover" + writeSettings(t, c.Properties(3)...)
	expect(t, survivor+" --execute", "in use")

	nodetest.Eventually(t, func() error {
		if dump := expect(t, "metadata dump "+c.Dir(3), "[ok]"); !strings.Contains(dump, `name="later"`) {
			return fmt.Errorf("the survivor has:\n%s", dump)
		}
		return nil
	})
	c.Abort(4, 5)
	expect(t, fetch+" --timeout 200ms", "no controller gave its metadata", "refused")
	nodetest.Eventually(t, func() error {
		line := fmt.Sprintf("metadata backup %s.2 --timeout 1s --bootstrap-controller %s", backup, c.ControllerAddress(3))
		if said := expect(t, line); !strings.Contains(said, "may lag") || !strings.Contains(said, "topics: 2") {
			return fmt.Errorf("with no quorum, a backup says: %s", said)
		}
		return nil
	})
	must(t, c.Close())
	must(t, os.RemoveAll(c.Dir(4)))
	must(t, os.RemoveAll(c.Dir(5)))

	before := expect(t, "metadata dump "+c.Dir(3), "# Term ", " members voters=[")
	expect(t, survivor+" --from "+backup, "own log is newer", "Nothing has been changed", "[ok]")
	expect(t, survivor, "topics: 2", "Node 3 becomes the only voter", "Nothing has been changed", "[ok]")
	expect(t, "metadata dump "+c.Dir(3), before)
	expect(t, survivor+" --execute", "Recovered.", "[ok]")
	expect(t, "metadata dump "+c.Dir(3)+"/before-recovery.backup", `name="later"`, "[ok]")
	c.Restart(c.IDs()...)
	for _, topic := range []string{"orders", "later"} {
		expect(t, fmt.Sprintf("consume %s -n 1 -b %s", topic, c.Address(2)), "hello\n", "[ok]")
	}

	must(t, c.Close())
	for range 2 {
		expect(t, survivor+" --execute --from "+backup, "Recovered.", "[ok]")
	}
	earlier, err := filepath.Glob(c.Dir(3) + "/before-recovery.backup.*")
	if must(t, err); len(earlier) != 2 {
		t.Fatalf("of three recoveries, the first two have left %v", earlier)
	}
	expect(t, "metadata dump "+earlier[1], `name="later"`, "[ok]")
}

func TestABackupRestoresANodeAndADamagedOneIsRefused(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "node.backup")
	running := nodetest.Start(t, "log.dirs="+dir)
	expect(t, "produce orders -b "+running.Address, "[ok]")
	expect(t, "metadata backup "+backup+" --dir "+dir, "topics: 1", "[ok]")
	expect(t, "metadata backup "+backup+" --bootstrap-controller "+running.Address+" --timeout 400ms", "controller.listener.names")
	must(t, running.Close())
	expect(t, "metadata backup "+backup+" --dir "+t.TempDir(), "holds no metadata log")
	expect(t, "metadata backup "+dir+" --dir "+dir, "not a regular file")

	content, err := os.ReadFile(backup)
	must(t, err)
	restore, damaged := "quorum recover --execute --override log.dirs="+dir, backup+".damaged"
	for want, edited := range map[string]string{
		"checksum":         string(content[:len(content)-9]),
		"later release":    strings.Replace(string(content), " v1 ", " v2 ", 1),
		"no backup header": "",
	} {
		must(t, os.WriteFile(damaged, []byte(edited), 0o600))
		expect(t, restore+" --from "+damaged, damaged, want)
	}
	expect(t, restore+" --from testdata/v1.backup", "and the backup says")
	expect(t, "metadata dump testdata/v1.backup", `name="orders"`, "[ok]")

	must(t, os.WriteFile(filepath.Join(dir, "metadata", "log"), []byte("ruined"), 0o600))
	expect(t, restore, "klamm: ", "metadata/log")
	expect(t, restore+" --from "+backup, "Recovered.", "[ok]")
	running = nodetest.Start(t, "log.dirs="+dir)
	expect(t, "consume orders -n 1 -b "+running.Address, "hello\n", "[ok]")
}

func TestAClusterStartsAtTheLevelThatItWasFormattedWith(t *testing.T) {
	t.Parallel()
	dirs := "log.dirs=" + t.TempDir()
	expect(t, "format --feature klamm.version=1 --override "+dirs, "[ok]")
	expect(t, "cluster upgrade -b "+nodetest.Start(t, dirs).Address, "from level 1 to 4", "[ok]")
}
