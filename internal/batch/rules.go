package batch

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxRecordErrors bounds how many records a refusal names, and so the size of the reply.
const maxRecordErrors = 1000

// Rules is what a topic asks of the batches produced to it.
type Rules struct {
	MaxBytes int // of a whole batch, as it arrives and as it is stored
	// MaxRecordBytes limits each record of a compressed batch, measured after decompression; 0 is no limit.
	MaxRecordBytes int

	// Recompress stores every batch in Codec, at Level. Without it, a batch keeps its producer's codec.
	Recompress bool
	Codec      Codec
	Level      int // as in Kafka's compression.<codec>.level; 0 is the codec's default

	// LogAppendTime says that the caller replaces the timestamps. Without it, they must lie within the two limits.
	LogAppendTime                               bool
	TimestampBeforeMillis, TimestampAfterMillis int64

	RequireKeys bool
}

func (r *Rules) recompresses(b View) bool { return r.Recompress && r.Codec != b.Codec() }

// timestampRange returns the earliest and the latest timestamp that a record may have.
func (r *Rules) timestampRange(nowMillis int64) (earliest, latest int64) {
	if r.LogAppendTime {
		return math.MinInt64, math.MaxInt64
	}
	return nowMillis - r.TimestampBeforeMillis, nowMillis + min(r.TimestampAfterMillis, math.MaxInt64-nowMillis)
}

// checkRecords checks the uncompressed records of b, and returns their latest timestamp.
func (r *Rules) checkRecords(b View, data []byte, nowMillis int64) (maxTimestamp int64, err error) {
	s, err := walk(data, b.Count())
	if err != nil {
		return 0, err
	}
	if r.MaxRecordBytes > 0 && len(data) > r.MaxRecordBytes && b.Codec() != None {
		if err := r.checkRecordSizes(data); err != nil {
			return 0, err
		}
	}
	first := b.FirstTimestamp()
	low, high := first+s.minDelta, first+s.maxDelta
	if (low < first) != (s.minDelta < 0) || (high < first) != (s.maxDelta < 0) {
		return 0, refuse(kerr.InvalidTimestamp, "a record's timestamp does not fit in 64 bits")
	}
	if r.LogAppendTime && b.IsLogAppendTime() {
		return 0, refuse(kerr.InvalidTimestamp, "a producer may not set the timestamp type LogAppendTime")
	}
	if earliest, latest := r.timestampRange(nowMillis); low < earliest || high > latest || r.RequireKeys && s.lacksKey {
		err = r.blameRecords(first, data, nowMillis)
	}
	return max(high, noTimestamp), err
}

// checkRecordSizes measures well-formed records by the length that each states.
func (r *Rules) checkRecordSizes(data []byte) error {
	for records, index := (cursor{data: data}), 0; records.at < len(data); index++ {
		size := int(records.varint())
		if size > r.MaxRecordBytes {
			return refuse(kerr.InvalidRecord, "record %d has %d bytes uncompressed and max.decompressed.message.bytes is %d",
				index, size, r.MaxRecordBytes)
		}
		records.skip(size)
	}
	return nil
}

// blameRecords names the records that break a rule, among well-formed ones. There may be none, since a record need not
// have a timestamp. As in Kafka, a record has one fault at most, and any bad timestamp decides the code.
func (r *Rules) blameRecords(firstTimestamp int64, data []byte, nowMillis int64) error {
	earliest, latest := r.timestampRange(nowMillis)
	refusal := Error{Code: kerr.InvalidRecord}
	faults := 0
	for len(data) > 0 {
		var rec record
		rec, data, _ = readRecord(data)
		timestamp := firstTimestamp + rec.timestampDelta
		lacksKey := r.RequireKeys && rec.key == nil
		if !lacksKey {
			if timestamp == noTimestamp || earliest <= timestamp && timestamp <= latest {
				continue
			}
			refusal.Code = kerr.InvalidTimestamp
		}
		if faults++; faults > maxRecordErrors {
			continue
		}
		message := "a compacted topic takes no record without a key"
		if !lacksKey {
			message = describeTimestamp(timestamp, earliest, latest)
		}
		refusal.Records = append(refusal.Records, RecordError{Index: rec.offsetDelta, Message: message})
	}
	if faults == 0 {
		return nil
	}
	first := refusal.Records[0]
	refusal.Message = fmt.Sprintf("record %d: %s (records refused: %d)", first.Index, first.Message, faults)
	return new(refusal)
}

func describeTimestamp(timestamp, earliest, latest int64) string {
	if timestamp < earliest {
		return fmt.Sprintf("timestamp %d is before %d, the earliest that message.timestamp.before.max.ms allows",
			timestamp, earliest)
	}
	return fmt.Sprintf("timestamp %d is after %d, the latest that message.timestamp.after.max.ms allows",
		timestamp, latest)
}
