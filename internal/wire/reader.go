package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/uuid"
)

// MaxPartitions is the most partitions, and the most topics, that one Produce or Fetch may name.
const MaxPartitions = 200_000

// maxNameBytes is the longest name that a topic can have. A connection keeps the names it is sent, known or not.
const maxNameBytes = 249

var (
	errTruncated = errors.New("the request ends inside a field")
	errNull      = errors.New("the request has null in a field that cannot be null")
	errVarint    = errors.New("the request has a length that does not fit 32 bits")
	errTooMany   = fmt.Errorf("the request names more than %d topics or partitions", MaxPartitions)
	errLongName  = fmt.Errorf("the request has a topic name of more than %d bytes", maxNameBytes)
)

// reader takes fields off a request. After the first error it returns zeros.
type reader struct {
	rest []byte
	// flexible is the encoding of KIP-482: lengths are varints and structures end in tags.
	flexible bool
	err      error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errTruncated)
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) int8() int8 {
	if field := r.take(1); len(field) == 1 {
		return int8(field[0])
	}
	return 0
}

func (r *reader) int16() int16 {
	if field := r.take(2); len(field) == 2 {
		return int16(binary.BigEndian.Uint16(field))
	}
	return 0
}

func (r *reader) int32() int32 {
	if field := r.take(4); len(field) == 4 {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

func (r *reader) int64() int64 {
	if field := r.take(8); len(field) == 8 {
		return int64(binary.BigEndian.Uint64(field))
	}
	return 0
}

func (r *reader) uvarint() int {
	value, size := binary.Uvarint(r.rest)
	switch {
	case size == 0:
		r.fail(errTruncated)
	case size < 0 || size > binary.MaxVarintLen32 || value >= 1<<32:
		r.fail(errVarint)
	default:
		r.rest = r.rest[size:]
		return int(value)
	}
	return 0
}

// length reads the length of bytes or of an array; null is negative.
func (r *reader) length() int {
	if r.flexible {
		return r.uvarint() - 1
	}
	return int(r.int32())
}

func (r *reader) nullableBytes() []byte {
	if n := r.length(); n >= 0 {
		return r.take(n)
	}
	return nil
}

func (r *reader) nullableString() []byte {
	if r.flexible {
		return r.nullableBytes()
	}
	if n := r.int16(); n >= 0 {
		return r.take(int(n))
	}
	return nil
}

func (r *reader) string() []byte {
	text := r.nullableString()
	if text == nil {
		r.fail(errNull)
	}
	return text
}

// count reads the length of an array whose elements join `already` others under MaxPartitions.
func (r *reader) count(already int) int {
	switch n := r.length(); {
	case n < 0:
		r.fail(errNull)
	case n > len(r.rest):
		r.fail(errTruncated)
	case already+n > MaxPartitions:
		r.fail(errTooMany)
	default:
		return n
	}
	return 0
}

func (r *reader) topic(byID bool) Topic {
	if !byID {
		name := r.string()
		if len(name) > maxNameBytes {
			r.fail(errLongName)
		}
		return Topic{Name: name}
	}
	var id uuid.UUID
	copy(id[:], r.take(len(id)))
	return Topic{ID: id}
}

func (r *reader) skipTags() {
	if !r.flexible {
		return
	}
	for n := r.uvarint(); n > 0 && r.err == nil; n-- {
		r.uvarint()
		r.take(r.uvarint())
	}
}

// Topic is how a request names a topic: by name or, in later versions, by id. Name points into the request.
type Topic struct {
	Name []byte
	ID   uuid.UUID
}
