// Package install_test installs what `make dist` has made, and the sources, in each way that docs/install.md gives.
package install_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// usualAddress is free, since the suite has a network of its own. Its tests take turns at it.
const usualAddress = "127.0.0.1:9092"

// TestMain moves into namespaces of its own, so that no mount, port or process outlives the suite.
func TestMain(m *testing.M) {
	const marker = "KLAMM_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		os.Exit(m.Run())
	}
	unshare, err := exec.LookPath("unshare")
	if err == nil && os.Geteuid() == 0 {
		err = syscall.Exec(unshare, slices.Concat([]string{
			"unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
			"sh", "-c", `ip link set lo up && mount -t tmpfs run /run && exec "$@"`, "sh",
		}, os.Args), append(os.Environ(), marker+"=true"))
	}
	fmt.Fprintln(os.Stderr, "The suite needs Linux, unshare, and root, to install packages and change users:", err)
	os.Exit(1)
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	return broker.Command{Args: args}.Run(t)
}

func inCheckout(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", path))
	broker.Must(t, err)
	return path
}

// artefacts returns the files of dist/ that match, of which there must be some.
func artefacts(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(inCheckout(t, filepath.Join("dist", pattern)))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s in dist/ (%v); run make install-test", pattern, err)
	}
	return paths
}

// artefact returns the one for this machine.
func artefact(t *testing.T, extension string) string {
	t.Helper()
	return artefacts(t, "klamm-*-linux-"+runtime.GOARCH+extension)[0]
}

// programs are the names of all that must be installed.
func programs(t *testing.T) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(inCheckout(t, "cmd"))
	broker.Must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	broker.Must(t, err)
	return string(content)
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	broker.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	broker.Must(t, os.WriteFile(path, []byte(content), mode))
}

// roundTrip writes a record to a topic and reads it back. It returns the value.
func roundTrip(t *testing.T, seeds, topic string) string {
	t.Helper()
	value := rand.Text()
	client := broker.Client(t, seeds, kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic(topic))
	defer client.Close()
	broker.Must(t, client.ProduceSync(broker.Context(t), kgo.StringRecord(value)).FirstErr())
	expectRecord(t, seeds, topic, value)
	return value
}

func expectRecord(t *testing.T, seeds, topic, value string) {
	t.Helper()
	if !slices.ContainsFunc(broker.ReadCommitted(t, seeds, topic), func(r *kgo.Record) bool { return string(r.Value) == value }) {
		t.Fatalf("%s lacks the record %s", topic, value)
	}
}

// tryPrograms runs what has been installed into a folder, from an empty one.
func tryPrograms(t *testing.T, bin string) {
	t.Helper()
	for _, name := range programs(t) {
		broker.Contains(t, run(t, filepath.Join(bin, name), "--help"), "Usage")
	}
	node := broker.Command{Args: []string{filepath.Join(bin, "klamm"), "serve"}, Dir: t.TempDir()}.Start(t)
	node.AwaitOutput(broker.Greeting)
	roundTrip(t, usualAddress, "greetings")
	node.Stop()
}
