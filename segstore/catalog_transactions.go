package segstore

import (
	"encoding/binary"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/uuid"
)

// indexOfAborts follows the log id in a key of the index. No segment's base offset begins with it.
const indexOfAborts = 0xff

func abortKey(log uuid.UUID, marker int64) []byte {
	return binary.BigEndian.AppendUint64(logKey(keyIndex, log, indexOfAborts), uint64(marker))
}

func (c *changes) putAbort(log uuid.UUID, abort indexedAbort) {
	c.put(abortKey(log, abort.Marker), newValue(abort.ProducerID, abort.First, abort.stable))
}

func (c *changes) forgetAborts(log uuid.UUID, from, to int64) {
	*c = append(*c, change{key: abortKey(log, from), end: abortKey(log, to)})
}

// aborts returns those with markers from one offset up to another that begin below a third.
func (c *catalog) aborts(log uuid.UUID, from, to, below int64) (found []Abort, err error) {
	err = c.mending(func() error {
		found = nil
		return c.scanRange(abortKey(log, from), abortKey(log, to), nil, func(key, value []byte) (bool, error) {
			r, marker := readValue(value), int64(binary.BigEndian.Uint64(key[len(key)-8:]))
			abort := indexedAbort{Abort{r.number(), r.number(), marker}, r.number()}
			return abort.addTo(&found, below), r.err(key, true)
		})
	})
	return found, err
}

// putTransactions stores the unstable transactions, the open ones with the marker -1.
func (c *changes) putTransactions(log uuid.UUID, t *transactions) {
	value := newValue(t.forgotten, t.aborts.floor.Load(), t.aborts.end.Load())
	for _, open := range t.open {
		value = appendNumbers(value, open.ID, int64(open.Epoch), open.first, -1, open.began)
	}
	for _, decided := range t.decided {
		value = appendNumbers(value, decided.ID, int64(decided.Epoch), decided.first, decided.marker, decided.began)
	}
	c.put(logKey(keyState, log, stateTransactions), value)
}

func decodeTransactions(r *valueReader) *transactions {
	t := &transactions{forgotten: r.number()}
	t.aborts.floor.Store(r.number())
	t.aborts.recentFrom = r.number()
	t.aborts.end.Store(t.aborts.recentFrom)
	for len(r.rest) > 0 {
		next := transaction{batch.Producer{ID: r.number(), Epoch: int16(r.number())}, r.number(), r.number(), r.number()}
		if next.marker < 0 {
			t.open = append(t.open, &next)
		} else {
			t.decided = append(t.decided, next)
		}
	}
	return t
}

// putMarker stores a producer's last marker, or deletes the entry if the producer is nil.
func (c *changes) putMarker(log uuid.UUID, id int64, p *producer) {
	key := binary.BigEndian.AppendUint64(logKey(keyState, log, stateMarker), uint64(id))
	switch {
	case p == nil:
		c.put(key, nil)
	case p.marker != nil:
		c.put(key, newValue(p.marker.offset, int64(p.marker.coordinatorEpoch)))
	}
}

func decodeMarker(r *valueReader) *lastMarker {
	return &lastMarker{offset: r.number(), coordinatorEpoch: int32(r.number()), decision: -1}
}
