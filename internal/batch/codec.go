package batch

import "fmt"

// Codec is a way of compressing a batch's records, numbered as in its attributes.
type Codec int8

// The codecs of Kafka.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// ParseCodec returns the codec that a value of compression.type names. The value "producer" names none.
func ParseCodec(name string) (Codec, bool) {
	for codec := None; codec <= Zstd; codec++ {
		if codec.String() == name {
			return codec, true
		}
	}
	return None, false
}

// String returns the codec's name in compression.type.
func (c Codec) String() string {
	if c < None || c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}[c]
}
