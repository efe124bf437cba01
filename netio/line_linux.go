package netio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/disk"
)

// lineLoad is how many client connections a line counts as, when sockets are spread over the loops.
const lineLoad = 8

// polledLine is read by its loop, until its Take has to wait. The goroutine in Pump then has it for one call.
type polledLine struct {
	abortion
	fd   descriptor
	loop *loop
	turn func()
	in   inbox
	// handBack carries why the loop has stopped reading.
	handBack        chan error
	resume, leaving atomic.Bool
	left            chan struct{}

	queued bool // guarded by loop.mu
	gone   bool // the loop's

	closing sync.Mutex // keeps Abort from a descriptor that has been used again
	closed  bool
}

func (g *loopGroup) adopt(tcp *net.TCPConn, turn func()) (Line, error) {
	fd, err := takeDescriptor(tcp)
	if err != nil {
		return nil, err
	}
	// The sizes that suit clients would cap a whole broker's replication. Before Linux 5.14 they stay.
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BUF_LOCK, 0)
	return &polledLine{
		fd: fd, loop: g.lightest(lineLoad), turn: turn, handBack: make(chan error, 1), left: make(chan struct{}),
	}, nil
}

func (p *polledLine) Pump(readBytes int, take Take) error {
	p.in = inbox{take: take, readBytes: readBytes}
	for {
		p.resume.Store(true)
		p.Wake()
		err := <-p.handBack
		if errors.Is(err, ErrWouldBlock) {
			err = p.in.offer(0, true)
		}
		if err != nil {
			return p.explain(err)
		}
	}
}

// receive answers an event with one read.
func (p *polledLine) receive() {
	var err error
	switch n, errno := p.fd.receive(p.in.space()); {
	case errno == unix.EAGAIN || errno == unix.EINTR:
	case errno != 0:
		err = os.NewSyscallError("read", errno)
	case n == 0:
		err = io.EOF
	default:
		err = p.in.offer(n, false)
	}
	if err != nil {
		delete(p.loop.lines, int(p.fd))
		if failure := p.loop.poller.Delete(int(p.fd)); failure != nil {
			err = failure
		}
		p.handBack <- err
	}
}

// serve answers a wake.
func (p *polledLine) serve() {
	if p.leaving.Load() {
		p.leave()
		return
	}
	if p.resume.Load() && p.resume.Swap(false) {
		if err := p.loop.poller.AddRead(&netpoll.PollAttachment{FD: int(p.fd)}, false); err != nil {
			p.handBack <- err
		} else {
			p.loop.lines[int(p.fd)] = p
		}
	}
	if p.turn != nil {
		p.turn()
	}
}

func (p *polledLine) leave() {
	p.loop.mu.Lock()
	p.queued = true // which keeps wakes out
	p.loop.mu.Unlock()
	if !p.gone {
		p.gone = true
		close(p.left)
	}
}

func (p *polledLine) Wake() bool {
	l := p.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	if !p.queued {
		p.queued, l.woken = true, append(l.woken, p)
		l.alertLocked()
	}
	return true
}

func (p *polledLine) Send(out *Output, mayBlock bool) (done bool, err error) {
	for {
		if done, err = out.sendTo(p); done {
			out.Reset()
		}
		if done || err != nil || !mayBlock {
			return done, p.explain(err)
		}
		// Whatever ends the wait, the next send tells.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLOUT}}, -1)
	}
}

func (p *polledLine) sendBytes(data []byte, more bool) (int, error) { return p.fd.send(data, more) }

func (p *polledLine) sendFile(span disk.Range) (int64, error) {
	if span.File.Fd() < 0 {
		buffer := make([]byte, min(scratchBytes, span.Length))
		return copyFile(buffer, span, func(piece []byte) (int, error) { return p.fd.send(piece, false) })
	}
	return p.fd.sendFile(span)
}

func (p *polledLine) Abort(cause error) {
	p.note(cause)
	p.closing.Lock()
	defer p.closing.Unlock()
	if !p.closed {
		p.fd.shutDown()
	}
}

func (p *polledLine) Close() {
	p.leaving.Store(true)
	p.Wake()
	<-p.left
	p.closing.Lock()
	defer p.closing.Unlock()
	p.closed = true
	_ = unix.Close(int(p.fd))
	p.loop.load.Add(-lineLoad)
}
