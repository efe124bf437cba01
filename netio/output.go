package netio

import (
	"errors"
	"fmt"
	"io"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// Once a connection has this much to send, it takes no more requests until all has left.
	outputPauseBytes = 64 << 10
	// Larger buffers are not kept for reuse.
	outputKeepBytes = 2 << 20
	// pinCharge is what an unsent file range costs the budget, so that it bounds descriptors too.
	pinCharge = 32 << 10
)

// Output is the replies that a connection has yet to send: bytes, with ranges of files between them.
type Output struct {
	// Bytes is for the session to append to.
	Bytes []byte

	files                []fileRange
	sentBytes, sentFiles int
}

// fileRange is a range that leaves after the first `after` bytes.
type fileRange struct {
	disk.Range
	after int
}

// AppendFile queues a range behind the bytes so far, and takes over its pin.
func (o *Output) AppendFile(span *disk.Range) {
	o.files = append(o.files, fileRange{*span, len(o.Bytes)})
	*span = disk.Range{}
}

// Reset drops whatever has not been sent.
func (o *Output) Reset() {
	for i := range o.files {
		o.files[i].Release()
	}
	if *o = (Output{Bytes: o.Bytes[:0], files: o.files[:0]}); cap(o.Bytes) > outputKeepBytes {
		o.Bytes = nil
	}
}

// Empty reports whether there is nothing to send.
func (o *Output) Empty() bool { return len(o.Bytes)+len(o.files) == 0 }

func (o *Output) full() bool { return len(o.Bytes) >= outputPauseBytes || len(o.files) > 0 }

func (o *Output) memory() int { return cap(o.Bytes) + (len(o.files)-o.sentFiles)*pinCharge }

// sink is the sending side of a transport, which counts what it sends as moved.
// Sending less than all, without an error, means that it is full.
type sink interface {
	// sendBytes may hold the bytes back if more follows at once.
	sendBytes(data []byte, more bool) (int, error)
	sendFile(span disk.Range) (int64, error)
}

// sendTo sends as much as the sink takes.
func (o *Output) sendTo(to sink) (done bool, err error) {
	for {
		end, more := len(o.Bytes), o.sentFiles < len(o.files)
		if more {
			end = o.files[o.sentFiles].after
		}
		if o.sentBytes < end {
			n, err := to.sendBytes(o.Bytes[o.sentBytes:end], more)
			if o.sentBytes += n; err != nil || o.sentBytes < end {
				return false, err
			}
		}
		if !more {
			return true, nil
		}
		file := &o.files[o.sentFiles]
		n, err := to.sendFile(file.Range)
		file.Position, file.Length = file.Position+n, file.Length-n
		if err != nil || file.Length > 0 {
			return false, err
		}
		file.Release()
		o.sentFiles++
	}
}

// Output returns the queue to append replies to. It is valid until the session's current call returns.
func (c *Conn) Output() *Output {
	if c.out == nil {
		c.out = c.server.outputs.Get().(*Output)
	}
	return c.out
}

func (c *Conn) flush() error {
	if c.out == nil {
		return nil
	}
	done, err := c.out.sendTo(c.transport)
	if done {
		c.dropOutput()
	}
	return err
}

func (c *Conn) dropOutput() {
	out := c.out
	if out == nil {
		return
	}
	out.Reset()
	c.server.outputs.Put(out)
	c.out = nil
}

func (c *Conn) copyFile(span disk.Range) (int64, error) {
	buffer := c.server.buffers.get(scratchBytes)
	defer c.server.buffers.put(buffer)
	return copyFile(*buffer, span, func(piece []byte) (int, error) { return c.transport.sendBytes(piece, false) })
}

// copyFile sends a range through memory, for sockets and files that sendfile cannot serve.
func copyFile(buffer []byte, span disk.Range, send func([]byte) (int, error)) (sent int64, err error) {
	for sent < span.Length {
		piece := buffer[:min(int64(len(buffer)), span.Length-sent)]
		if n, err := span.File.ReadAt(piece, span.Position+sent); n < len(piece) {
			return sent, fileError(err)
		}
		n, err := send(piece)
		if sent += int64(n); n < len(piece) {
			return sent, err
		}
	}
	return sent, nil
}

// fileError explains why a reply stops short of the size that it has announced.
func fileError(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("a segment is shorter than its index says")
	}
	return fmt.Errorf("reading a segment: %w", err)
}
