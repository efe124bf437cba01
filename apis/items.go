package apis

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Size alone bounds too little: an item of one byte takes several hundred to decode and answer. So a request may have
// one item for each itemMemoryBytes of the node's memory, within these bounds.
const (
	// leastItemLimit has room for as many topics and partitions as a Produce or a Fetch.
	leastItemLimit = 2 * wire.MaxPartitions
	// usualItemLimit has room for the largest request, filled with partitions' numbers.
	usualItemLimit  = bulkRequestBytes / 4
	itemMemoryBytes = 1 << 10
)

var errTooManyItems = errors.New("items, such as topics, partitions and tagged fields")

func itemLimit(memoryLimit int64) int {
	return int(min(max(memoryLimit/itemMemoryBytes, leastItemLimit), usualItemLimit))
}

// An itemCounter reads over a request without decoding it.
type itemCounter struct {
	kbin.Reader
	flexible     bool
	items, limit int
}

// countItems returns how many tagged fields and elements of lists a request has, without allocating for them.
func (r *request) countItems(limit int) (int, error) {
	// Produce and Fetch come here only to be refused before a login, when they are small. Fetch has tagged fields that
	// shapeOf would take for plain ones. The others are not decoded by kmsg.
	if r.route.maxBytes == 0 || r.route.key == peer.HelloKey || r.Version > r.route.last {
		return 0, nil
	}
	c := itemCounter{Reader: kbin.Reader{Src: r.rest}, limit: limit}
	if r.route.shapes[r.Version]()(&c); c.items > limit {
		return 0, fmt.Errorf("a %s request has more than %d %w", r.route.name, limit, errTooManyItems)
	}
	if err := c.Complete(); err != nil {
		return 0, r.malformed(err)
	}
	return c.items, nil
}

func (c *itemCounter) length() int {
	if c.flexible {
		return int(int32(c.Uvarint()) - 1)
	}
	return int(c.Int32())
}

func (c *itemCounter) skipBytes() { c.Span(max(0, c.length())) }

func (c *itemCounter) skipString() {
	if c.flexible {
		c.skipBytes()
	} else {
		c.Span(max(0, int(c.Int16())))
	}
}

func (c *itemCounter) skipTags() {
	if !c.flexible {
		return
	}
	for n := c.Uvarint(); n > 0 && c.another(); n-- {
		c.Uvarint()
		c.Span(int(c.Uvarint()))
	}
}

// another counts an item, and reports whether to go on.
func (c *itemCounter) another() bool {
	c.items++
	return c.Ok() && c.items <= c.limit
}
