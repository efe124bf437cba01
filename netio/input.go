package netio

import (
	"encoding/binary"
	"fmt"
	"time"
)

const (
	sizeBytes = 4
	// scratchBytes is the size of a loop's read buffer. Frames up to this size need no reservation while
	// the budget lasts.
	scratchBytes = 128 << 10
	// earnestBytes of a large frame must be here before it gets its memory, so that to announce one takes none.
	earnestBytes = 4 << 10
	// A client is proven once it has sent provenBytes in whole frames, unless its last reservation lasted over promptTime.
	provenBytes = 128 << 10
	promptTime  = time.Second
)

// input is the bytes read from a connection that its session has not taken. They lie in the transport's scratch
// buffer while they are parsed, and move to a buffer of their own only if some are left over.
type input struct {
	data []byte
	own  *[]byte
	// scratch is where the transport keeps the buffer that data lies in, or nil if data lies in own.
	scratch **[]byte
	// reserved says that own is paid for by a reservation; starved, that one is awaited.
	reserved, starved bool
}

// wanted is how many bytes must be here before anything can be done with them.
func (in *input) wanted() int {
	if len(in.data) < sizeBytes {
		return sizeBytes
	}
	return sizeBytes + int(binary.BigEndian.Uint32(in.data))
}

func (in *input) hasFrame() bool { return len(in.data) >= in.wanted() }

// checkSize refuses the next frame as soon as its size is known.
func (c *Conn) checkSize() error {
	const hint = "a client that speaks TLS or HTTP to this port causes that too"
	size, limit := c.in.wanted()-sizeBytes, c.server.settings.Load().Network.MaxRequestBytes
	switch own := c.restraint.maxFrameBytes; {
	case own > 0 && size > own:
		return fmt.Errorf("a request claims %d bytes and the limit before a login is %d; %s", size, own, hint)
	case size > limit:
		return fmt.Errorf("a request claims %d bytes and socket.request.max.bytes is %d; %s", size, limit, hint)
	default:
		return nil
	}
}

// wantsInput reports whether the transport should read.
func (c *Conn) wantsInput() bool {
	if c.working || c.out != nil || c.in.starved || c.in.hasFrame() || c.restraint.muted.Load() {
		return false
	}
	return len(c.in.data) > 0 || c.server.budget.mayRead(c)
}

// space returns where to read to. A small frame that has begun goes back to the scratch buffer, so that those behind
// it share its read, its append and its reply; any other is read up to its end.
func (c *Conn) space(scratch **[]byte) []byte {
	in := &c.in
	if len(in.data) > 0 && (in.reserved || in.wanted() > len(**scratch)/2 || c.server.budget.exhausted()) {
		return in.data[len(in.data):min(in.wanted(), cap(in.data))]
	}
	begun := append((**scratch)[:0], in.data...)
	c.dropInput()
	in.data, in.scratch = begun, scratch
	return (**scratch)[len(begun):]
}

// received notes that n bytes were read into space.
func (c *Conn) received(n int) {
	c.in.data = c.in.data[:len(c.in.data)+n]
	c.bytesIn.Add(int64(n))
}

// stow leaves the scratch buffer free for other connections, and makes room for a frame that has begun.
func (c *Conn) stow() {
	in := &c.in
	size := max(len(in.data), in.wanted())
	if size > streamScratchBytes && len(in.data) < earnestBytes {
		size = earnestBytes
	}
	switch {
	case c.working:
		if in.scratch != nil { // the frames are in use, so the transport gets another buffer
			in.own = *in.scratch
			*in.scratch, in.scratch = c.server.buffers.get(len(*in.own)), nil
		}
	case len(in.data) == 0:
		c.dropInput()
	case in.scratch == nil && cap(in.data) >= size:
	case size <= scratchBytes && !c.mustQueue(size):
		// Charged ahead of account, since an allocation can take long enough for many streams to pass the check.
		c.charged += bufferSize(size)
		c.server.budget.charge(int64(bufferSize(size)))
		c.moveInput(size)
	case c.server.budget.reserve(c, int64(bufferSize(size))):
		c.moveInput(size)
		in.reserved, in.starved, c.reservedAt = true, false, time.Now()
	default:
		if in.starved = true; in.scratch != nil {
			c.moveInput(len(in.data))
		}
	}
}

// mustQueue reports whether even a small frame that has begun needs a reservation. Idle streams are already in
// their reads when the budget runs out, so a pause in reading does not stop them.
func (c *Conn) mustQueue(size int) bool {
	return c.in.starved || size > streamScratchBytes && !c.in.hasFrame() && c.server.budget.exhausted()
}

// isProven tells a client that is likely to finish a frame soon. Nothing in the frame itself can tell that.
func (c *Conn) isProven() bool {
	return !c.slow && c.bytesIn.Load()-int64(len(c.in.data)) >= provenBytes
}

// moveInput copies the bytes to a new buffer. The old one is never reserved, since that holds exactly one frame.
func (c *Conn) moveInput(size int) {
	in, old := &c.in, c.in.own
	in.own, in.scratch = c.server.buffers.get(size), nil
	in.data = append((*in.own)[:0], in.data...)
	if old != nil {
		c.server.buffers.put(old)
	}
}

func (c *Conn) dropInput() {
	if c.in.own != nil {
		c.server.buffers.put(c.in.own)
	}
	if c.in.reserved {
		c.slow = time.Since(c.reservedAt) > promptTime
		c.server.budget.withdraw(c)
	}
	c.in = input{}
}
