package console

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// FuzzCountParts wants no fewer parts counted than a client decodes. A mirror stores records that nobody has checked.
func FuzzCountParts(f *testing.F) {
	withHeaders := batchtest.Record{Value: []byte("v"), Headers: make([]batchtest.Header, 3)}.AppendTo(nil, 0)
	negativeHeaders := batchtest.Record{}.AppendTo(nil, 1)
	binary.PutVarint(negativeHeaders[len(negativeHeaders)-1:], -60)
	f.Add(withHeaders)
	f.Add(slices.Concat(withHeaders, negativeHeaders))
	f.Fuzz(func(t *testing.T, records []byte) {
		decoded := 0
		for rest := records; len(rest) > 0; {
			var record kmsg.Record
			length, n := binary.Varint(rest)
			if n <= 0 || length < 0 || length > int64(len(rest)-n) || record.ReadFrom(rest[:n+int(length)]) != nil {
				break
			}
			decoded, rest = decoded+1+len(record.Headers), rest[n+int(length):]
		}
		if counted := countParts(records); counted < decoded {
			t.Fatalf("counted %d parts, and a client decodes %d", counted, decoded)
		}
	})
}
