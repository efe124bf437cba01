package load

import (
	"errors"
	"time"
)

// reader fetches stored data. It knows how many batches fit in a reply, so it can ask before the last has come.
type reader struct {
	*fetcher
	ends   []int64 // like partitions
	stride int64   // the records that a fetch gets of each partition
	// once stops the reader at the end of the data. Otherwise it starts again.
	once bool
	next []int64
}

func newReader(f *fetcher, s *stock, once bool) *reader {
	return &reader{
		fetcher: f, ends: append([]int64(nil), f.offsets...), once: once, next: make([]int64, len(f.offsets)),
		stride: int64(max(min(f.maxBytes, fetchMaxBytes/len(f.partitions))/s.largest, 1)) * s.records,
	}
}

func (r *reader) request(now time.Time) (bytes int, ok bool) {
	copy(r.offsets, r.next)
	for slot, end := range r.ends {
		ok = ok || r.next[slot] < end
		if r.next[slot] = min(r.next[slot]+r.stride, end); r.next[slot] == end && !r.once {
			r.next[slot] = 0
		}
	}
	if ok {
		r.ask(now, fetchWait)
	}
	return 0, ok
}

func (r *reader) response(time.Duration) (records, bytes int64, err error) {
	_, err = r.answer(func(_ int, data []byte) error {
		for b, rest := cutBatch(data); b != nil; b, rest = cutBatch(rest) {
			records, bytes = records+int64(b.Count()), bytes+int64(len(b))
		}
		return nil
	})
	if err == nil && records == 0 {
		err = errors.New("a fetch of stored data brought no records")
	}
	return records, bytes, err
}
