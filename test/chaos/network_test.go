//go:build linux

package chaos_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// A host is a node's id, or clientHost.
type host int32

// clientHost is this process, whose namespace also has the bridge.
const clientHost host = 100

func (h host) ip() string  { return fmt.Sprint("192.0.2.", int(h)) }
func (h host) mac() string { return fmt.Sprintf("02:00:00:00:00:%02x", int(h)) }

// drain is a port of the bridge that leads nowhere, and counts the frames that the cuts around one node have taken.
func (h host) drain() (port, mac string) {
	return fmt.Sprint("drain", int(h)), fmt.Sprintf("02:00:00:00:01:%02x", int(h))
}

// A route is one direction between two hosts.
type route struct{ from, to host }

// network is a namespace for each node, on one bridge. A cut gives a sender the wrong hardware address for a receiver,
// so frames vanish and no kernel hears of it, as with a broken switch.
type network struct {
	t testing.TB
	// namespaces are the files that hold them.
	namespaces map[host]string
	cuts       map[route]int
}

func newNetwork(t testing.TB, nodes []host) *network {
	n := &network{t: t, namespaces: map[host]string{}, cuts: map[route]int{}}
	n.ip(clientHost, "link add name eth0 type bridge mcast_snooping 0")
	t.Cleanup(func() { n.ip(clientHost, "link delete eth0") })
	for _, h := range nodes {
		n.plug(h)
	}
	all := append(slices.Clone(nodes), clientHost)
	for _, h := range all {
		lines := []string{
			"link set lo up", "link set eth0 addrgenmode none", "link set eth0 up address " + h.mac(),
			"address add " + h.ip() + "/24 dev eth0",
		}
		for _, other := range all {
			lines = append(lines, neighbour(other, other.mac()))
		}
		n.ip(h, lines...)
	}
	return n
}

func (n *network) plug(h host) {
	namespace, port := broker.File(n.t, "net", ""), fmt.Sprint("node", int(h))
	broker.Command{Args: []string{"unshare", "--net=" + namespace, "true"}}.Run(n.t)
	n.namespaces[h] = namespace
	drain, mac := h.drain()
	n.ip(clientHost, "link add name "+port+" type veth peer name eth0 netns "+namespace,
		"link add name "+drain+" type veth peer name "+drain+"-end")
	n.t.Cleanup(func() {
		n.ip(clientHost, "link delete "+port, "link delete "+drain)
		broker.Must(n.t, unix.Unmount(namespace, unix.MNT_DETACH))
	})
	for _, link := range []string{port, drain, drain + "-end"} {
		n.ip(clientHost, "link set "+link+" addrgenmode none", "link set "+link+" up")
	}
	n.ip(clientHost, "link set "+port+" master eth0", "link set "+drain+" master eth0",
		"link set "+drain+" type bridge_slave flood off")
	broker.Command{Args: []string{"bridge", "fdb", "add", mac, "dev", drain, "master", "static"}}.Run(n.t)
}

func neighbour(h host, mac string) string {
	return "neighbour replace " + h.ip() + " lladdr " + mac + " dev eth0 nud permanent"
}

// enter is a command that runs another on a host.
func (n *network) enter(h host) []string {
	if h == clientHost {
		return nil
	}
	return []string{"nsenter", "--net=" + n.namespaces[h]}
}

func (n *network) ip(h host, lines ...string) {
	n.t.Helper()
	broker.Command{Args: append(n.enter(h), "ip", "-batch", "-"), Stdin: strings.Join(lines, "\n") + "\n"}.Run(n.t)
}

// cut severs routes from or to a node. Mending them tells whether any frame was lost.
func (n *network) cut(around host, routes []route) (mend func() (bit bool)) {
	drain, mac := around.drain()
	before := n.framesInto(drain)
	for _, r := range routes {
		n.cuts[r]++
		n.ip(r.from, neighbour(r.to, mac))
	}
	return func() bool {
		for _, r := range routes {
			if n.cuts[r]--; n.cuts[r] == 0 {
				n.ip(r.from, neighbour(r.to, r.to.mac()))
			}
		}
		return n.framesInto(drain) > before
	}
}

func (n *network) framesInto(drain string) int {
	table, err := os.ReadFile("/proc/thread-self/net/dev")
	broker.Must(n.t, err)
	_, row, _ := strings.Cut(string(table), drain+"-end:")
	frames, err := strconv.Atoi(strings.Fields(row)[1])
	broker.Must(n.t, err)
	return frames
}

// dialer connects from a node's own namespace, which no cut affects.
func (n *network) dialer(h host) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, kind, address string) (net.Conn, error) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		home, err := os.Open("/proc/thread-self/ns/net")
		if err != nil {
			return nil, err
		}
		defer func() { _ = home.Close() }()
		away, err := os.Open(n.namespaces[h])
		if err != nil {
			return nil, err
		}
		defer func() { _ = away.Close() }()
		if err := unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err != nil {
			return nil, err
		}
		// The thread must live on, since the nodes that it has started would die with it.
		defer func() {
			if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
				panic(err)
			}
		}()
		return new(net.Dialer).DialContext(ctx, kind, address)
	}
}
