package process_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const samples = "../../deploy/samples/"

// A unit runs a node as systemd would, and hears its notifications.
type unit struct {
	*broker.Process
	t             *testing.T
	command       broker.Command
	socket        net.PacketConn
	address, http string
}

// newUnit takes a sample as it is shipped, but for its directory and addresses, which are given as old and new.
func newUnit(t *testing.T, sample, address string, replacements ...string) *unit {
	t.Helper()
	broker.Contains(t, broker.Command{Args: []string{broker.Binary(t), "config", "check", samples + sample}}.Run(t),
		" 0 without effect, 0 refused")
	text, err := os.ReadFile(samples + sample)
	broker.Must(t, err)

	u := &unit{t: t, address: address, http: broker.FreeAddress(t)}
	replacements = append(replacements, "/var/lib/klamm", t.TempDir(), "127.0.0.1:9644", u.http)
	file := broker.File(t, "server.properties", strings.NewReplacer(replacements...).Replace(string(text)))
	name := filepath.Join(os.TempDir(), fmt.Sprintf("klamm-notify-%d-%s", os.Getpid(), u.http)) // a test's own is too long
	u.socket, err = net.ListenPacket("unixgram", name)
	broker.Must(t, err)
	t.Cleanup(func() { broker.Must(t, u.socket.Close()); broker.Must(t, os.Remove(name)) })
	u.command = broker.Command{Args: []string{broker.Binary(t), "serve", file}, Env: []string{"NOTIFY_SOCKET=" + name}}
	return u
}

func (u *unit) launch() { u.Process = u.command.Start(u.t) }

// hear returns the lines that the node has sent, up to the end of the message with the wanted one.
func (u *unit) hear(wanted string) (lines []string) {
	u.t.Helper()
	broker.Must(u.t, u.socket.SetReadDeadline(time.Now().Add(time.Minute)))
	for message := make([]byte, 4096); !slices.Contains(lines, wanted); {
		size, _, err := u.socket.ReadFrom(message)
		if err != nil {
			u.t.Fatalf("no %s after %q: %v", wanted, lines, err)
		}
		lines = append(lines, strings.Split(string(message[:size]), "\n")...)
	}
	return lines
}

func (u *unit) awaitReady() {
	u.t.Helper()
	u.hear("READY=1")
	response, err := http.Get("http://" + u.http + "/readyz")
	broker.Must(u.t, err)
	if broker.Must(u.t, response.Body.Close()); response.StatusCode != http.StatusOK {
		u.t.Fatalf("after READY=1, /readyz answers %s", response.Status)
	}
}

func (u *unit) produce(line string) {
	u.t.Helper()
	command := broker.Klamm(u.t, u.address, "produce", "orders")
	command.Stdin = line + "\n"
	command.Run(u.t)
}

func TestTheSampleForOneHostServesOnLoopbackAndNotifiesSystemd(t *testing.T) {
	address := broker.FreeAddress(t)
	u := newUnit(t, "server.properties", address, "127.0.0.1:9092", address)
	u.launch()
	u.hear("STATUS=Starting")
	u.awaitReady()
	u.produce("one")
	u.Stop()
	u.hear("STOPPING=1")
	broker.Contains(t, u.Stdout(), "on "+address, "http://"+u.http)
}

func TestTheSamplesForThreeHostsFormAClusterThatRestartsHostByHost(t *testing.T) {
	t.Parallel()
	var names []string
	for id := 1; id <= 3; id++ {
		names = append(names, fmt.Sprintf("klamm%d.example:9092", id), broker.FreeAddress(t),
			fmt.Sprintf("klamm%d.example:9093", id), broker.FreeAddress(t))
	}
	var units []*unit
	for i := range 3 {
		clients, controllers := names[4*i+1], names[4*i+3]
		units = append(units, newUnit(t, fmt.Sprintf("three-hosts/server-%d.properties", i+1), clients,
			slices.Concat(names, []string{"//:9092", "//" + clients, "//:9093", "//" + controllers})...))
	}

	units[0].launch()
	if alone := units[0].hear("STATUS=Waiting for a quorum, to learn the cluster's id"); slices.Contains(alone, "READY=1") {
		t.Fatalf("a node without a quorum sent %q", alone)
	}
	units[1].launch()
	units[2].launch()
	for _, u := range units {
		u.awaitReady()
	}
	units[0].produce("first")
	broker.Contains(t, strings.Join(strings.Fields(broker.Klamm(t, units[0].address, "topic", "describe", "orders").Run(t)), " "),
		"min.insync.replicas 2")

	for i, u := range units { // each write needs the node that was restarted just before
		u.Stop()
		u.hear("STOPPING=1")
		units[(i+1)%3].produce(fmt.Sprint("without ", i+1))
		u.launch()
		u.awaitReady()
	}
	got := broker.Klamm(t, units[2].address, "consume", "orders", "--until-end").Run(t)
	if want := "first\nwithout 1\nwithout 2\nwithout 3\n"; got != want {
		t.Errorf("consumed %q, want %q", got, want)
	}
}
