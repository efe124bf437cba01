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
	last                   heading // groups are often in the same batch
}

// A heading is what is known of the first batch at or after an offset, without its records.
type heading struct {
	log     *segstore.Log
	from    int64
	header  batch.View
	aborted bool
}

// nextTimestamp returns the timestamp of the first record from an offset up to the end, or peer.NoRecord. Markers and
// aborted records do not count, since many consumers never commit past the last of them.
func (r *reader) nextTimestamp(ctx context.Context, log *segstore.Log, offset, end int64) (int64, error) {
	for range maxSkipped {
		if offset = max(offset, log.Start()); offset >= end {
			return peer.NoRecord, nil
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if err := r.moveTo(log, offset, end); err != nil {
			return 0, err
		}
		header := r.last.header
		if header == nil {
			return peer.NoRecord, nil
		}
		if !header.IsControl() && header.Count() > 0 && !r.last.aborted {
			if timestamp, found, err := r.timestampIn(offset, end); found || err != nil {
				return max(timestamp, peer.NotKnown), err
			}
		}
		offset = header.NextOffset()
	}
	return 0, errTooFar
}

// moveTo sets the last heading. It has no header if compaction has left no batch before the end.
func (r *reader) moveTo(log *segstore.Log, offset, end int64) error {
	if last := r.last; last.log == log && last.header != nil && last.from <= offset && offset < last.header.NextOffset() {
		return nil
	}
	var aborts []segstore.Abort
	header, err := r.read(log, segstore.Query{Offset: offset, Limit: end, Aborts: &aborts}, batch.HeaderSize)
	if err != nil {
		return err
	}
	aborted := header != nil && header.IsTransactional() && slices.ContainsFunc(aborts, func(a segstore.Abort) bool {
		return a.ProducerID == header.ProducerID() && a.First <= header.BaseOffset() && header.BaseOffset() < a.Marker
	})
	r.last = heading{log, offset, header, aborted}
	return nil
}

// timestampIn looks for a record at or after an offset in the batch of the last heading.
func (r *reader) timestampIn(offset, end int64) (timestamp int64, found bool, err error) {
	header := r.last.header
	first, latest := header.FirstTimestamp(), header.MaxTimestamp()
	if header.IsLogAppendTime() {
		first = latest
	}
	atStart, intact := offset <= header.BaseOffset(), int64(header.Count()) == header.NextOffset()-header.BaseOffset()
	alike := first >= 0 && latest-first < closeEnoughMillis
	if atStart && intact || alike && (atStart || intact) || r.openedBytes >= maxOpenedBytes {
		return first, true, nil
	}
	whole, err := r.read(r.last.log, segstore.Query{Offset: offset, Limit: end}, int64(header.Size()))
	if err != nil {
		return 0, false, err
	}
	if whole == nil || whole.Size() != len(whole) {
		return 0, false, errors.New("compaction has changed the batch")
	}
	r.openedBytes += int64(len(whole))
	_, timestamp, found, err = r.records.Seek(whole, offset, math.MinInt64)
	return timestamp, found, err
}

// read returns the beginning of the first batch that a query finds, or nil.
func (r *reader) read(log *segstore.Log, q segstore.Query, length int64) (batch.View, error) {
	records, err := r.locate(log, q)
	defer records.Release()
	if err != nil || records.Length == 0 {
		return nil, err
	}
	b := make(batch.View, min(length, records.Length))
	if n, err := records.File.ReadAt(b, records.Position); n < len(b) {
		return nil, err
	}
	if err := b.CheckHeader(); err != nil {
		return nil, err
	}
	return b, nil
}

func (r *reader) locate(log *segstore.Log, q segstore.Query) (records disk.Range, err error) {
	q.AtLeastOne = true
	if records, _, err = log.Read(q); !r.mayBlock || !errors.Is(err, segstore.ErrWouldBlock) {
		return records, err
	}
	if r.coldBytes >= maxColdBytes {
		return records, errTooFar
	}
	q.MayBlock = true
	records, _, err = log.Read(q)
	r.coldBytes += records.Length
	return records, err
}
