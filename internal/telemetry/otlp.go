package telemetry

import (
	"iter"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// A push is OpenTelemetry's MetricsData. It is read in place, since generated code would allocate a hundred times the
// size of a push that is made of empty messages.

// A tag is a field's number and wire type. As in any reader of protobuf, a field of another type is an unknown one.
type tag uint64

const (
	varint    = tag(protowire.VarintType)
	fixed64   = tag(protowire.Fixed64Type)
	delimited = tag(protowire.BytesType)

	dataResourceMetrics = 1<<3 | delimited
	resourceItself      = 1<<3 | delimited
	resourceScopes      = 2<<3 | delimited
	resourceAttribute   = 1<<3 | delimited
	scopeMetric         = 2<<3 | delimited

	metricName                 = 1<<3 | delimited
	metricGauge                = 5<<3 | delimited
	metricSum                  = 7<<3 | delimited
	metricHistogram            = 9<<3 | delimited
	metricExponentialHistogram = 10<<3 | delimited
	metricSummary              = 11<<3 | delimited
	dataPoint                  = 1<<3 | delimited
	sumTemporality             = 2<<3 | varint

	pointTime      = 3<<3 | fixed64
	pointDouble    = 4<<3 | fixed64
	pointInteger   = 6<<3 | fixed64
	pointAttribute = 7<<3 | delimited
	pointFlags     = 8<<3 | varint

	attributeKey   = 1<<3 | delimited
	attributeValue = 2<<3 | delimited
	valueString    = 1<<3 | delimited
	valueBool      = 2<<3 | varint
	valueInteger   = 3<<3 | varint
	valueDouble    = 4<<3 | fixed64
	valueBytes     = 7<<3 | delimited

	deltaTemporality = 1
	noRecordedValue  = 1 // a flag of a point
)

type field struct {
	tag   tag
	bytes []byte // of a delimited field
	bits  uint64 // of any other
}

// A decoder yields no more fields after a malformed one.
type decoder struct{ err error }

func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.err == nil {
			f, size := firstField(message)
			if d.err = protowire.ParseError(size); d.err != nil || !yield(f) {
				return
			}
			message = message[size:]
		}
	}
}

// firstField returns a negative size for a malformed one.
func firstField(message []byte) (f field, size int) {
	number, wireType, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return f, tagSize
	}
	f.tag, message = tag(protowire.EncodeTag(number, wireType)), message[tagSize:]
	switch wireType {
	case protowire.BytesType:
		f.bytes, size = protowire.ConsumeBytes(message)
	case protowire.VarintType:
		f.bits, size = protowire.ConsumeVarint(message)
	case protowire.Fixed64Type:
		f.bits, size = protowire.ConsumeFixed64(message)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, message)
	}
	if size < 0 {
		return f, size
	}
	return f, tagSize + size
}

// each yields the contents of a repeated field.
func (d *decoder) each(message []byte, wanted tag) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := range d.fields(message) {
			if f.tag == wanted && !yield(f.bytes) {
				return
			}
		}
	}
}

// one returns a field that is not repeated, or a zero one.
func (d *decoder) one(message []byte, wanted tag) (last field) {
	for f := range d.fields(message) {
		if f.tag == wanted {
			last = f
		}
	}
	return last
}

// A kind says how a point follows from the one before.
type kind uint8

const (
	otherKind  kind = iota // histograms and summaries, which KIP-714's clients do not send
	gauge                  // it holds until the next push
	cumulative             // it holds until the next point
	delta                  // it is added
)

// metric returns a Metric's name, and the message that has its points.
func (d *decoder) metric(message []byte) (name []byte, of kind, data []byte) {
	for f := range d.fields(message) {
		switch f.tag {
		case metricName:
			name = f.bytes
		case metricGauge:
			of, data = gauge, f.bytes
		case metricSum:
			if of, data = cumulative, f.bytes; d.one(data, sumTemporality).bits == deltaTemporality {
				of = delta
			}
		case metricHistogram, metricExponentialHistogram, metricSummary:
			of, data = otherKind, f.bytes
		}
	}
	return name, of, data
}

// point returns the value of a NumberDataPoint, or NaN if it has none, and its time on the client's clock.
func (d *decoder) point(message []byte) (value float64, at uint64) {
	value, flags := math.NaN(), uint64(0)
	for f := range d.fields(message) {
		switch f.tag {
		case pointTime:
			at = f.bits
		case pointDouble:
			value = math.Float64frombits(f.bits)
		case pointInteger:
			value = float64(int64(f.bits))
		case pointFlags:
			flags = f.bits
		}
	}
	if flags&noRecordedValue != 0 {
		return math.NaN(), at
	}
	return value, at
}

// attribute reads a KeyValue. A value that is a list or a map is left empty.
func (d *decoder) attribute(message []byte) (key, value string) {
	for f := range d.fields(d.one(message, attributeValue).bytes) {
		switch f.tag {
		case valueString, valueBytes:
			value = string(f.bytes)
		case valueBool:
			value = strconv.FormatBool(f.bits != 0)
		case valueInteger:
			value = strconv.FormatInt(int64(f.bits), 10)
		case valueDouble:
			value = strconv.FormatFloat(math.Float64frombits(f.bits), 'g', -1, 64)
		}
	}
	return string(d.one(message, attributeKey).bytes), value
}
