package segstore

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// catalogVersion is the first byte of every value. A catalog with another is rebuilt, not migrated.
const catalogVersion = 1

// The first byte of a key. Those of the last two kinds go on with a log id.
const (
	keyComplete = 'c' // the catalog is not in the middle of a rebuild
	keyToken    = 't' // pairs it with the file of a clean stop
	keyState    = 's' // what is kept in memory, and read at the start
	keyIndex    = 'x' // what is read on demand
)

// The byte after the log id in a key of state.
const (
	stateLog = iota
	stateSegment
	stateProducer
	stateMarker
	stateTransactions
	stateCompaction
)

const (
	logKeyBytes    = 1 + len(uuid.UUID{})
	segmentIDBytes = 8 + 4
)

// change sets a key or, with no value, deletes it or all from it up to an end.
type change struct {
	key, value, end []byte
}

func deletePrefix(prefix []byte) change { return change{key: prefix, end: prefixEnd(prefix)} }

type changes []change

func logKey(kind byte, log uuid.UUID, rest ...byte) []byte {
	return slices.Concat([]byte{kind}, log[:], rest)
}

func appendSegmentID(key []byte, id segmentID) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(key, uint64(id.base)), id.generation)
}

func segmentKey(log uuid.UUID, id segmentID) []byte {
	return appendSegmentID(logKey(keyState, log, stateSegment), id)
}

func chunkPrefix(log uuid.UUID, id segmentID) []byte {
	return appendSegmentID(logKey(keyIndex, log), id)
}

func chunkKey(log uuid.UUID, id segmentID, offset uint32) []byte {
	return binary.BigEndian.AppendUint32(chunkPrefix(log, id), offset)
}

// A value is the version and then signed varints, with raw bytes only at the end.
func newValue(numbers ...int64) []byte { return appendNumbers([]byte{catalogVersion}, numbers...) }

func appendNumbers(value []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		value = binary.AppendVarint(value, number)
	}
	return value
}

func (c *changes) put(key, value []byte) { *c = append(*c, change{key: key, value: value}) }

func (c *changes) putComplete() { c.put([]byte{keyComplete}, newValue()) }

func (c *changes) putToken(token uuid.UUID) { c.put([]byte{keyToken}, append(newValue(), token[:]...)) }

func (c *changes) putLog(l *Log) {
	var rebuilding int64
	if l.rebuilding {
		rebuilding = 1
	}
	value := newValue(int64(l.Partition), l.Start(), l.Committed(), rebuilding, int64(len(l.epochs)))
	for _, start := range l.epochs {
		value = appendNumbers(value, int64(start.epoch), start.offset)
	}
	c.put(logKey(keyState, l.LogID, stateLog), append(append(value, l.TopicID[:]...), l.Topic...))
}

func (c *changes) putSegment(log uuid.UUID, s *segment) {
	c.put(segmentKey(log, s.segmentID), newValue(s.size, s.end, s.firstTimestamp, s.maxTimestamp, s.createdAt, s.writtenAt))
}

// putProducer deletes the entry if the producer is nil.
func (c *changes) putProducer(log uuid.UUID, id int64, p *producer) {
	var value []byte
	if p != nil {
		value = newValue(int64(p.epoch), p.seenAt)
		for _, b := range p.batches[:p.count] {
			value = appendNumbers(value, int64(b.firstSequence), int64(b.lastSequence), b.offset, b.timestamp)
		}
	}
	c.put(binary.BigEndian.AppendUint64(logKey(keyState, log, stateProducer), uint64(id)), value)
}

// putChunk stores the first position, and then each span's timestamp and length as differences.
func (c *changes) putChunk(log uuid.UUID, id segmentID, source *chunk) {
	value, timestamp := newValue(int64(source.spans[0].position)), int64(0)
	for i := range source.spans {
		e := source.extent(i)
		value = appendNumbers(value, e.maxTimestamp-timestamp, int64(e.end.offset-e.offset), e.length())
		timestamp = e.maxTimestamp
	}
	c.put(chunkKey(log, id, source.spans[0].offset), value)
}

func (c *changes) forgetSegment(log uuid.UUID, id segmentID) {
	*c = append(*c, change{key: segmentKey(log, id)}, deletePrefix(chunkPrefix(log, id)))
}

func (c *changes) forgetLog(log uuid.UUID) {
	*c = append(*c, deletePrefix(logKey(keyState, log)), deletePrefix(logKey(keyIndex, log)))
}

// valueReader takes a value apart. Once it has met something wrong it returns zeros.
type valueReader struct {
	rest  []byte
	wrong bool
}

