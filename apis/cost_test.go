package apis_test

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A workload prepares a node, and returns one round trip that allocates nothing itself, and the bytes of its records.
type workload struct {
	name    string
	prepare func(*client) (trip func(), bytes int)
}

var (
	produces = []workload{
		{"one record", producing(1, 100)},
		{"8 KiB", producing(1, 8<<10)},
		{"100 partitions", producing(100, 100)},
		{"512 KiB", producing(1, 512<<10)},
		{"one record 32 times in a write", producingPipelined(32)},
	}
	fetches = []workload{
		{"16 KiB copied", fetching(16<<10, false)},
		{"16 KiB copied in a session", fetching(16<<10, true)},
		{"512 KiB by sendfile", fetching(512<<10, false)},
		{"512 KiB by sendfile in a session", fetching(512<<10, true)},
		{"read_committed copied", fetchingCommitted(100)},
		{"read_committed by sendfile", fetchingCommitted(16 << 10)},
	}
)

const replyHeaderBytes = 9 // size, correlation id and tags

// repeat returns a round trip of a frame whose replies all have the size of the first.
func (c *client) repeat(frame []byte, first kmsg.Response) func() {
	reply := make([]byte, replyHeaderBytes+len(first.AppendTo(nil)))
	must(c, c.conn.SetReadDeadline(time.Time{}))
	return func() {
		_, err := c.conn.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c.conn, reply[:4])
		}
		if size := int(binary.BigEndian.Uint32(reply)); err != nil || size != len(reply)-4 {
			c.Fatalf("a reply of %d bytes, want %d: %v", size, len(reply)-4, err)
		}
		if _, err = io.ReadFull(c.conn, reply[4:]); err != nil {
			c.Fatal(err)
		}
	}
}

func producing(partitions int32, size int) func(*client) (func(), int) {
	return func(c *client) (func(), int) {
		request := c.create("events", partitions, "retention.bytes=1").produce(0, filler(size).Bytes())
		wanted := slices.Repeat(request.Topics[0].Partitions, int(partitions))
		for i := range partitions {
			wanted[i].Partition = i
		}
		request.Topics[0].Partitions = wanted
		first := ask[*kmsg.ProduceResponse](c, request)
		wantCode(c, "produce", first.Topics[0].Partitions[0].ErrorCode, nil)
		return c.repeat(encode(request, 0), first), size * int(partitions)
	}
}

// producingPipelined shares the system calls among many requests, and so shows what each costs in the broker's own code.
func producingPipelined(requests int) func(*client) (func(), int) {
	return func(c *client) (func(), int) {
		const size = 100
		request := c.create("events", 1, "retention.bytes=1").produce(0, filler(size).Bytes())
		frames := slices.Repeat(encode(request, 0), requests)
		replies := make([]byte, requests*(replyHeaderBytes+len(ask[*kmsg.ProduceResponse](c, request).AppendTo(nil))))
		must(c, c.conn.SetReadDeadline(time.Time{}))
		return func() {
			_, err := c.conn.Write(frames)
			if err == nil {
				_, err = io.ReadFull(c.conn, replies)
			}
			if err != nil {
				c.Fatal(err)
			}
		}, requests * size
	}
}

func fetching(size int, inSession bool) func(*client) (func(), int) {
	return func(c *client) (func(), int) {
		const epochAt = 40 // in a frame of v12
		events := c.create("events", 1)
		c.put(events, 0, filler(size))
		request := events.fetch(0)
		if inSession {
			request = c.openSession(events, 12, 0).next(0)
		}
		first, frame := ask[*kmsg.FetchResponse](c, request), encode(request, 0)
		equal(c, "bytes fetched", len(c.text(first.Topics[0].Partitions[0])), size)
		trip := c.repeat(frame, first)
		return func() {
			if inSession {
				binary.BigEndian.PutUint32(frame[epochAt:], binary.BigEndian.Uint32(frame[epochAt:])+1)
			}
			trip()
		}, size
	}
}

// fetchingCommitted reads two partitions, each with its own list of aborted transactions.
func fetchingCommitted(size int) func(*client) (func(), int) {
	return func(c *client) (func(), int) {
		const transactions = 20
		events, p := c.create("events", 2), c.transactor("tx", newProtocol(), forever)
		for i := range transactions {
			for partition := range int32(1 + i%2) {
				p.writeTo(c, events, partition, strings.Repeat("x", size))
			}
			p.end(false, nil)
		}
		p.awaitState("CompleteAbort")
		request := events.fetch(0, 0)
		request.IsolationLevel = 1
		first, bytes := ask[*kmsg.FetchResponse](c, request), 0
		for i, partition := range first.Topics[0].Partitions {
			equal(c, "aborted transactions", len(partition.AbortedTransactions), transactions/(1+i))
			for j, aborted := range partition.AbortedTransactions {
				equal(c, "first offset", aborted.FirstOffset, int64(2*j))
			}
			bytes += len(partition.RecordBatches)
		}
		return c.repeat(encode(request, 0), first), bytes
	}
}

func benchmark(b *testing.B, workloads []workload) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			trip, bytes := w.prepare(startOnRealDisk(b, "klamm.event.loops=1", "log.retention.check.interval.ms=1000"))
			b.SetBytes(int64(bytes))
			b.ReportAllocs()
			for b.Loop() {
				trip()
			}
		})
	}
}

func BenchmarkProduce(b *testing.B) { benchmark(b, produces) }

func BenchmarkFetch(b *testing.B) { benchmark(b, fetches) }
