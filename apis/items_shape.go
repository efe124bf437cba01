package apis

import (
	"bytes"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A shape reads over one field. Reflection serves only to make it, once for each version of an API that is used; a
// table of every request's fields would be longer, and could fall behind kmsg.
type shape func(*itemCounter)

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
