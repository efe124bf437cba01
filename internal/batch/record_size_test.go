package batch_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func TestRecordSizeLimitHoldsInsideCompressedBatchesOnly(t *testing.T) {
	const recordBytes = 107 // a value of 100 bytes, its length and five fields of one byte
	for codec := batch.None; codec <= batch.Zstd; codec++ {
		produced, rules := plain(batchtest.Values("small", strings.Repeat("x", 100), "small")...), lenient()
		produced.Codec, rules.MaxRecordBytes = codec, recordBytes
		if _, err := admit(produced.Bytes(), rules); err != nil {
			t.Errorf("%v, at the limit: %v", codec, err)
		}
		rules.MaxRecordBytes--
		if _, err := admit(produced.Bytes(), rules); codec != batch.None {
			wantRefusal(t, err, kerr.InvalidRecord, "record 1 has 107 bytes")
		} else if err != nil {
			t.Errorf("uncompressed: %v", err)
		}
	}
}
