package broker

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Seal encodes a batch with its true length and checksum. The suites cannot use batchtest, which links the product's code.
func Seal(batch kmsg.RecordBatch) []byte {
	const lengthEnd, checksumEnd = 12, 21
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthEnd-4:], uint32(len(raw)-lengthEnd))
	binary.BigEndian.PutUint32(raw[checksumEnd-4:], crc32.Checksum(raw[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}
