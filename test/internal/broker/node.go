package broker

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Ports come from below the range that outgoing connections use, so that none is taken while its node is down.
const firstPort, portCount = 20000, 12000

var (
	portOrigin = rand.Int32N(portCount)
	portsTried atomic.Int32
)

// FreeAddress returns a loopback address that nothing listens on, and that this suite has not been given before.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for tried := portsTried.Add(1); tried < portCount; tried = portsTried.Add(1) {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(portOrigin+tried)%portCount)
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Node is a broker that keeps its address and directory from one start to the next. Change its fields between starts.
type Node struct {
	// Process is the latest start.
	*Process
	Program      Program
	Address, Dir string
	// Overrides are "key=value", and win over the address and directory.
	Overrides []string
	// Executable, if set, is another release of Klamm.
	Executable string
	// Wrapper is a command that runs the broker, such as strace with its flags.
	Wrapper []string
	// Log, if set, takes the output of every start, and AwaitReady cannot be used.
	Log *os.File
	// FormatFlags go to Kafka's storage tool before the first start. Klamm has no such step.
	FormatFlags []string
	// ClassPath, if set, replaces Kafka's, to add plug-ins.
	ClassPath string

	t             testing.TB
	ownController string
}

// New returns a node of the chosen program that has not been started.
func New(t testing.TB, overrides ...string) *Node {
	t.Helper()
	return Chosen().New(t, overrides...)
}

// Start returns a node of the chosen program that serves clients.
func Start(t testing.TB, overrides ...string) *Node {
	t.Helper()
	return Chosen().Start(t, overrides...)
}

// Launch starts the process and does not wait for it.
func (n *Node) Launch() {
	n.t.Helper()
	command := n.klammCommand
	if n.Program == ApacheKafka {
		command = n.kafkaCommand
	}
	settings := append([]string{"listeners=PLAINTEXT://" + n.Address, "log.dirs=" + n.Dir}, n.Overrides...)
	n.Process = Command{Args: slices.Concat(n.Wrapper, command(settings)), Log: n.Log}.Start(n.t)
}

// AwaitReady returns once the latest start serves clients.
func (n *Node) AwaitReady() {
	n.t.Helper()
	n.AwaitOutput(n.Program.greeting())
}

// Start starts the process, and returns once it serves clients.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitReady()
}

// Stop sends SIGTERM and expects a clean exit. A JVM's code names the signal even then.
func (n *Node) Stop() {
	n.t.Helper()
	if n.Program == OurBroker {
		n.Process.Stop()
		return
	}
	n.Signal(syscall.SIGTERM)
	if code := n.Wait(); code != 128+int(syscall.SIGTERM) {
		n.t.Fatalf("exit code after SIGTERM: %d", code)
	}
}

// Client returns a client that closes with the test. The address may be several, between commas.
func Client(t testing.TB, address string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(address, ",")...))...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin returns a new admin client, which has no stale connection or metadata.
func Admin(t testing.TB, address string) *kadm.Client {
	t.Helper()
	return kadm.NewClient(Client(t, address))
}

// Klamm is one of the program's client commands, aimed at an address.
func Klamm(t testing.TB, address string, args ...string) Command {
	t.Helper()
	return Command{Args: slices.Concat([]string{Binary(t)}, args, []string{"-b", address})}
}
