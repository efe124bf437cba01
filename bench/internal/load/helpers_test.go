package load

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// brief is a phase that is shorter than any case, as a warm-up is.
const brief = 10 * time.Millisecond

func small() workload.Case {
	return workload.Case{Name: "small", Duration: time.Second, MaxBytes: 1 << 20, Shape: workload.Shape{
		Partitions: 4, Replicas: 1, Producers: 2, InFlight: 5, Acks: 1,
		RecordBytes: 100, BatchBytes: 1000, FetchBytes: 1 << 20,
	}}
}

func oneNode(t *testing.T, overrides ...string) Target {
	return Target{Bootstrap: []string{nodetest.Start(t, overrides...).Address}}
}

func prepare(t *testing.T, target Target, c workload.Case) *Run {
	t.Helper()
	r, err := Prepare(t.Context(), target, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.target.Timeout = 0
		if err := r.Close(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
	})
	return r
}

func measure(t *testing.T, r *Run, phase Phase) Result {
	t.Helper()
	phase.Verify = true
	result, err := r.Measure(t.Context(), phase)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// An exchange is a request and its reply, as whole frames. It returns the reply to pass on.
type exchange func(key kmsg.Key, request, reply []byte) []byte

// intercept puts a proxy between a run's load and its one node.
func intercept(t *testing.T, r *Run, change exchange) {
	listener, node := listen(t), r.target.Bootstrap[0]
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, node, change)
		}
	}()
	for i := range r.live.Partitions {
		r.live.Partitions[i].Leader = listener.Addr().String()
	}
}

func relay(client net.Conn, node string, change exchange) {
	defer func() { _ = client.Close() }()
	broker, err := net.Dial("tcp", node)
	if err != nil {
		return
	}
	defer func() { _ = broker.Close() }()
	for request := readFrame(client); request != nil; request = readFrame(client) {
		_, _ = broker.Write(request)
		reply := readFrame(broker)
		if reply == nil {
			return
		}
		_, _ = client.Write(change(kmsg.Key(binary.BigEndian.Uint16(request[4:])), request, reply))
	}
}

func readFrame(from io.Reader) []byte {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil
	}
	frame = slices.Concat(frame, make([]byte, binary.BigEndian.Uint32(frame)))
	if _, err := io.ReadFull(from, frame[4:]); err != nil {
		return nil
	}
	return frame
}

// changeFetched rewrites the partitions of every Fetch reply.
func changeFetched(t *testing.T, change func(*kmsg.FetchResponseTopicPartition)) exchange {
	return func(key kmsg.Key, _, reply []byte) []byte {
		if key != kmsg.Fetch {
			return reply
		}
		const header = 9
		response := kmsg.FetchResponse{Version: fetchVersion}
		if err := response.ReadFrom(reply[header:]); err != nil {
			t.Error(err)
		}
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				change(&topic.Partitions[i])
			}
		}
		reply = response.AppendTo(reply[:header:header])
		setSize(reply, 0)
		return reply
	}
}
