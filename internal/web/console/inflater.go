package console

import (
	"net/http"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	maxInflatedBytes = 4 << 20
	// maxBatchParts counts records and headers, each of which takes some twenty times its least size once decoded.
	maxBatchParts = 250_000
)

var decompressor = kgo.DefaultDecompressor()

// An inflater bounds what a small reply turns into in the broker's own memory. It stops after the batch that reaches
// its limit, whose size the leader has bounded.
type inflater struct{ bytes int }

// Decompress implements kgo.Decompressor.
func (f *inflater) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.bytes >= maxInflatedBytes {
		return nil, errSpent
	}
	plain, err := decompressor.Decompress(compressed, codec)
	if f.bytes += len(plain); countParts(plain) > maxBatchParts {
		return nil, refusef(http.StatusUnprocessableEntity,
			"A batch here has more than %s records and headers. Read it with klamm consume.", count(maxBatchParts))
	}
	return plain, err
}

func countParts(records []byte) (parts int) {
	for all := (kbin.Reader{Src: records}); len(all.Src) > 0; {
		record := kbin.Reader{Src: all.VarintBytes()}
		record.Int8()        // attributes
		record.Varlong()     // time
		record.Varint()      // offset
		record.VarintBytes() // key
		record.VarintBytes() // value
		parts += 1 + max(0, int(record.Varint()))
	}
	return parts
}
