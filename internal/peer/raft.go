package peer

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/await"
)

const (
	// A message that finds this much waiting for its address is dropped. Raft sends it again.
	maxQueuedMessages = 4096
	maxQueuedBytes    = 64 << 20
	redialPause       = 50 * time.Millisecond
)

// The first byte of a frame on a raft connection. Only the last two are answered.
const (
	raftMessage  = 'm'
	raftFlush    = 'f'
	raftQuestion = 'q'
)

// RaftNode is the receiving end of a RaftTransport.
type RaftNode interface {
	Receive(message []byte)
	Answer(ctx context.Context, message []byte) ([]byte, error)
}

// RaftTransport carries the quorum's messages, with a queue and a connection for each address in use.
type RaftTransport struct {
	host    *Host
	open    context.Context
	stop    context.CancelFunc
	senders sync.WaitGroup

	mu     sync.Mutex
	queues map[string]*raftQueue
}

type raftQueue struct {
	messages [][]byte
	bytes    int
	filled   chan struct{}
}

// NewRaftTransport returns a transport that does nothing until it has something to send.
func NewRaftTransport(host *Host) *RaftTransport {
	t := &RaftTransport{host: host, queues: map[string]*raftQueue{}}
	t.open, t.stop = context.WithCancel(context.Background())
	return t
}

// Send queues a message, which may be lost. It never waits.
func (t *RaftTransport) Send(address string, message []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[address]
	if queue == nil {
		if t.open.Err() != nil {
			return
		}
		queue = &raftQueue{filled: make(chan struct{}, 1)}
		t.queues[address] = queue
		t.senders.Go(func() { t.deliver(address, queue) })
	}
	if len(queue.messages) < maxQueuedMessages && queue.bytes < maxQueuedBytes {
		queue.messages, queue.bytes = append(queue.messages, message), queue.bytes+len(message)
	}
	select {
	case queue.filled <- struct{}{}:
	default:
	}
}

func (t *RaftTransport) deliver(address string, queue *raftQueue) {
	link := link{host: t.host, address: address, purpose: ForRaft}
	defer link.close()
	for t.await(address, queue) {
		// Messages are taken once the connection stands, so that the freshest go too. A failed dial loses them all.
		err := link.connect(t.open)
		messages := t.take(queue)
		if err == nil {
			err = link.use(t.open, func(socket net.Conn) error { return sendMessages(socket, messages) })
		}
		if err != nil {
			await.Sleep(t.open, redialPause)
		}
	}
}

// await reports whether there are messages. It forgets an address that has had none for long.
func (t *RaftTransport) await(address string, queue *raftQueue) bool {
	select {
	case <-queue.filled:
		return true
	case <-t.open.Done():
		return false
	case <-time.After(poolIdleTime):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(queue.messages) == 0 {
		delete(t.queues, address)
	}
	return len(queue.messages) > 0
}

func (t *RaftTransport) take(queue *raftQueue) (messages [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	messages, queue.messages, queue.bytes = queue.messages, nil, 0
	return messages
}

// sendMessages waits for a receipt. Without one, a connection that had been cut would come back only when TCP next
// tried, which can be minutes after the network has healed.
func sendMessages(socket net.Conn, messages [][]byte) error {
	for _, message := range messages {
		if err := writeFrame(socket, append([]byte{raftMessage}, message...)); err != nil {
			return err
		}
	}
	if err := writeFrame(socket, []byte{raftFlush}); err != nil {
		return err
	}
	_, err := readFrame(socket, 0, patience)
	return err
}

// Ask sends a message on a connection of its own, and waits for the answer.
func (t *RaftTransport) Ask(ctx context.Context, address string, message []byte) (reply []byte, err error) {
	link := link{host: t.host, address: address, purpose: ForRaft}
	defer link.close()
	if err := link.connect(ctx); err != nil {
		return nil, err
	}
	answer, err := link.ask(ctx, append([]byte{raftQuestion}, message...))
	if err == nil {
		err = answer.decode(&reply)
	}
	return reply, err
}

// Close drops what is queued.
func (t *RaftTransport) Close() {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.senders.Wait()
}

// ServeRaft passes what arrives on a connection to a node.
func ServeRaft(ctx context.Context, node RaftNode, socket net.Conn) {
	serveFrames(ctx, socket, func(frame []byte) error {
		switch {
		case len(frame) == 0:
		case frame[0] == raftMessage:
			node.Receive(frame[1:])
			return nil
		case frame[0] == raftFlush:
			return writeFrame(socket, nil)
		case frame[0] == raftQuestion:
			return respond(ctx, socket, func(ctx context.Context) (any, error) { return node.Answer(ctx, frame[1:]) })
		}
		return errors.ErrUnsupported
	})
}
