package load

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func stocked(t rapid.TB, shape workload.Shape) *stock {
	s, err := newStock(shape)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStampedBatchIsOneThatAClientReads(t *testing.T) {
	for codec := range batch.Zstd + 1 {
		s := stocked(t, workload.Shape{RecordBytes: 70, KeyBytes: 9, BatchBytes: 2000, Codec: codec})
		rapid.Check(t, func(t *rapid.T) {
			b := &s.batches[rapid.IntRange(0, len(s.batches)-1).Draw(t, "batch")]
			from := batch.Producer{ID: rapid.Int64().Draw(t, "id"), Epoch: rapid.Int16().Draw(t, "epoch")}
			millis, sequence := rapid.Int64Range(0, 1<<42).Draw(t, "millis"), rapid.Int32().Draw(t, "sequence")
			view := batch.View(append(s.appendHeader(nil, b, millis, from, sequence), b.body...))
			records, err := batchtest.Read(view)
			if err != nil || int64(len(records)) != s.records || len(view) > 2000 {
				t.Fatalf("%d of %d records in %d bytes: %v", len(records), s.records, len(view), err)
			}
			last := records[len(records)-1]
			if view.Producer() != from || view.BaseSequence() != sequence || view.MaxTimestamp() != millis ||
				last.Timestamp != millis || last.Codec != codec || len(last.Key) != 9 || len(last.Value) != 70 {
				t.Fatalf("header % x, last record %+v", view[:batch.HeaderSize], last)
			}
		})
	}
}

func TestPayloadsShrinkToAboutAThird(t *testing.T) {
	for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
		s := stocked(t, workload.Shape{RecordBytes: 1024, BatchBytes: 16 << 10, Codec: codec})
		if ratio := float64(s.records*1024) / float64(s.largest); ratio < 2.3 || ratio > 5 {
			t.Errorf("%s shrinks them %.1f times", codec, ratio)
		}
	}
}

// looped is a connection that takes any request, and gives one reply again and again.
type looped struct {
	net.Conn
	reply []byte
	id    int32
}

func (l *looped) Read(into []byte) (int, error) {
	l.id++
	frame := kbin.AppendInt32(kbin.AppendInt32(into[:0], int32(4+len(l.reply))), l.id)
	return len(append(frame, l.reply...)), nil
}

func (*looped) SetReadDeadline(time.Time) error  { return nil }
func (*looped) SetWriteDeadline(time.Time) error { return nil }

func answering(body []byte) *conn {
	socket := &looped{reply: append([]byte{noTags}, body...)}
	return &conn{socket: socket, out: bufio.NewWriter(io.Discard), in: bufio.NewReaderSize(socket, readBufferBytes)}
}

func produced() []byte {
	return (&kmsg.ProduceResponse{Version: produceVersion, Topics: []kmsg.ProduceResponseTopic{{
		Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{{}},
	}}}).AppendTo(nil)
}

func fetched() []byte {
	records := batchtest.Batch{Records: batchtest.Values("a", "b")}.Bytes()
	return (&kmsg.FetchResponse{Version: fetchVersion, Topics: []kmsg.FetchResponseTopic{{
		Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: bytes.Repeat(records, 2)}},
	}}}).AppendTo(nil)
}

func bothKinds(s *stock, toProducer, toReader []byte) (*producer, *reader) {
	f := &fetcher{conn: answering(toReader), partitions: []int32{0}, offsets: []int64{1000}, told: []int64{0}}
	return newProducer(answering(toProducer), s, "t", 1, []int32{0}), newReader(f, s, false)
}

func TestARequestAndItsReplyAllocateNothing(t *testing.T) {
	p, r := bothKinds(stocked(t, small().Shape), produced(), fetched())
	for _, each := range []traffic{p, r} {
		if allocations := testing.AllocsPerRun(100, func() {
			p.ends[0] = 0
			each.request(time.Now())
			if _, _, err := each.response(0); err != nil {
				t.Fatal(err)
			}
		}); allocations != 0 {
			t.Errorf("%T allocates %v times", each, allocations)
		}
	}
}

func TestAnOffsetThatIsAcknowledgedTwiceFails(t *testing.T) {
	p, _ := bothKinds(stocked(t, small().Shape), produced(), nil)
	if _, _, err := p.response(0); err != nil {
		t.Fatal(err)
	}
	_, _, err := p.response(0)
	wantError(t, err, "before the end of an earlier one")
}

func TestSequencesWrapAsKafkaExpects(t *testing.T) {
	p, _ := bothKinds(stocked(t, small().Shape), nil, nil)
	p.identity.ID, p.sequences[0] = 7, math.MaxInt32
	first, second := p.takeSequence(0), p.takeSequence(0)
	if first != math.MaxInt32 || second != int32(p.stock.records-1) {
		t.Errorf("batches of %d records start at %d and %d", p.stock.records, first, second)
	}
}

func TestAnUnboundedProducerWaitsForFollowersNowAndThen(t *testing.T) {
	p := newProducer(nil, nil, "t", 1, []int32{0, 1})
	p.settleBytes = 400
	var acks []int16
	for range 8 {
		acks = append(acks, p.takeAcks(100))
	}
	if want := []int16{1, 1, 1, -1, -1, 1, 1, -1}; !slices.Equal(acks, want) {
		t.Errorf("acks %v, want %v", acks, want)
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(produced())
	f.Add(fetched())
	s := stocked(f, small().Shape)
	f.Fuzz(func(t *testing.T, body []byte) {
		body = body[:min(len(body), readBufferBytes/2)]
		p, r := bothKinds(s, body, body)
		if records, _, err := p.response(0); err == nil && records != s.records {
			t.Errorf("%d records acknowledged of %d", records, s.records)
		}
		if _, size, err := r.response(0); err == nil && size > int64(len(body)) {
			t.Errorf("%d bytes of batches in a reply of %d", size, len(body))
		}
	})
}
