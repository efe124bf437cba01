package apis

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/segstore"
)

// kafkaError is the one place where an error of a partition becomes a code for clients.
func kafkaError(err error) *kerr.Error {
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, segstore.ErrOutOfRange):
		return kerr.OffsetOutOfRange
	case errors.Is(err, segstore.ErrOutOfOrder):
		return kerr.OutOfOrderSequenceNumber
	case errors.Is(err, segstore.ErrStaleEpoch):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, segstore.ErrRemoved):
		return kerr.NotLeaderForPartition
	default:
		return kerr.KafkaStorageError
	}
}

func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	return kafkaError(err).Code
}

// codeAt is codeOf for Produce and Fetch, whose oldest clients do not know KAFKA_STORAGE_ERROR.
func codeAt(err error, version, firstWithStorageError int16) int16 {
	code := codeOf(err)
	if code == kerr.KafkaStorageError.Code && version < firstWithStorageError {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
