// Package batch reads, checks and amends Kafka's magic-v2 record batches where they lie.
package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// HeaderSize is the number of bytes in a batch before its first record.
const HeaderSize = 61

// Where each header field starts. The length counts from leaderEpochAt, and the checksum covers from attributesAt.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57
)

// The attributes are 16 bits, and every assigned one is in the low byte.
const (
	flagsAt = attributesAt + 1

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

const (
	magic       = 2
	noTimestamp = -1
	noSequence  = -1
)

// View is a batch read in place. Only Verify and SetLogAppendTime need more of it than the first HeaderSize bytes.
type View []byte

// BaseOffset is the offset that the records' offset deltas count from.
func (v View) BaseOffset() int64 { return v.int64At(baseOffsetAt) }

// LastOffset is the last offset the batch covers, even if compaction has removed that record.
func (v View) LastOffset() int64 { return v.BaseOffset() + int64(v.lastOffsetDelta()) }

// NextOffset is the first offset after the batch.
func (v View) NextOffset() int64 { return v.LastOffset() + 1 }

// Size is the size of the whole batch, as its length field gives it.
func (v View) Size() int { return leaderEpochAt + int(v.int32At(lengthAt)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (v View) LeaderEpoch() int32 { return v.int32At(leaderEpochAt) }

// FirstTimestamp is the time that the records' timestamp deltas count from.
func (v View) FirstTimestamp() int64 { return v.int64At(firstTimestampAt) }

// MaxTimestamp is the latest time of any record, or the time of every record if IsLogAppendTime.
func (v View) MaxTimestamp() int64 { return v.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (v View) ProducerID() int64 { return v.int64At(producerIDAt) }

// ProducerEpoch tells the incarnations of one producer id apart.
func (v View) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(v[producerEpochAt:])) }

// BaseSequence is the sequence number of the first record, or -1 if there is none.
func (v View) BaseSequence() int32 { return v.int32At(baseSequenceAt) }

// LastSequence is the sequence number at LastOffset, or -1 if there is none. Sequences wrap from 2^31-1 to 0.
func (v View) LastSequence() int32 {
	base := v.BaseSequence()
	if base == noSequence {
		return noSequence
	}
	return (base + v.lastOffsetDelta()) & math.MaxInt32
}

// Count is the number of records.
func (v View) Count() int32 { return v.int32At(countAt) }

// Codec is how the records are compressed.
func (v View) Codec() Codec { return Codec(v[flagsAt] & codecMask) }

// IsTransactional reports whether the batch belongs to a transaction.
func (v View) IsTransactional() bool { return v[flagsAt]&transactionalFlag != 0 }

// IsControl reports whether the batch holds a marker, which consumers do not deliver.
func (v View) IsControl() bool { return v[flagsAt]&controlFlag != 0 }

// IsLogAppendTime reports whether the broker's clock overrides the records' own timestamps.
func (v View) IsLogAppendTime() bool { return v[flagsAt]&logAppendTimeFlag != 0 }

// SetBaseOffset moves the batch in the log. The checksum does not cover this field.
func (v View) SetBaseOffset(offset int64) { v.putInt64(baseOffsetAt, offset) }

// SetLeaderEpoch records which leader appends the batch. The checksum does not cover this field.
func (v View) SetLeaderEpoch(epoch int32) { v.putInt32(leaderEpochAt, epoch) }

// SetLogAppendTime gives every record the same time, and renews the checksum.
func (v View) SetLogAppendTime(millis int64) {
	v[flagsAt] |= logAppendTimeFlag
	v.putInt64(maxTimestampAt, millis)
	v.seal()
}

// CheckHeader reports whether v starts with a plausible header. The records need not be there.
func (v View) CheckHeader() error {
	switch {
	case len(v) < HeaderSize:
		return refuse(kerr.CorruptMessage, "%d bytes are too few for a batch header of %d", len(v), HeaderSize)
	case v[magicAt] != magic:
		return refuse(kerr.CorruptMessage, "the batch has magic %d, not %d", int8(v[magicAt]), magic)
	case v.Size() < HeaderSize:
		return refuse(kerr.CorruptMessage, "the batch gives its size as %d bytes, less than its header", v.Size())
	case v.lastOffsetDelta() < 0:
		return refuse(kerr.CorruptMessage, "the batch has the negative last offset delta %d", v.lastOffsetDelta())
	}
	return nil
}

// Verify reports whether v is exactly one batch, with the right checksum.
func (v View) Verify() error {
	if len(v) < HeaderSize {
		return v.CheckHeader()
	}
	if len(v) != v.Size() {
		return refuse(kerr.CorruptMessage, "the batch has %d bytes but gives its size as %d", len(v), v.Size())
	}
	if stored, computed := uint32(v.int32At(checksumAt)), v.checksum(); stored != computed {
		return refuse(kerr.CorruptMessage, "the batch has checksum %08x but its bytes give %08x", stored, computed)
	}
	return nil
}

func (v View) lastOffsetDelta() int32 { return v.int32At(lastOffsetDeltaAt) }

// checksum relies on MakeTable returning the standard library's one shared, hardware-backed table.
func (v View) checksum() uint32 {
	return crc32.Checksum(v[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

func (v View) seal() { v.putInt32(checksumAt, int32(v.checksum())) }

func (v View) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(v[at:])) }

func (v View) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(v[at:])) }

func (v View) putInt32(at int, n int32) { binary.BigEndian.PutUint32(v[at:], uint32(n)) }

func (v View) putInt64(at int, n int64) { binary.BigEndian.PutUint64(v[at:], uint64(n)) }
