package limits_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var crowd = flag.Int("limits.crowd", 16, "how many connections send a costly request at once")

// pace keeps a loop from taking the CPU that the broker needs.
func pace() { time.Sleep(100 * time.Millisecond) }

func crowdOf(work func() error) []func() error { return slices.Repeat([]func() error{work}, *crowd) }

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)
}

// errClosed is the broker's closing of a connection.
var errClosed = errors.New("the connection is closed")

// connect gives a connection the patience for a whole crowd's turns.
func connect(address string) (net.Conn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(5 * broker.Patience))
}

// exchange sends a frame, and copies its reply to a writer.
func exchange(conn net.Conn, frame []byte, reply io.Writer) error {
	var size int32
	_, err := conn.Write(frame)
	if err == nil {
		err = binary.Read(conn, binary.BigEndian, &size)
	}
	if err == nil {
		_, err = io.CopyN(reply, conn, int64(size))
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return errClosed
	}
	return err
}

// send is exchange on a connection of its own.
func send(address string, frame []byte, reply io.Writer) error {
	conn, err := connect(address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return exchange(conn, frame, reply)
}

func closes(address string, frame []byte) func() error {
	return func() error {
		if err := send(address, frame, io.Discard); !errors.Is(err, errClosed) {
			return errors.Join(errors.New("the connection is not closed"), err)
		}
		return nil
	}
}

// ask sends a request on a connection of its own.
func ask[Response kmsg.Response](address string, request kmsg.Request) (Response, error) {
	var reply bytes.Buffer
	response := request.ResponseKind().(Response)
	if err := send(address, frameOf(request), &reply); err != nil {
		return response, err
	}
	if reply.Next(4); response.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		reply.Next(1)
	}
	return response, response.ReadFrom(reply.Bytes())
}

// refusal is an error as a reply carries it.
type refusal struct {
	code    int16
	message *string
}

// is checks the code and, unless the cause is empty, that the message names it.
func (r refusal) is(want *kerr.Error, cause string) error {
	var message string
	if r.message != nil {
		message = *r.message
	}
	if r.code != want.Code || !strings.Contains(message, cause) {
		return fmt.Errorf("got %v, %q; want %s about %q", kerr.ErrorForCode(r.code), message, want.Message, cause) //nolint:errorlint // it may be nil
	}
	return nil
}
