package process_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	node := broker.Start(t, "socket.request.max.bytes=2000000")
	records := ledgerOn(t, node)
	records.Write(100)
	for name, frame := range map[string]string{
		"oversized":       "\x00\x1e\x84\x81",
		"negative size":   "\xff\xff\xff\xfe",
		"empty":           "\x00\x00\x00\x00",
		"HTTP":            "GET / HTTP/1.1\r\n\r\n",
		"unknown API":     "\x00\x00\x00\x0a\x7f\x00\x00\x00\x00\x00\x00\x01\xff\xff",
		"produce cut off": "\x00\x00\x00\x0b\x00\x00\x00\x07\x00\x00\x00\x01\xff\xff\xff",
	} {
		conn, err := net.Dial("tcp", node.Address)
		broker.Must(t, err)
		broker.Must(t, conn.SetDeadline(time.Now().Add(broker.Patience)))
		_, err = io.WriteString(conn, frame)
		broker.Must(t, err)
		if reply, err := io.ReadAll(conn); len(reply) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %q and %v, want the connection closed", name, reply, err)
		}
		broker.Must(t, conn.Close())
	}
	records.Write(100)
	records.Verify()
	broker.Contains(t, node.Stderr(), "socket.request.max.bytes")
}
