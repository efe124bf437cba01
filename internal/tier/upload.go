package tier

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/segstore"
)

const scanBytes = 256 << 10

// upload copies a sealed segment from an offset on. Every transaction in it must be decided, so that its aborts are
// all known.
func (t *Tier) upload(ctx context.Context, log *segstore.Log, from int64, local segstore.Segment, name string) (segment, error) {
	records, err := log.ReadBatches(&segstore.Cursor{Offset: from}, math.MaxUint32)
	defer records.Release()
	if err != nil {
		return segment{}, err
	}
	body := &indexer{
		log:     log,
		source:  bufio.NewReaderSize(io.NewSectionReader(records.File, records.Position, records.Length), int(min(scanBytes, records.Length))),
		left:    records.Length,
		segment: segment{Name: name, Base: from, End: from, MaxTimestamp: -1, Newest: local.Newest},
	}
	if err := t.putStream(ctx, name+recordsSuffix, body, records.Length); err != nil {
		return segment{}, err
	}
	s := body.segment
	if s.End != local.End {
		return s, fmt.Errorf("the segment that ends at offset %d has changed during its upload", local.End)
	}
	aborts, err := log.Aborted(s.Base, s.End)
	if err != nil {
		return s, err
	}
	for _, a := range aborts {
		body.index.Aborts = append(body.index.Aborts, [3]int64{a.ProducerID, a.First, a.Marker})
	}
	if producers := log.ProducersBelow(s.End); producers != nil {
		s.Producers = true
		if err := t.putDocument(ctx, producersDocument, name+producersSuffix, producers); err != nil {
			return s, err
		}
	}
	return s, t.putDocument(ctx, indexDocument, name+indexSuffix, &body.index)
}

// indexer passes a segment's batches on, and describes them on the way. It checks each, since a copy of rot would
// get a good checksum and then replace the replicas that are sound.
type indexer struct {
	log     *segstore.Log
	source  io.Reader
	left    int64
	batch   batch.View
	unsent  []byte
	segment segment
	index   index
}

func (x *indexer) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		if len(x.unsent) == 0 {
			err = x.next()
		}
		copied := copy(buffer[n:], x.unsent)
		n, x.unsent = n+copied, x.unsent[copied:]
	}
	return n, err
}

func (x *indexer) next() error {
	if x.left == 0 {
		return io.EOF
	}
	if err := x.readBatch(); err != nil {
		x.log.Suspect(x.segment.End)
		return fmt.Errorf("the local segment is %w after offset %d: %v", disk.ErrCorrupt, x.segment.End, err) //nolint:errorlint // an EOF must not show
	}
	x.note(x.batch)
	x.unsent, x.left = x.batch, x.left-int64(len(x.batch))
	return nil
}

func (x *indexer) readBatch() error {
	b := slices.Grow(x.batch[:0], batch.HeaderSize)[:batch.HeaderSize]
	if _, err := io.ReadFull(x.source, b); err != nil {
		return err
	}
	if err := b.CheckHeader(); err != nil {
		return err
	}
	if int64(b.Size()) > x.left {
		return fmt.Errorf("a batch has offset %d and %d bytes", b.BaseOffset(), b.Size())
	}
	x.batch = slices.Grow(b, b.Size()-len(b))[:b.Size()]
	if _, err := io.ReadFull(x.source, x.batch[batch.HeaderSize:]); err != nil {
		return err
	}
	return x.log.CheckBatch(x.batch, x.segment.End)
}

func (x *indexer) note(b batch.View) {
	s, blocks, size := &x.segment, x.index.Blocks, int64(len(b))
	if s.Bytes == 0 { // records may have been deleted up to the middle of a batch
		s.Base = min(s.Base, b.BaseOffset())
		s.End = s.Base
	}
	if n := len(s.Epochs); n == 0 || s.Epochs[n-1].Epoch < b.LeaderEpoch() {
		s.Epochs = append(s.Epochs, epochStart{b.LeaderEpoch(), s.End})
	}
	if n := len(blocks); n == 0 || blocks[n-1].Bytes+size > blockBytes {
		blocks = append(blocks, block{Base: s.End, Position: s.Bytes, MaxTimestamp: -1})
	}
	last := &blocks[len(blocks)-1]
	last.End, last.Bytes, last.MaxTimestamp = b.NextOffset(), last.Bytes+size, max(last.MaxTimestamp, b.MaxTimestamp())
	last.Checksum = crc32.Update(last.Checksum, castagnoli, b)
	s.End, s.Bytes, s.MaxTimestamp, x.index.Blocks = last.End, s.Bytes+size, max(s.MaxTimestamp, last.MaxTimestamp), blocks
}
