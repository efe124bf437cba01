package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const (
	headerBytes = 8
	// maxFillingWords makes values of up to 400 bytes, so that batches span sectors and can tear.
	maxFillingWords = 50
)

// Value is what a record holds. A producer numbers its values in the order in which it sends them.
type Value struct {
	Producer, Number int32
}

// garbage stands for bytes that no value encodes to.
var garbage = Value{-1, -1}

func (v Value) String() string {
	if v == garbage {
		return "garbage"
	}
	return fmt.Sprintf("%d/%d", v.Producer, v.Number)
}

// Bytes is the value and a filling that follows from it.
func (v Value) Bytes() []byte {
	header := uint64(uint32(v.Producer))<<32 | uint64(uint32(v.Number))
	random := rand.NewPCG(header, 0)
	words := 1 + random.Uint64()%(maxFillingWords-1)
	data := binary.BigEndian.AppendUint64(make([]byte, 0, headerBytes+8*words), header)
	for range words {
		data = binary.BigEndian.AppendUint64(data, random.Uint64())
	}
	return data
}

// Parse undoes Bytes. Damaged bytes give a value that was never sent.
func Parse(data []byte) Value {
	if len(data) < headerBytes {
		return garbage
	}
	v := Value{int32(binary.BigEndian.Uint32(data)), int32(binary.BigEndian.Uint32(data[4:]))}
	if !bytes.Equal(data, v.Bytes()) {
		return garbage
	}
	return v
}
