package lag

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// maxColdBytes is how much one call may bring in from the disk. That then stays in the page cache, so the next
	// call gets further.
	maxColdBytes = 64 << 20
	// maxOpenedBytes is how much of batches one call may look into. Past it, headers must do.
	maxOpenedBytes = 16 << 20
	// windowBytes is how much is read to see a header.
	windowBytes = 4096
	// maxSkipped is how many batches with nothing for a consumer are passed for one offset.
	maxSkipped = 10_000
	// closeEnoughMillis is how far apart a batch's timestamps may be for its header to stand for all.
	closeEnoughMillis = 1000
)

var errTooFar = errors.New("the limit on reading is reached")

// A reader finds the timestamps for one call.
type reader struct {
	records                *batch.Validator
	mayBlock               bool
	coldBytes, openedBytes int64

	// The window is what is left of the latest read, since groups are often close to each other. It begins with the
	// first batch at or after from, or at least with its header.
	window batch.View
	log    *segstore.Log
	from   int64
	aborts []segstore.Abort
	buffer [windowBytes]byte
}

// nextTimestamp returns the timestamp of the first record from an offset up to the end, or peer.NoRecord. Markers and
// aborted records do not count, since many consumers never commit past the last of them.
func (r *reader) nextTimestamp(ctx context.Context, log *segstore.Log, offset, end int64) (int64, error) {
	for range maxSkipped {
		if offset = max(offset, log.Start()); offset >= end {
			return peer.NoRecord, nil
		}
		if !r.slideTo(log, offset) {
			if err := r.fill(ctx, log, offset, end); err != nil {
				return 0, err
			}
		}
		if r.window == nil { // compaction has left no batch before the end
			return peer.NoRecord, nil
		}
		if !r.window.IsControl() && r.window.Count() > 0 && !r.isAborted(r.window) {
			if timestamp, found, err := r.timestampIn(ctx, offset, end); found || err != nil {
				return max(timestamp, peer.NotKnown), err
			}
		}
		offset = r.window.NextOffset()
	}
	return 0, errTooFar
}

// slideTo reports whether the window reaches an offset's batch.
func (r *reader) slideTo(log *segstore.Log, offset int64) bool {
	if r.log != log || offset < r.from {
		return false
	}
	for r.window.CheckHeader() == nil {
		if offset < r.window.NextOffset() {
			return true
		}
		r.from, r.window = r.window.NextOffset(), r.window[min(r.window.Size(), len(r.window)):]
	}
	return false
}

func (r *reader) fill(ctx context.Context, log *segstore.Log, offset, end int64) (err error) {
	r.log, r.from, r.aborts = log, offset, nil
	query := segstore.Query{Offset: offset, Limit: end, MaxBytes: windowBytes, Aborts: &r.aborts}
	if r.window, err = r.read(ctx, query, r.buffer[:]); r.window == nil && err == nil { // the first batch is larger
		query.AtLeastOne, query.HeaderOnly = true, true
		r.window, err = r.read(ctx, query, r.buffer[:])
	}
	return err
}

func (r *reader) isAborted(b batch.View) bool {
	return b.IsTransactional() && slices.ContainsFunc(r.aborts, func(a segstore.Abort) bool {
		return a.ProducerID == b.ProducerID() && a.First <= b.BaseOffset() && b.BaseOffset() < a.Marker
	})
}

// timestampIn looks for a record at or after an offset in the window's first batch.
func (r *reader) timestampIn(ctx context.Context, offset, end int64) (timestamp int64, found bool, err error) {
	header := r.window
	first, latest := header.FirstTimestamp(), header.MaxTimestamp()
	if header.IsLogAppendTime() {
		first = latest
	}
	atStart, intact := offset <= header.BaseOffset(), int64(header.Count()) == header.NextOffset()-header.BaseOffset()
	alike := first >= 0 && latest-first < closeEnoughMillis
	if atStart && intact || alike && (atStart || intact) || r.openedBytes >= maxOpenedBytes {
		return first, true, nil
	}
	whole, err := r.read(ctx, segstore.Query{Offset: offset, Limit: end, AtLeastOne: true}, nil)
	if err != nil {
		return 0, false, err
	}
	r.openedBytes += int64(len(whole))
	if whole == nil || whole.BaseOffset() != header.BaseOffset() {
		return 0, false, errors.New("compaction has changed the batch")
	}
	if err := whole.Verify(); err != nil {
		r.log.Suspect(offset)
		return 0, false, err
	}
	_, timestamp, found, err = r.records.Seek(whole, offset, math.MinInt64)
	return timestamp, found, err
}

// read returns as much as fits of the batches that a query finds, or nil. Without a buffer it returns them all: their
// size then comes from the index, since a header's may be rotten.
func (r *reader) read(ctx context.Context, q segstore.Query, buffer []byte) (batch.View, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	records, err := r.locate(q)
	defer records.Release()
	if err != nil || records.Length == 0 {
		return nil, err
	}
	if buffer == nil {
		buffer = make([]byte, records.Length)
	}
	b := batch.View(buffer[:min(int64(len(buffer)), records.Length)])
	if n, err := records.File.ReadAt(b, records.Position); n < len(b) {
		return nil, err
	}
	if err := b.CheckHeader(); err != nil {
		return nil, err
	}
	return b, nil
}

func (r *reader) locate(q segstore.Query) (records disk.Range, err error) {
	if records, _, err = r.log.Read(q); !r.mayBlock || !errors.Is(err, segstore.ErrWouldBlock) {
		return records, err
	}
	if r.coldBytes >= maxColdBytes {
		return records, errTooFar
	}
	q.MayBlock = true
	records, _, err = r.log.Read(q)
	r.coldBytes += records.Length
	return records, err
}
