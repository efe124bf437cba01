package apis

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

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

// A shape reads over one field.
type shape func(*itemCounter)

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

// shapeOf learns all that follows a request's client id from kmsg, which has no schema to ask: a field is in a version
// if emptying it changes what is encoded.
func shapeOf(key kmsg.Key, version int16) shape {
	sample := filled(key, version)
	body, flexible := learn(sample, reflect.ValueOf(sample).Elem(), ""), sample.IsFlexible()
	return func(c *itemCounter) {
		c.flexible = flexible
		c.skipTags()
		body(c)
	}
}

// learn returns the shape of a part of the sample.
func learn(sample kmsg.Request, part reflect.Value, name string) shape {
	switch t := part.Type(); {
	case t.Kind() == reflect.String, t == reflect.TypeFor[*string]():
		return (*itemCounter).skipString
	case t == reflect.TypeFor[[]byte]():
		return (*itemCounter).skipBytes
	case t.Kind() == reflect.Struct:
		return learnStruct(sample, part)
	case t.Kind() == reflect.Pointer:
		present := learnStruct(sample, part.Elem())
		return func(c *itemCounter) {
			if c.Int8() != -1 {
				present(c)
			}
		}
	case t.Kind() != reflect.Slice:
		return func(c *itemCounter) { c.Span(int(t.Size())) }
	case part.Index(0).CanInt() && !isAnswered(sample, name):
		return func(c *itemCounter) { c.Span(max(0, c.length()) * int(t.Elem().Size())) }
	default:
		element := learn(sample, part.Index(0), "")
		return func(c *itemCounter) {
			for n := c.length(); n > 0 && c.another(); n-- {
				element(c)
			}
		}
	}
}

// isAnswered reports whether each number of a list can have an answer of its own. Others take no more memory than
// they do on the wire, and do not count.
func isAnswered(sample kmsg.Request, list string) bool {
	key := kmsg.Key(sample.Key())
	return list == "Partitions" && key != kmsg.ConsumerGroupHeartbeat && key != kmsg.StreamsGroupHeartbeat
}

func learnStruct(sample kmsg.Request, part reflect.Value) shape {
	var fields []shape
	whole := sample.AppendTo(nil)
	for field, value := range part.Fields() {
		if field.Name == "UnknownTags" || field.Name == "Version" && part.Addr().Interface() == sample {
			continue
		}
		kept := reflect.ValueOf(value.Interface())
		value.SetZero()
		sent := !bytes.Equal(whole, sample.AppendTo(nil))
		if value.Set(kept); sent {
			fields = append(fields, learn(sample, value, field.Name))
		}
	}
	return func(c *itemCounter) {
		for _, field := range fields {
			field(c)
		}
		c.skipTags()
	}
}

// filled returns a request in which no field is empty, and each list has one element.
func filled(key kmsg.Key, version int16) kmsg.Request {
	sample := key.Request()
	fill(reflect.ValueOf(sample).Elem())
	sample.SetVersion(version)
	return sample
}

func fill(part reflect.Value) {
	switch part.Kind() {
	case reflect.Struct:
		for field, value := range part.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	case reflect.Pointer:
		part.Set(reflect.New(part.Type().Elem()))
		fill(part.Elem())
	case reflect.Slice:
		part.Set(reflect.MakeSlice(part.Type(), 1, 1))
		fill(part.Index(0))
	case reflect.Array:
		fill(part.Index(0))
	case reflect.String:
		part.SetString("x")
	case reflect.Bool:
		part.SetBool(true)
	default:
		part.Set(reflect.ValueOf(1).Convert(part.Type()))
	}
}
