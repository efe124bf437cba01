package batch

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Keyed is what compaction needs to know of a record.
type Keyed struct {
	Offset int64
	// Key is nil if it is null, and valid only during the call that is given it.
	Key       []byte
	Tombstone bool
}

// Sieve takes records out of stored batches. It is for one goroutine, and its zero value is ready.
type Sieve struct {
	workspace
	kept, out []byte
}

// Filter shows each record of a whole batch to a function, and returns the batch with those that it keeps, byte for
// byte and in the same codec. That is b itself if it keeps all, and otherwise valid until the next call.
func (s *Sieve) Filter(b View, keep func(Keyed) bool) (View, error) {
	// The batch was admitted under a limit that may have been lowered since.
	data, err := s.records(b, math.MaxInt32)
	if err != nil {
		return nil, refuse(kerr.CorruptMessage, "the %v batch cannot be decompressed: %v", b.Codec(), err)
	}
	var seen, kept int32
	for rest := data; len(rest) > 0; seen++ {
		rec, after, ok := readRecord(rest)
		if !ok || rec.offsetDelta < 0 || rec.offsetDelta > b.lastOffsetDelta() {
			return nil, refuse(kerr.CorruptMessage, "record %d is malformed", seen)
		}
		switch keeps := keep(Keyed{b.BaseOffset() + int64(rec.offsetDelta), rec.key, !rec.hasValue}); {
		case keeps && kept < seen:
			s.kept = append(s.kept, rest[:len(rest)-len(after)]...)
			kept++
		case keeps:
			kept++
		case kept == seen: // nothing is copied before the first record that goes
			s.kept = append(s.kept[:0], data[:len(data)-len(rest)]...)
		}
		rest = after
	}
	switch {
	case seen != b.Count():
		return nil, refuse(kerr.CorruptMessage, "the batch holds %d records but gives its count as %d", seen, b.Count())
	case kept == seen:
		return b, nil
	case kept == 0:
		return s.Empty(b), nil
	}
	encode, err := s.encoder(encodingOf(&Rules{Codec: b.Codec()}))
	if err == nil {
		s.out, err = encode(append(s.out[:0], b[:HeaderSize]...), s.kept)
	}
	if err != nil {
		return nil, fmt.Errorf("compressing with %v: %w", b.Codec(), err)
	}
	return View(s.out).holding(kept), nil
}

// Empty returns a batch's header with no records, valid until the next call. It names no codec, since clients would
// look for a stream.
func (s *Sieve) Empty(b View) View {
	s.out = append(s.out[:0], b[:HeaderSize]...)
	s.out[flagsAt] &^= codecMask
	return View(s.out).holding(0)
}

func (v View) holding(count int32) View {
	v.putInt32(lengthAt, int32(len(v)-leaderEpochAt))
	v.putInt32(countAt, count)
	v.seal()
	return v
}

// LeaveTransaction makes a whole batch one that needs no marker, and renews the checksum.
func (v View) LeaveTransaction() {
	v[flagsAt] &^= transactionalFlag
	v.seal()
}
