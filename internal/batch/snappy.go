package batch

import (
	"bytes"
	"encoding/binary"

	"github.com/golang/snappy"
)

// Java clients and sarama frame snappy as the xerial library does: a magic and two version fields, then blocks that
// each follow a big-endian length. Other clients send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
	xerialLengthSize = 4
)

func isXerial(src []byte) bool {
	return len(src) >= xerialHeaderSize && bytes.HasPrefix(src, []byte(xerialMagic))
}

func decodeSnappy(dst, src []byte) (int, error) {
	if !isXerial(src) {
		return decodeSnappyBlock(dst, src)
	}
	size := 0
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < xerialLengthSize {
			return 0, errCutShort
		}
		end := xerialLengthSize + int64(binary.BigEndian.Uint32(src))
		if end > int64(len(src)) {
			return 0, errCutShort
		}
		n, err := decodeSnappyBlock(dst[size:], src[xerialLengthSize:end])
		if err != nil {
			return 0, err
		}
		size, src = size+n, src[end:]
	}
	return size, nil
}

// decodeSnappyBlock does not use klauspost/compress: its fast decoder also takes S2, which consumers cannot read, and
// its strict one takes twice as long as this.
func decodeSnappyBlock(dst, block []byte) (int, error) {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return 0, err
	}
	if n > len(dst) {
		return 0, errNoRoom
	}
	_, err = snappy.Decode(dst, block)
	return n, err
}
