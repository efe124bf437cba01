package process_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/ledger"
)

// ledgerOn makes a topic whose segments roll often.
func ledgerOn(t *testing.T, node *broker.Node, options ...kgo.Opt) *ledger.Ledger {
	t.Helper()
	broker.Klamm(t, node.Address, "topic", "create", "ledger", "-p", "4", "-c", "segment.bytes=1048576").Run(t)
	return ledger.New(t, node.Address, "ledger", 4, options...)
}

func TestKillUnderLoadKeepsEveryAcknowledgedRecordExactlyOnce(t *testing.T) {
	for name, overrides := range map[string][]string{
		"defaults":    nil,
		"checkpoints": {"log.flush.offset.checkpoint.interval.ms=10", "klamm.event.loops=3"},
		"synced":      {"log.flush.interval.messages=1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := broker.Start(t, overrides...)
			records := ledgerOn(t, node, kgo.ProducerBatchMaxBytes(16<<10))
			records.During(func() {
				for round := range 6 {
					records.AwaitMore(2000 + 700*round)
					node.Kill()
					node.Start()
				}
				records.AwaitMore(2000)
			})
			records.Verify()
		})
	}
}

func TestSIGTERMUnderLoadIsClean(t *testing.T) {
	node := broker.Start(t)
	records := ledgerOn(t, node)
	waiting := broker.Klamm(t, node.Address, "consume", "ledger", "--from", "end").Start(t)
	records.During(func() {
		broker.Await(t, "a record at the consumer", func() bool { return waiting.Stdout() != "" })
		node.Stop()
		broker.Contains(t, node.Stderr(), "msg=Stopped")
		if _, err := os.Stat(filepath.Join(node.Dir, "clean-stop")); err != nil {
			t.Errorf("the directory is not marked as clean: %v", err)
		}
		node.Start()
		records.AwaitMore(2000)
	})
	records.Verify()
	if log := node.Stderr(); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
		t.Error("the start after a clean stop complains")
	}
}

func TestRepeatedSIGTERMIsStillClean(t *testing.T) {
	node := broker.Start(t)
	ledgerOn(t, node).Write(10000)
	process, err := os.FindProcess(node.ID())
	broker.Must(t, err)
	broker.Await(t, "the end of the node", func() bool { return process.Signal(syscall.SIGTERM) != nil })
	if code := node.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestSIGTERMDuringTheStartIsClean(t *testing.T) {
	// The settings come through a pipe, which holds the start until the signal is sent.
	command := serve(t, "")
	pipe := filepath.Join(command.Dir, "server.properties")
	broker.Must(t, errors.Join(os.Remove(pipe), syscall.Mkfifo(pipe, 0o600)))
	node := command.Start(t)
	settings, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	broker.Must(t, err)
	node.Signal(syscall.SIGTERM)
	_, err = settings.WriteString("listeners=PLAINTEXT://127.0.0.1:0\n")
	broker.Must(t, errors.Join(err, settings.Close()))
	if code := node.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestANodeOutlivesTheReaderOfItsLog(t *testing.T) {
	node := broker.New(t)
	node.Wrapper = []string{"bash", "-c", `exec "$@" 2> >(true)`, "bash"}
	node.Start()
	ledgerOn(t, node).Write(10)
	node.Stop()
}

func TestDeletingThePebbleDirectoryLosesNothing(t *testing.T) {
	for name, end := range map[string]func(*broker.Process){"stop": (*broker.Process).Stop, "kill": (*broker.Process).Kill} {
		t.Run(name, func(t *testing.T) {
			node := broker.Start(t, "log.flush.offset.checkpoint.interval.ms=10")
			records := ledgerOn(t, node)
			records.During(func() {
				records.AwaitMore(12000)
				end(node.Process)
				catalog := filepath.Join(node.Dir, "pebble")
				_, err := os.Stat(catalog)
				broker.Must(t, err)
				broker.Must(t, os.RemoveAll(catalog))
				node.Start()
				records.AwaitMore(2000)
			})
			records.Verify()
		})
	}
}
