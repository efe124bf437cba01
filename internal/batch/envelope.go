package batch

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// minLegacySize is the size of the smallest message of magic 0, below which a length is corrupt in every format.
const minLegacySize = 26

// checkEnvelope finds the one batch in a Produce request's records field, and checks all of it but its records.
// Where a batch has several faults, the order of the checks gives the code that Kafka gives.
func checkEnvelope(records []byte, maxBytes int) (View, error) {
	b, err := onlyBatch(records)
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Unframed = true
		return nil, refusal
	}
	if b.BaseOffset() != 0 {
		return nil, refuse(kerr.InvalidRecord, "a produced batch must have the base offset 0, not %d", b.BaseOffset())
	}
	if len(b) > maxBytes {
		return nil, refuse(kerr.MessageTooLarge, "the batch has %d bytes, but max.message.bytes is %d", len(b), maxBytes)
	}
	if err := b.Verify(); err != nil {
		return nil, err
	}
	return b, checkProducerFields(b)
}

// onlyBatch drops bytes that follow the batch without making a whole second one, as Kafka does.
func onlyBatch(records []byte) (View, error) {
	b, err := leadingBatch(records)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, refuse(kerr.InvalidRecord, "the %d bytes of records hold no whole batch", len(records))
	case b[magicAt] != magic:
		return nil, refuse(kerr.InvalidRecord,
			"the records have magic %d, but only magic %d is accepted: set the client to Kafka 0.11 or later",
			b[magicAt], magic)
	}
	second, err := leadingBatch(records[len(b):])
	if second != nil {
		err = refuse(kerr.InvalidRecord, "a Produce request may hold only one batch for each partition")
	}
	return b, err
}

// leadingBatch returns the batch or legacy message that data starts with, or nil if that is cut short.
func leadingBatch(data View) (View, error) {
	switch {
	case len(data) < leaderEpochAt:
		return nil, nil
	case data.Size() < minLegacySize:
		return nil, refuse(kerr.CorruptMessage, "a batch gives its size as %d bytes, less than its header", data.Size())
	case len(data) > magicAt && data[magicAt] > magic:
		return nil, refuse(kerr.CorruptMessage, "a batch has the unknown magic %d", int8(data[magicAt]))
	case len(data) < data.Size():
		return nil, nil
	}
	return data[:data.Size()], nil
}

func checkProducerFields(b View) error {
	idempotent := b.ProducerID() >= 0
	switch {
	case b.Codec() > Zstd:
		return refuse(kerr.UnknownServerError, "the batch is compressed with the unknown %v", b.Codec())
	case b.Count() <= 0:
		return refuse(kerr.InvalidRecord, "a produced batch must hold a record, but its count is %d", b.Count())
	case b.lastOffsetDelta() != b.Count()-1:
		return refuse(kerr.InvalidRecord, "the last offset delta %d does not fit a count of %d records",
			b.lastOffsetDelta(), b.Count())
	case b.IsControl():
		return refuse(kerr.InvalidRecord, "clients may not write control batches")
	case b.IsTransactional() && !idempotent:
		return refuse(kerr.InvalidRecord, "a transactional batch must have a producer id")
	case idempotent && b.BaseSequence() < 0:
		return refuse(kerr.InvalidRecord, "producer %d sent the negative sequence %d", b.ProducerID(), b.BaseSequence())
	case idempotent && b.ProducerEpoch() < -1:
		return refuse(kerr.InvalidProducerEpoch, "producer %d sent the epoch %d", b.ProducerID(), b.ProducerEpoch())
	}
	return nil
}
