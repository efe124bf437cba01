package batch

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/pierrec/lz4/v4"
)

// The LZ4 frame is read here, and only its blocks by the library. The library's frame reader copies each block twice
// through buffers of up to 4 MiB, and accepts frames that Java consumers cannot read: linked, legacy or several.
const (
	lz4Magic = 0x184d2204

	lz4FixedFlagsMask      = 0xe3
	lz4FixedFlags          = 0x60 // version 1, independent blocks, no dictionary
	lz4BlockChecksumFlag   = 0x10
	lz4ContentSizeFlag     = 0x08
	lz4ContentChecksumFlag = 0x04

	lz4StoredBit = 1 << 31 // in a block's length: the block is not compressed
	lz4WordSize  = 4       // of the magic, a block's length and a checksum
	lz4MaxRatio  = 255
)

// lz4Frame is the part of a frame that is still to be read, and what its header said.
type lz4Frame struct {
	rest          []byte
	flags         byte
	maxBlockBytes int
}

func decodeLZ4(dst, src []byte) (int, error) {
	frame, err := openLZ4Frame(src)
	if err != nil {
		return 0, err
	}
	for size := 0; ; {
		length, ok := frame.word()
		if !ok {
			return 0, errCutShort
		}
		if length == 0 {
			return size, frame.finish()
		}
		n, err := frame.decodeBlock(dst[size:], length)
		if err != nil {
			return 0, err
		}
		size += n
	}
}

func openLZ4Frame(src []byte) (lz4Frame, error) {
	frame := lz4Frame{rest: src}
	descriptorSize := 2
	if magic, _ := frame.word(); magic != lz4Magic || len(frame.rest) < descriptorSize {
		return frame, errors.New("it does not start with a frame header")
	}
	frame.flags = frame.rest[0]
	blockSizeCode := frame.rest[1]
	if frame.flags&lz4ContentSizeFlag != 0 {
		descriptorSize += 8
	}
	switch {
	case frame.flags&lz4FixedFlagsMask != lz4FixedFlags:
		return frame, errors.New("the frame must be of version 1, with independent blocks and no dictionary")
	case blockSizeCode&0xcf != 0x40: // 0x40, 0x50, 0x60 and 0x70 stand for 64 KiB, 256 KiB, 1 MiB and 4 MiB
		return frame, errors.New("the frame has an invalid block size")
	case len(frame.rest) <= descriptorSize:
		return frame, errCutShort
	case frame.rest[descriptorSize] != byte(xxhash32(frame.rest[:descriptorSize])>>8):
		return frame, errors.New("the frame header has a wrong checksum")
	}
	frame.maxBlockBytes = 1 << (8 + 2*(blockSizeCode>>4))
	frame.rest = frame.rest[descriptorSize+1:]
	return frame, nil
}

func (f *lz4Frame) word() (word uint32, ok bool) {
	if len(f.rest) < lz4WordSize {
		return 0, false
	}
	word, f.rest = binary.LittleEndian.Uint32(f.rest), f.rest[lz4WordSize:]
	return word, true
}

func (f *lz4Frame) decodeBlock(dst []byte, length uint32) (int, error) {
	block, err := f.takeBlock(int(length &^ lz4StoredBit))
	if err != nil {
		return 0, err
	}
	if length&lz4StoredBit != 0 {
		if len(block) > len(dst) {
			return 0, errNoRoom
		}
		return copy(dst, block), nil
	}
	most := min(f.maxBlockBytes, len(block)*lz4MaxRatio)
	n, err := lz4.UncompressBlock(block, dst[:min(most, len(dst))])
	switch {
	case err == nil:
		return n, nil
	case len(dst) < most: // the library has one error for a bad block and a short buffer
		return 0, errNoRoom
	}
	return 0, errors.New("a block is corrupt")
}

func (f *lz4Frame) takeBlock(size int) (block []byte, err error) {
	if size == 0 || size > f.maxBlockBytes {
		return nil, errors.New("a block is empty, or larger than its frame allows")
	}
	if size > len(f.rest) {
		return nil, errCutShort
	}
	block, f.rest = f.rest[:size], f.rest[size:]
	if f.flags&lz4BlockChecksumFlag != 0 {
		if checksum, ok := f.word(); !ok || checksum != xxhash32(block) {
			return nil, errors.New("a block has a wrong checksum")
		}
	}
	return block, nil
}

// finish passes the content checksum unverified, as Kafka does: it would double the cost of a batch.
func (f *lz4Frame) finish() error {
	if f.flags&lz4ContentChecksumFlag != 0 {
		if _, ok := f.word(); !ok {
			return errCutShort
		}
	}
	if len(f.rest) > 0 {
		return errors.New("more bytes follow the frame")
	}
	return nil
}

// xxhash32 is XXH32 with the seed 0, which the library does not export.
func xxhash32(data []byte) uint32 {
	const prime1, prime2, prime3, prime4, prime5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	const stripeSize = 4 * lz4WordSize
	hash := uint32(len(data))
	if len(data) < stripeSize {
		hash += prime5
	} else {
		lanes := [4]uint32{(prime1 + prime2) % (1 << 32), prime2, 0, 1<<32 - prime1}
		for ; len(data) >= stripeSize; data = data[stripeSize:] {
			for i := range lanes {
				lanes[i] = bits.RotateLeft32(lanes[i]+binary.LittleEndian.Uint32(data[i*lz4WordSize:])*prime2, 13) * prime1
			}
		}
		for i, rotation := range [4]int{1, 7, 12, 18} {
			hash += bits.RotateLeft32(lanes[i], rotation)
		}
	}
	for ; len(data) >= lz4WordSize; data = data[lz4WordSize:] {
		hash = bits.RotateLeft32(hash+binary.LittleEndian.Uint32(data)*prime3, 17) * prime4
	}
	for _, b := range data {
		hash = bits.RotateLeft32(hash+uint32(b)*prime5, 11) * prime1
	}
	hash = (hash ^ hash>>15) * prime2
	hash = (hash ^ hash>>13) * prime3
	return hash ^ hash>>16
}
