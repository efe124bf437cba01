package install_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// An image is one that skopeo has read, unpacked.
type image struct {
	root         string
	Architecture string
	Config       struct {
		User, WorkingDir     string
		Env, Entrypoint, Cmd []string
		Volumes              map[string]struct{}
	}
}

func pull(t *testing.T, arch, source string) image {
	t.Helper()
	blobs, img := t.TempDir(), image{root: t.TempDir()}
	run(t, "skopeo", "--insecure-policy", "--override-arch", arch, "copy", source, "dir:"+blobs)
	broker.Must(t, json.Unmarshal([]byte(run(t, "skopeo", "inspect", "--config", "dir:"+blobs)), &img))
	var manifest struct{ Layers []struct{ Digest string } }
	broker.Must(t, json.Unmarshal([]byte(readFile(t, blobs, "manifest.json")), &manifest))
	for _, layer := range manifest.Layers {
		run(t, "tar", "-xf", filepath.Join(blobs, strings.TrimPrefix(layer.Digest, "sha256:")), "--numeric-owner", "-C", img.root)
	}
	broker.Must(t, os.Chmod(img.root, 0o755))
	return img
}

// An engine does what Docker's does for these tests. Each container has a read-only root, namespaces of its own, an
// address on a bridge, and the image's user; its command is process 1.
type engine struct {
	image
	t     *testing.T
	hosts string // the file that containers have as /etc/hosts
	count int
}

func newEngine(t *testing.T, img image) *engine {
	t.Helper()
	run(t, "sh", "-ec", "ip link add bridge0 type bridge; ip address add 10.0.0.1/24 dev bridge0; ip link set bridge0 up")
	t.Cleanup(func() { run(t, "ip", "link", "delete", "bridge0") })
	e := &engine{image: img, t: t, hosts: filepath.Join(img.root, "etc", "hosts")}
	writeFile(t, e.hosts, "127.0.0.1 localhost\n", 0o644)
	return e
}

type container struct {
	*engine
	process       *broker.Process
	name, address string
	mounts        map[string]string // folders of the host, by their path inside
	env           []string
}

func (e *engine) create(name string, env ...string) *container {
	e.t.Helper()
	e.count++
	c := &container{engine: e, name: name, address: fmt.Sprint("10.0.0.", 1+e.count), env: env, mounts: map[string]string{}}
	run(e.t, "sh", "-ec", `
		ip netns add $0
		ip link add to-$0 type veth peer name eth0 netns $0
		ip link set to-$0 master bridge0 up
		ip -n $0 address add $1/24 dev eth0
		ip -n $0 link set eth0 up
		ip -n $0 link set lo up`, name, c.address)
	e.t.Cleanup(func() { run(e.t, "sh", "-ec", "ip link delete to-$0; ip netns delete $0", name) })
	writeFile(e.t, e.hosts, readFile(e.t, e.hosts)+c.address+" "+name+"\n", 0o644)
	for path := range e.Config.Volumes {
		c.mount(path)
	}
	return c
}

// mount gives a path a new volume, which starts as a copy of the image's folder. It returns where that is on the host.
func (c *container) mount(path string) string {
	c.t.Helper()
	c.mounts[path] = filepath.Join(c.t.TempDir(), "volume")
	run(c.t, "cp", "--archive", filepath.Join(c.root, path), c.mounts[path])
	return c.mounts[path]
}

// asUser is the end of a command line that enters the root and runs a command there.
func (c *container) asUser(command []string) []string {
	user, group, _ := strings.Cut(c.Config.User, ":")
	return slices.Concat([]string{"unshare", "--root", c.root, "--wd", c.Config.WorkingDir, "--setuid", user, "--setgid", group,
		"/usr/bin/env", "-i"}, c.Config.Env, c.env, command)
}

// start takes a command in place of the image's.
func (c *container) start(command ...string) *broker.Process {
	c.t.Helper()
	if command == nil {
		command = c.Config.Cmd
	}
	setUp := fmt.Sprintf("hostname %s; mount --bind -o ro %q %[2]q; cd %[2]q; mount -t proc proc proc; mount --rbind /dev dev\n", c.name, c.root)
	for path, folder := range c.mounts {
		setUp += fmt.Sprintf("mount --bind %q .%s\n", folder, path)
	}
	c.process = broker.Command{Args: slices.Concat([]string{
		"nsenter", "--net=/run/netns/" + c.name, "unshare", "--mount", "--uts", "--pid", "--fork", "sh", "-ec", setUp + `exec "$@"`, "sh",
	}, c.asUser(slices.Concat(c.Config.Entrypoint, command)))}.Start(c.t)
	c.t.Cleanup(func() { c.signal(syscall.SIGKILL) })
	return c.process
}

// first returns the host's id of the container's process 1, or 0 once that has ended.
func (c *container) first() (id int) {
	c.t.Helper()
	broker.Await(c.t, "the container's process", func() bool {
		if c.process.Exited() {
			return true
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", c.process.ID())) // it may be ending
		id, _ = strconv.Atoi(strings.TrimSpace(string(children)))
		return id != 0
	})
	return id
}

func (c *container) signal(signal syscall.Signal) {
	if id := c.first(); id != 0 {
		_ = syscall.Kill(id, signal) // it may just have ended
	}
}

func (c *container) stop() {
	c.t.Helper()
	c.signal(syscall.SIGTERM)
	if code := c.process.Wait(); code != 0 {
		c.t.Fatalf("exit code after SIGTERM: %d", code)
	}
	broker.Contains(c.t, c.process.Stderr(), "Stopped")
}

func (c *container) exec(command ...string) broker.Command {
	c.t.Helper()
	return broker.Command{Args: append([]string{"nsenter", "--all", "--target", strconv.Itoa(c.first())}, c.asUser(command)...)}
}

// publish passes the connections to an address of the host on to a port of the container.
func (c *container) publish(address, port string) {
	c.t.Helper()
	listener, err := net.Listen("tcp", address)
	broker.Must(c.t, err)
	c.t.Cleanup(func() { broker.Must(c.t, listener.Close()) })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up
		_ = to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			inner, err := net.Dial("tcp", net.JoinHostPort(c.address, port))
			if err != nil {
				_ = outer.Close()
				continue
			}
			go pass(inner, outer)
			go pass(outer, inner)
		}
	}()
}
