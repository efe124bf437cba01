package netio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const fuzzedRequestBytes = 3 * scratchBytes

// asFrames makes a stream of any bytes: a frame that is cut short is filled up, and each is one to echo or to refuse.
// The stream ends with its first bad frame, if it has one.
func asFrames(data []byte) (good, bad []byte) {
	kinds := []byte{echoNow, echoNow, echoOffloaded, echoLater, fail}
	for len(data) >= sizeBytes {
		size := binary.BigEndian.Uint32(data)
		if size == 0 || size > fuzzedRequestBytes {
			return good, data[:sizeBytes]
		}
		body := noise(0, int(size))
		data = data[sizeBytes+copy(body, data[sizeBytes:]):]
		if body[0] = kinds[int(body[0])%len(kinds)]; body[0] == fail {
			return good, frame(body)
		}
		good = append(good, frame(body)...)
	}
	return slices.Repeat(good, 2), nil // so that frames follow a large one too
}

// sendInPieces has the server read each piece before the next is sent. A piece's size is the square of its byte.
func sendInPieces(c client, conn *Conn, data, pieces []byte) {
	sent, deadline := conn.bytesIn.Load(), time.Now().Add(patience)
	for _, root := range pieces {
		size := int(root) * int(root)
		if size >= len(data) {
			break
		}
		_, _ = c.Write(data[:size]) // a failure shows in the replies
		for data, sent = data[size:], sent+int64(size); conn.bytesIn.Load() < sent && time.Now().Before(deadline); {
			runtime.Gosched()
		}
	}
	_, _ = c.Write(data)
}

func FuzzFrames(f *testing.F) {
	small := slices.Concat(frame([]byte{0}), frame([]byte{2, 2}), frame([]byte{3, 3, 3}))
	for _, size := range []uint32{0, 5, earnestBytes, streamScratchBytes, scratchBytes, fuzzedRequestBytes, fuzzedRequestBytes + 1} {
		data := append(binary.BigEndian.AppendUint32(slices.Clone(small), size), 2)
		f.Add(data, []byte{1, 2, 4, 70}, false)
		f.Add(data, []byte{3, 255}, true)
	}
	f.Add(slices.Concat(small, frame([]byte{4})), []byte{}, false)
	f.Fuzz(func(t *testing.T, data, pieces []byte, streams bool) {
		r := newRig(t, func(n *config.Network) {
			n.EventLoops, n.MemoryBudget, n.MaxRequestBytes = 1, 1<<20, fuzzedRequestBytes
		})
		r.streams = streams
		r.start()
		c := r.dial("A").ping()
		r.must(c.Conn.(*net.TCPConn).SetLinger(0)) // or a long run would use up the ports
		good, bad := asFrames(data[:min(len(data), 1000)])
		go sendInPieces(c, r.server.roster.all()[0], slices.Concat(good, bad), pieces[:min(len(pieces), 100)])
		if bad == nil {
			c.expect(good)
			c.ping()
		} else if got, err := io.ReadAll(c); !bytes.HasPrefix(good, got) || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("want some echoes and a closed connection; read %d bytes, %v", len(got), err)
		}
	})
}
