package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// patience is how long a wired rig waits for what must happen.
const patience = 30 * time.Second

// wiredRig is a rig in real time, whose streams go over TCP and through a relay that has the follower's gates. Each
// broker has one event loop, so that whatever blocks it shows.
type wiredRig struct {
	*rig
	// root holds the brokers' directories if they are on the real disk, which is what sendfile needs.
	root       string
	relays     sync.WaitGroup
	loopWrites atomic.Int64
	// onRead, if set, is called before the next read of one of broker 1's segments.
	onRead atomic.Pointer[func()]

	// These are guarded by mu. cuts is after how many bytes from the leader each of broker 3's next streams ends.
	cuts    []int64
	sockets []string
	// tapped is all that broker 1 has streamed to broker 3, once tapping is set.
	tapping bool
	tapped  []byte
}

// tap notes what is written to it in its rig.
type tap struct{ *wiredRig }

func (t tap) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tapped = append(t.tapped, data...)
	return len(data), nil
}

type wiredTest func(w *wiredRig, b1, b2, b3 *broker)

func onBothDisks(t *testing.T, test wiredTest) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { wired(t, "", test) })
	t.Run("real", func(t *testing.T) { wired(t, t.TempDir(), test) })
}

// wired runs a test, which creates the topic, and checks that no socket or segment is left open.
func wired(t *testing.T, root string, test wiredTest) {
	t.Parallel()
	w := &wiredRig{rig: newRig(t, "log.segment.bytes=2097152"), root: root}
	w.settle, w.equip = func() {}, w.wire
	defer w.close()
	test(w, w.start(1, memdisk.New()), w.start(2, memdisk.New()), w.start(3, memdisk.New()))
}

func (w *wiredRig) wire(b *broker, storage *segstore.Options, options *Options) {
	options.Loops = netio.NewLoops(&config.Broker{Network: config.Network{EventLoops: 1}})
	options.Dial = func(_ context.Context, _ int32, address string) (net.Conn, error) { return w.relay(b, idAt(address)) }
	if w.root != "" {
		dir := filepath.Join(w.root, fmt.Sprint(options.NodeID))
		w.must(os.Mkdir(dir, 0o700))
		storage.Files, storage.Settings.LogDirs = disk.OS{}, []string{dir}
	}
	b.disk.Intercept(func(op memdisk.Op) error {
		w.observe(options.NodeID, op)
		return nil
	})
}

// observe fails the test if an event loop does anything to a disk that may have to wait.
func (w *wiredRig) observe(id int32, op memdisk.Op) {
	var hook *func()
	if id == 1 && op.Kind == memdisk.Read && strings.Contains(op.Path, topicName) {
		hook = w.onRead.Swap(nil)
	}
	switch onLoop := bytes.Contains(debug.Stack(), []byte("netio.(*loop).run")); {
	case onLoop && op.Kind == memdisk.Write:
		w.loopWrites.Add(1)
	case onLoop && (op.Kind != memdisk.Read || hook != nil):
		w.Errorf("the event loop of broker %d waits to %s %s", id, op.Kind, op.Path)
	case hook != nil:
		(*hook)()
	}
}

func (w *wiredRig) relay(follower *broker, leaderID int32) (net.Conn, error) {
	near, toFollower, err := w.socketPair()
	if err != nil {
		return nil, err
	}
	toLeader, far, err := w.socketPair()
	if err != nil {
		return nil, errors.Join(err, near.Close(), toFollower.Close())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	leader, limit := w.brokers[leaderID], int64(math.MaxInt64)
	if follower.run.ID == 3 && len(w.cuts) > 0 {
		limit, w.cuts = w.cuts[0], w.cuts[1:]
	}
	carry := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_, _ = toLeader.Close(), toFollower.Close()
	}
	gated := gatedConn{toLeader, &follower.network}
	fromLeader := io.LimitReader(gated, limit)
	if w.tapping && leaderID == 1 && follower.run.ID == 3 {
		fromLeader = io.TeeReader(fromLeader, tap{w})
	}
	w.relays.Go(func() { carry(toFollower, fromLeader) })
	w.relays.Go(func() { carry(gated, toFollower) })
	w.relays.Go(func() { leader.ServeFollower(far) })
	return near, nil
}

func (w *wiredRig) socketPair() (dialled, accepted net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	if dialled, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	if accepted, err = listener.Accept(); err != nil {
		return nil, nil, errors.Join(err, dialled.Close())
	}
	return dialled, accepted, errors.Join(w.remember(dialled), w.remember(accepted))
}

// remember notes the name that every descriptor of a socket has.
func (w *wiredRig) remember(socket net.Conn) error {
	raw, err := socket.(*net.TCPConn).SyscallConn()
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return raw.Control(func(fd uintptr) {
		if name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); err == nil {
			w.sockets = append(w.sockets, name)
		}
	})
}

func (w *wiredRig) close() {
	for _, b := range w.brokers {
		b.in.open()
		b.out.open()
		b.Close()
	}
	w.relays.Wait()
	for _, b := range w.brokers {
		w.must(errors.Join(b.options.Loops.Close(), b.store.Close()))
	}
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	w.must(err)
	for _, path := range descriptors {
		name, _ := os.Readlink(path) // another test may have closed it
		if slices.Contains(w.sockets, name) || w.root != "" && strings.HasPrefix(name, w.root) {
			w.Errorf("%s is left open", name)
		}
	}
}

func (w *wiredRig) eventually(what string, holds func() bool) {
	w.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			w.Fatal("never: ", what)
		}
	}
}

// wantCopies waits until every broker knows that a leader's whole log is committed, and checks their logs.
func (w *wiredRig) wantCopies(leader *broker, content string) {
	w.Helper()
	w.eventually("every high watermark is at the end", func() bool {
		committed, all := leader.partition().HighWatermark(), true
		for id, b := range w.brokers {
			if end := b.log().End(); end < committed {
				w.Fatalf("offset %d is committed, and the log of broker %d ends at %d", committed, id, end)
			}
			all = all && b.partition().HighWatermark() == leader.log().End()
		}
		return all
	})
	for id, b := range w.brokers {
		equal(w, fmt.Sprint("log of broker ", id), b.content(), content)
	}
}
