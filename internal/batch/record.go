package batch

import (
	"encoding/binary"
	"math"
)

// record is what the broker needs to know of one record.
type record struct {
	timestampDelta int64
	offsetDelta    int32
	key            []byte // nil if null
	hasValue       bool
}

// readRecord reads the first record of data. It fails unless the fields fill the record's stated length exactly.
func readRecord(data []byte) (rec record, rest []byte, ok bool) {
	outer := cursor{data: data}
	length := int(outer.varint())
	start := outer.at
	if outer.skip(length); outer.failed {
		return record{}, nil, false
	}
	fields := cursor{data: data[start:outer.at]}
	fields.skip(1) // attributes, of which none is assigned
	rec.timestampDelta = fields.varlong()
	rec.offsetDelta = fields.varint()
	rec.key = fields.nullable()
	rec.hasValue = fields.nullable() != nil
	return rec, data[outer.at:], !fields.failed && areHeaders(fields.data[fields.at:])
}

// areHeaders reports whether data is a count, that many record headers, and nothing more.
func areHeaders(data []byte) bool {
	fields := cursor{data: data}
	count := fields.varint()
	for ; count > 0 && !fields.failed; count-- {
		fields.skip(int(fields.varint())) // a header's key cannot be null
		fields.nullable()
	}
	return count == 0 && !fields.failed && fields.at == len(data)
}

// cursor steps over the fields of a record. A failure sticks, so that one check serves for many steps.
type cursor struct {
	data   []byte
	at     int
	failed bool
}

func (c *cursor) skip(n int) {
	if n < 0 || n > len(c.data)-c.at {
		c.failed = true
		return
	}
	c.at += n
}

// nullable steps over a length and its bytes, and returns them or nil for null: to Kafka, any negative length.
func (c *cursor) nullable() []byte {
	n := int(c.varint())
	if n < 0 {
		return nil
	}
	start := c.at
	c.skip(n)
	return c.data[start:c.at]
}

func (c *cursor) varlong() int64 {
	value, n := binary.Varint(c.data[c.at:])
	if n <= 0 {
		c.failed = true
		return 0
	}
	c.at += n
	return value
}

func (c *cursor) varint() int32 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		c.at++
		return int32(unzigzag(int(c.data[c.at-1])))
	}
	start := c.at
	value := c.varlong()
	if c.at-start > binary.MaxVarintLen32 || value < math.MinInt32 || value > math.MaxInt32 {
		c.failed = true
	}
	return int32(value)
}

func unzigzag(n int) int { return n>>1 ^ -(n & 1) }
