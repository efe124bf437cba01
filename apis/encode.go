package apis

import (
	"errors"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// smallReplyBytes holds most heartbeats' and commits' replies without growing.
const smallReplyBytes = 64

var errLongString = errors.New("a string is over 32767 bytes")

// encode makes a reply in a buffer that starts at the given size.
func encode(r *request, response kmsg.Response, bytes int) ([]byte, error) {
	// A client must be able to read the ApiVersions header before it knows any version.
	tagged := response.IsFlexible() && r.route.key != kmsg.ApiVersions
	reply := response.AppendTo(wire.BeginReply(make([]byte, 0, bytes), r.CorrelationID, tagged))
	if reply == nil { // kmsg reads such a string, which replies repeat, but does not write one
		return nil, r.malformed(errLongString)
	}
	wire.EndReply(reply, 0)
	r.route.errors.addAll(response)
	return reply, nil
}

// replyBytes is about the most that a reply takes in any version. A buffer that grows to that size instead leaves four
// times as much garbage, faster than it is collected.
func replyBytes(key kmsg.Key, response kmsg.Response) int {
	if reflect.TypeOf(response) != reflect.TypeOf(key.Response()) { // one that writes itself
		return smallReplyBytes
	}
	return smallReplyBytes + encodedBytes(reflect.ValueOf(response))
}

func encodedBytes(part reflect.Value) (bytes int) {
	const lengthBytes = 3
	switch part.Kind() {
	case reflect.Invalid, reflect.Map: // null, and the count of tags
		return 2
	case reflect.Pointer:
		return encodedBytes(part.Elem())
	case reflect.String:
		return lengthBytes + part.Len()
	case reflect.Struct:
		for i := range part.NumField() {
			bytes += encodedBytes(part.Field(i))
		}
		return bytes
	case reflect.Slice:
		if element := part.Type().Elem(); element.Kind() != reflect.Struct && element.Kind() != reflect.String {
			return lengthBytes + 1 + part.Len()*int(element.Size())
		}
		for i := range part.Len() {
			bytes += encodedBytes(part.Index(i))
		}
		return lengthBytes + 1 + bytes
	default:
		return int(part.Type().Size())
	}
}