func readValue(value []byte) *valueReader {
	if len(value) == 0 || value[0] != catalogVersion {
		return &valueReader{wrong: true}
	}
	return &valueReader{rest: value[1:]}
}

func (r *valueReader) number() int64 {
	number, size := binary.Varint(r.rest)
	if size <= 0 {
		*r = valueReader{wrong: true}
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

func (r *valueReader) id() (id uuid.UUID) {
	n := copy(id[:], r.rest)
	r.rest, r.wrong = r.rest[n:], r.wrong || n < len(id)
	return id
}

func (r *valueReader) err(key []byte, valid bool) error {
	if r.wrong || !valid {
		return fmt.Errorf("the catalog's entry %x is %w, or of another version", key, disk.ErrCorrupt)
	}
	return nil
}

func decodeChunk(key, value []byte) (*chunk, error) {
	r, decoded := readValue(value), new(chunk)
	if len(key) != logKeyBytes+segmentIDBytes+4 {
		return nil, r.err(key, false)
	}
	decoded.end = point{binary.BigEndian.Uint32(key[len(key)-4:]), uint32(r.number())}
	for timestamp := int64(0); len(r.rest) > 0; {
		timestamp += r.number()
		decoded.spans = append(decoded.spans, span{decoded.end, timestamp})
		decoded.end.offset += uint32(r.number())
		decoded.end.position += uint32(r.number())
	}
	return decoded, r.err(key, len(decoded.spans) > 0)
}

// storedLog is a log as of its last checkpoint.
type storedLog struct {
	identity
	start, committed int64
	rebuilding       bool
	epochs           []epochStart
	segments         []*segment
	producers        map[int64]*producer
	transactions     *transactions
	compaction       *compaction
}

// decodeState adds an entry of state to the logs. Entries must come in the order of their keys.
func decodeState(logs []*storedLog, key, value []byte) ([]*storedLog, error) {
	r := readValue(value)
	if len(key) <= logKeyBytes {
		return logs, r.err(key, false)
	}
	id, kind, rest := uuid.UUID(key[1:logKeyBytes]), key[logKeyBytes], key[logKeyBytes+1:]
	if kind == stateLog {
		logs = append(logs, decodeLog(id, r))
		return logs, r.err(key, true)
	}
	if len(logs) == 0 || logs[len(logs)-1].LogID != id {
		return logs, r.err(key, false)
	}
	switch log := logs[len(logs)-1]; {
	case kind == stateSegment && len(rest) == segmentIDBytes:
		log.segments = append(log.segments, &segment{
			segmentID: segmentID{int64(binary.BigEndian.Uint64(rest)), binary.BigEndian.Uint32(rest[8:])},
			summary:   summary{r.number(), r.number(), r.number(), r.number(), r.number(), r.number()},
		})
		return logs, r.err(key, true)
	case kind == stateProducer && len(rest) == 8:
		p := decodeProducer(r)
		if log.producers == nil {
			log.producers = map[int64]*producer{}
		}
		log.producers[int64(binary.BigEndian.Uint64(rest))] = p
		return logs, r.err(key, true)
	case kind == stateMarker && len(rest) == 8:
		p := log.producers[int64(binary.BigEndian.Uint64(rest))]
		if p != nil {
			p.marker = decodeMarker(r)
		}
		return logs, r.err(key, p != nil)
	case kind == stateTransactions:
		log.transactions = decodeTransactions(r)
		return logs, r.err(key, true)
	case kind == stateCompaction:
		log.compaction = decodeCompaction(r)
		return logs, r.err(key, true)
	default:
		return logs, r.err(key, false)
	}
}

func decodeLog(id uuid.UUID, r *valueReader) *storedLog {
	log := &storedLog{identity: identity{LogID: id}}
	log.Partition, log.start, log.committed, log.rebuilding = int32(r.number()), r.number(), r.number(), r.number() == 1
	for n := r.number(); n > 0 && !r.wrong; n-- {
		log.epochs = append(log.epochs, epochStart{int32(r.number()), r.number()})
	}
	log.TopicID = r.id()
	log.Topic = string(r.rest)
	return log
}

func decodeProducer(r *valueReader) *producer {
	p := &producer{epoch: int16(r.number()), seenAt: r.number()}
	for ; len(r.rest) > 0 && p.count < rememberedBatches; p.count++ {
		p.batches[p.count] = producedBatch{int32(r.number()), int32(r.number()), r.number(), r.number()}
	}
	return p
}
