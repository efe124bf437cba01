package batch

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// survey is what one pass over a producer's records learns: enough to tell whether any of them could break a rule.
type survey struct {
	count              int
	minDelta, maxDelta int64 // of the timestamps
	lacksKey           bool
}

// walk checks that data is count well-formed records with the offset deltas 0, 1, 2 and so on.
func walk(data []byte, count int32) (survey, error) {
	s := survey{minDelta: math.MaxInt64, maxDelta: math.MinInt64}
	for data = s.skim(data); len(data) > 0; data = s.skim(data) {
		rec, rest, ok := readRecord(data)
		if !ok {
			return s, refuse(kerr.InvalidRecord, "record %d is malformed: its fields do not fit its length", s.count)
		}
		if int(rec.offsetDelta) != s.count {
			return s, refuse(kerr.InvalidRecord, "record %d has the offset delta %d", s.count, rec.offsetDelta)
		}
		s.count++
		s.note(rec.timestampDelta)
		s.lacksKey = s.lacksKey || rec.key == nil
		data = rest
	}
	if s.count != int(count) {
		return s, refuse(kerr.InvalidRecord, "the batch holds %d records but gives its count as %d", s.count, count)
	}
	return s, nil
}

func (s *survey) note(timestampDelta int64) {
	s.minDelta, s.maxDelta = min(s.minDelta, timestampDelta), max(s.maxDelta, timestampDelta)
}

const (
	// shortBytes is the longest varint that skim reads: enough for a record of 1 MiB or a delta of 17 minutes.
	shortBytes = 3

	// notShort stands for a longer varint. As a length it overruns any batch.
	notShort = 1 << 40

	// skimBytes is how far skim looks ahead: a record's attributes and its four varints before the key.
	skimBytes = 1 + 4*shortBytes
)

// skim is walk's fast path, and the broker's hottest loop. It passes the leading records that are valid and whose
// varints are all short, and returns the rest. It refuses nothing: whatever it stops at is for readRecord to judge.
func (s *survey) skim(data []byte) []byte {
	start, size := uint(0), uint(len(data))
	notedDelta := uint(math.MaxUint) // neighbours mostly share a timestamp
	for start+skimBytes <= size {
		length, at := shortVarint(data, start)
		end := at + length>>1
		if length&1 != 0 || end > size {
			break
		}
		timestampDelta, at := shortVarint(data, at+1)
		offsetDelta, at := shortVarint(data, at)
		if offsetDelta != uint(s.count)<<1 {
			break
		}
		keyLength, at := shortVarint(data, at)
		if keyLength&1 != 0 {
			s.lacksKey = true
		} else {
			at += keyLength >> 1
		}
		if at+shortBytes > size {
			break
		}
		valueLength, at := shortVarint(data, at)
		if at = skipShort(at, valueLength); at >= end {
			break
		}
		if data[at] != 0 {
			at = skimHeaders(data, at)
		} else {
			at++
		}
		if at != end {
			break
		}
		if timestampDelta != notedDelta {
			if timestampDelta == notShort {
				break
			}
			s.note(int64(unzigzag(int(timestampDelta))))
			notedDelta = timestampDelta
		}
		s.count++
		start = end
	}
	return data[start:]
}

// skimHeaders returns the position after a record's headers, or notShort if they are not for skim.
func skimHeaders(data []byte, at uint) uint {
	count, size := uint(data[at]), uint(len(data))
	if count&0x81 != 0 {
		return notShort
	}
	for at++; count > 0; count -= 2 {
		if at+shortBytes > size {
			return notShort
		}
		length, next := shortVarint(data, at)
		if at = next + length>>1; length&1 != 0 || at+shortBytes > size {
			return notShort
		}
		length, next = shortVarint(data, at)
		at = skipShort(next, length)
	}
	return at
}

// skipShort returns the position after a field that may be null.
func skipShort(at, length uint) uint {
	if length&1 != 0 {
		return at
	}
	return at + length>>1
}

// shortVarint returns a varint of up to three bytes, and the position after it. The value is still in zigzag form:
// doubled, and odd if negative.
func shortVarint(data []byte, at uint) (value, next uint) {
	value = uint(data[at])
	if value >= 0x80 {
		at++
		if value += uint(data[at])<<7 - 0x80; value >= 0x4000 {
			at++
			if value += uint(data[at])<<14 - 0x4000; value >= 0x200000 {
				value = notShort
			}
		}
	}
	return value, at + 1
}
