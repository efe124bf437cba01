package load

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	clientID = "klamm-load"
	// The first flexible versions: every broker since Kafka 2.8 has them.
	produceVersion, fetchVersion = 9, 12

	readBufferBytes = 64 << 10
	maxReplyBytes   = 256 << 20
)

// conn is a connection to a broker. One goroutine may write requests while another reads replies.
type conn struct {
	address string
	socket  net.Conn
	timeout time.Duration

	out          *bufio.Writer
	sent         int32
	writeRenewed time.Time

	in          *bufio.Reader
	large       []byte // the latest reply that did not fit in the buffer
	received    int32
	readRenewed time.Time
}

// dial returns a connection that has had its first reply, and closes with the context.
func dial(ctx context.Context, address string, secure *tls.Config, timeout time.Duration, buffer int) (*conn, error) {
	plain := &net.Dialer{Timeout: timeout}
	connect := plain.DialContext
	if secure != nil {
		connect = (&tls.Dialer{NetDialer: plain, Config: secure}).DialContext
	}
	socket, err := connect(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", address, err)
	}
	c := &conn{
		address: address, socket: socket, timeout: timeout,
		out: bufio.NewWriterSize(socket, buffer), in: bufio.NewReaderSize(socket, readBufferBytes),
	}
	context.AfterFunc(ctx, c.close)
	if err := c.checkVersions(); err != nil {
		c.close()
		return nil, c.blame(err)
	}
	return c, nil
}

func (c *conn) close() { _ = c.socket.Close() } // what matters has been answered, or has failed already

// blame names the broker in an error.
func (c *conn) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("broker %s: timed out after %v: %w", c.address, c.timeout, os.ErrDeadlineExceeded)
	}
	return fmt.Errorf("broker %s: %w", c.address, err)
}

func (c *conn) checkVersions() error {
	c.sent++
	c.write(time.Now(), new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, c.sent))
	if err := c.out.Flush(); err != nil {
		return err
	}
	body, err := c.frame()
	if err != nil {
		return err
	}
	var versions kmsg.ApiVersionsResponse
	if err := versions.ReadFrom(body); err != nil {
		return err
	}
	for key, version := range map[kmsg.Key]int16{kmsg.Produce: produceVersion, kmsg.Fetch: fetchVersion} {
		if !slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
			return api.ApiKey == key.Int16() && api.MinVersion <= version && version <= api.MaxVersion
		}) {
			return fmt.Errorf("it does not offer %s v%d", key.Name(), version)
		}
	}
	return nil
}

// begin starts a request in dst. The caller fills in its first four bytes with setSize.
func (c *conn) begin(dst []byte, key kmsg.Key, version int16) []byte {
	c.sent++
	dst = kbin.AppendInt32(dst[:0], 0)
	dst = kbin.AppendInt16(kbin.AppendInt16(dst, key.Int16()), version)
	return append(kbin.AppendString(kbin.AppendInt32(dst, c.sent), clientID), noTags)
}

const noTags = 0

// setSize finishes the start of a request, of which further bytes follow.
func setSize(start []byte, further int) {
	binary.BigEndian.PutUint32(start, uint32(len(start)-4+further))
}

// write queues bytes. An error stays with c.out, whose Flush reports it.
func (c *conn) write(now time.Time, data []byte) {
	if c.stale(now, &c.writeRenewed) {
		_ = c.socket.SetWriteDeadline(now.Add(c.timeout)) // a closed socket fails the write too
	}
	_, _ = c.out.Write(data)
}

// stale spares most requests the cost of moving a deadline.
func (c *conn) stale(now time.Time, renewed *time.Time) bool {
	if now.Sub(*renewed) < c.timeout/16 {
		return false
	}
	*renewed = now
	return true
}

// frame returns what follows the correlation id of the next reply. It is valid until the next call.
func (c *conn) frame() ([]byte, error) {
	if now := time.Now(); c.stale(now, &c.readRenewed) {
		_ = c.socket.SetReadDeadline(now.Add(c.timeout)) // a closed socket fails the read too
	}
	head, err := c.in.Peek(8)
	if err != nil {
		return nil, err
	}
	c.received++
	size, id := int(int32(binary.BigEndian.Uint32(head))), int32(binary.BigEndian.Uint32(head[4:]))
	if size < 4 || size > maxReplyBytes || id != c.received {
		return nil, fmt.Errorf("reply %d starts with % x: is this a Kafka listener, and does it want TLS?",
			c.received, head)
	}
	var whole []byte
	if size += 4; size <= c.in.Size() {
		whole, err = c.in.Peek(size)
		_, _ = c.in.Discard(len(whole)) // they are in the buffer
	} else {
		c.large = slices.Grow(c.large[:0], size)
		whole = c.large[:size]
		_, err = io.ReadFull(c.in, whole)
	}
	if err != nil {
		return nil, err
	}
	return whole[8:], nil
}

// reply returns the body of the next reply to a flexible request.
func (c *conn) reply() (kbin.Reader, error) {
	frame, err := c.frame()
	r := kbin.Reader{Src: frame}
	skipTags(&r)
	return r, err
}

// hasReply reports whether a whole reply can be read without waiting.
func (c *conn) hasReply() bool {
	if c.in.Buffered() < 4 {
		return false
	}
	head, _ := c.in.Peek(4) // they are in the buffer
	return c.in.Buffered()-4 >= int(binary.BigEndian.Uint32(head))
}

func skipTags(r *kbin.Reader) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}

// skipString passes over a compact string, which may be null.
func skipString(r *kbin.Reader) { r.Span(max(int(r.Uvarint())-1, 0)) }

func refusal(api string, partition int32, code int16) error {
	return fmt.Errorf("%s, partition %d: %w", api, partition, kerr.ErrorForCode(code))
}
