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
		s.add(rec.timestampDelta)
		s.lacksKey = s.lacksKey || !rec.hasKey
		data = rest
	}
	if s.count != int(count) {
		return s, refuse(kerr.InvalidRecord, "the batch holds %d records but gives its count as %d", s.count, count)
	}
	return s, nil
}

func (s *survey) add(timestampDelta int64) {
	s.count++
	if timestampDelta < s.minDelta {
		s.minDelta = timestampDelta
	}
	if timestampDelta > s.maxDelta {
		s.maxDelta = timestampDelta
	}
}

const (
	// shortBytes is the longest varint that skim reads: enough for a record of 1 MiB or a delta of 17 minutes.
	shortBytes = 3

	// skimWindow covers a record's attributes and its four varints before the key, so none needs a check of its own.
	skimWindow = 1 + 4*shortBytes
)

// skim is walk's fast path, and the broker's hottest loop. It passes the leading records that are valid and have only
// short varints, and returns the rest. It refuses nothing: whatever it stops at is for readRecord to judge.
func (s *survey) skim(data []byte) []byte {
	for len(data) >= skimWindow {
		length, at := shortVarint(data, 0)
		end := at + length>>1
		timestampDelta, at := shortVarint(data, at+1)
		offsetDelta, at := shortVarint(data, at)
		keyLength, at := shortVarint(data, at)
		if keyLength&1 == 0 {
			at += keyLength >> 1
		}
		if length&1 != 0 || offsetDelta != s.count<<1 || at+shortBytes > len(data) {
			break
		}
		valueLength, at := shortVarint(data, at)
		if valueLength&1 == 0 {
			at += valueLength >> 1
		}
		if length|timestampDelta|offsetDelta|keyLength|valueLength >= 1<<(7*shortBytes) || at >= end || end > len(data) {
			break
		}
		if (at+1 != end || data[at] != 0) && !areHeaders(data[at:end]) {
			break
		}
		s.add(int64(unzigzag(timestampDelta)))
		if keyLength&1 != 0 {
			s.lacksKey = true
		}
		data = data[end:]
	}
	return data
}

// shortVarint returns a varint still in zigzag form, where odd means negative, and the position after it. For one
// longer than shortBytes, the value has the bit 1<<(7*shortBytes) set.
func shortVarint(data []byte, at int) (value, next int) {
	value = int(data[at])
	if value < 0x80 {
		return value, at + 1
	}
	value += int(data[at+1])<<7 - 0x80
	if value < 0x4000 {
		return value, at + 2
	}
	return value + int(data[at+2])<<14 - 0x4000, at + 3
}
