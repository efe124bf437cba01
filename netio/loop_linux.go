package netio

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/stall"
)

// LoopCount is how many event loops a server runs. By default one core is left for syncs, workers and the kernel.
func LoopCount(settings *config.Broker) int {
	if loops := settings.Network.EventLoops; loops > 0 {
		return loops
	}
	return max(1, runtime.GOMAXPROCS(0)-1)
}

type loopGroup struct {
	loops   []*loop
	running errgroup.Group
}

func startLoops(server *Server, count int) (*loopGroup, error) {
	group := &loopGroup{}
	for range count {
		l, err := openLoop(server)
		if err != nil {
			return nil, errors.Join(err, group.stop())
		}
		group.loops = append(group.loops, l)
		group.running.Go(l.run)
	}
	return group, nil
}

func (g *loopGroup) stalled() (longest time.Duration) {
	for _, l := range g.loops {
		longest = max(longest, l.turns.Stalled())
	}
	return longest
}

// stop ends the loops, whose connections must be closed.
func (g *loopGroup) stop() error {
	for _, l := range g.loops {
		l.stopping.Store(true)
		l.signal()
	}
	errs := []error{g.running.Wait()}
	for _, l := range g.loops {
		errs = append(errs, l.poller.Close(), unix.Close(l.eventFD))
	}
	return errors.Join(errs...)
}

// loop is one epoll set and the goroutine that serves its sockets.
type loop struct {
	poller *netpoll.Poller
	// eventFD signals the ready list. The poller's own Trigger allocates.
	eventFD  int
	stopping atomic.Bool
	load     atomic.Int32
	turns    stall.Meter
	sockets  []*socket // by descriptor
	scratch  *[]byte

	mu    sync.Mutex
	ready []*socket
	// alert says that the loop will look at the ready list without another signal.
	alert bool
	spare []*socket
}

func openLoop(server *Server) (*loop, error) {
	poller, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	eventFD, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), poller.Close())
	}
	// Edge-triggered, so that it never needs to be read.
	if err := poller.AddRead(&netpoll.PollAttachment{FD: eventFD}, true); err != nil {
		return nil, errors.Join(err, poller.Close(), unix.Close(eventFD))
	}
	return &loop{poller: poller, eventFD: eventFD, scratch: server.buffers.get(scratchBytes)}, nil
}

func (l *loop) run() error {
	if err := l.poller.Polling(l.handle); !errors.Is(err, gneterrors.ErrEngineShutdown) {
		panic(err) // epoll_wait fails only on a bad descriptor or address
	}
	return nil
}

func (l *loop) handle(fd int, events netpoll.IOEvent, _ netpoll.IOFlags) error {
	if fd == l.eventFD && l.stopping.Load() {
		return gneterrors.ErrEngineShutdown
	}
	l.turns.Begin()
	defer l.turns.End()
	l.mu.Lock()
	l.alert = true
	l.mu.Unlock()
	var source *socket
	if fd != l.eventFD && fd < len(l.sockets) {
		source = l.sockets[fd]
	}
	if source != nil {
		source.receive(events)
	}
	// Consumers that an append has just woken get their records before the producer gets its reply.
	l.serveReady()
	if source != nil {
		source.send()
	}
	l.mu.Lock()
	more := len(l.ready) > 0
	l.alert = more
	l.mu.Unlock()
	if more {
		l.signal()
	}
	return nil
}

func (l *loop) serveReady() {
	l.mu.Lock()
	ready := l.ready
	l.ready = l.spare
	for _, s := range ready {
		s.queued = false
	}
	l.mu.Unlock()
	for _, s := range ready {
		s.process()
		s.send()
	}
	clear(ready)
	l.spare = ready[:0]
}

// enqueue puts a socket on the ready list. Any goroutine may call it.
func (l *loop) enqueue(s *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.queued {
		return
	}
	s.queued = true
	if l.ready = append(l.ready, s); !l.alert {
		l.alert = true
		l.signal() // under the lock, so that a late wake cannot outlive the loop's descriptor
	}
}

func (l *loop) signal() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(l.eventFD, one[:]) // fails only after 2^64 signals
}
