package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
)

const (
	headerBytes = 8
	// maxFillingWords makes values of up to 400 bytes, so that batches span sectors and can tear.
	maxFillingWords = 50
)

// Value is what a record holds. A producer numbers its values in the order in which it sends them.
type Value struct {
	Producer, Number int32
	// Key is positive on a compacted topic, and 0 elsewhere. Deletes makes the record a tombstone.
	Key     int32
	Deletes bool
}

// Parts is a record as it travels. A tombstone has no value, so its one header says which it is.
type Parts struct {
	Key, Value, Header []byte
}

// garbage stands for bytes that no value encodes to.
var garbage = Value{Producer: -1, Number: -1}

func (v Value) String() string {
	switch {
	case v == garbage:
		return "garbage"
	case v.Deletes:
		return fmt.Sprintf("%d/%d(-k%d)", v.Producer, v.Number, v.Key)
	case v.Key > 0:
		return fmt.Sprintf("%d/%d(k%d)", v.Producer, v.Number, v.Key)
	default:
		return fmt.Sprintf("%d/%d", v.Producer, v.Number)
	}
}

// Parts encodes the value.
func (v Value) Parts() (parts Parts) {
	if v.Key > 0 {
		parts.Key = strconv.AppendInt(nil, int64(v.Key), 10)
	}
	if v.Deletes {
		parts.Header = v.bytes()
	} else {
		parts.Value = v.bytes()
	}
	return parts
}

// bytes is the producer, the number, and a filling that follows from them.
func (v Value) bytes() []byte {
	header := uint64(uint32(v.Producer))<<32 | uint64(uint32(v.Number))
	random := rand.NewPCG(header, 0)
	words := 1 + random.Uint64()%(maxFillingWords-1)
	data := binary.BigEndian.AppendUint64(make([]byte, 0, headerBytes+8*words), header)
	for range words {
		data = binary.BigEndian.AppendUint64(data, random.Uint64())
	}
	return data
}

// Parse undoes Parts. Damaged bytes give a value that was never sent.
func Parse(parts Parts) Value {
	v, data := Value{Deletes: parts.Value == nil}, parts.Value
	if v.Deletes {
		data = parts.Header
	}
	if len(data) < headerBytes {
		return garbage
	}
	key, _ := strconv.ParseInt(string(parts.Key), 10, 32) // 0 for none
	v.Producer, v.Number, v.Key = int32(binary.BigEndian.Uint32(data)), int32(binary.BigEndian.Uint32(data[4:])), int32(key)
	if !bytes.Equal(data, v.bytes()) {
		return garbage
	}
	return v
}
