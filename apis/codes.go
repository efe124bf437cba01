package apis

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/replica"
)

func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	return replica.KafkaError(err).Code
}

// codeAt is codeOf for Produce and Fetch, whose oldest clients do not know KAFKA_STORAGE_ERROR.
func codeAt(err error, version, firstWithStorageError int16) int16 {
	code := codeOf(err)
	if code == kerr.KafkaStorageError.Code && version < firstWithStorageError {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
