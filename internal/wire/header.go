package wire

import "encoding/binary"

// Header is the start of every request.
type Header struct {
	Key, Version  int16
	CorrelationID int32
}

// ReadHeader reads the fields that all versions of the header share, and returns what follows them.
func ReadHeader(frame []byte) (Header, []byte, error) {
	r := reader{rest: frame}
	header := Header{Key: r.int16(), Version: r.int16(), CorrelationID: r.int32()}
	r.nullableString() // the client id
	return header, r.rest, r.err
}

// SkipTags returns what follows the tags that end the header of a flexible request.
func SkipTags(rest []byte) ([]byte, error) {
	r := reader{rest: rest, flexible: true}
	r.skipTags()
	return r.rest, r.err
}

// BeginReply appends a reply's header, with room for the size that EndReply fills in.
func BeginReply(dst []byte, correlationID int32, tagged bool) []byte {
	w := writer{Bytes: dst, flexible: tagged}
	w.int32(0)
	w.int32(correlationID)
	w.noTags()
	return w.Bytes
}

// EndReply sets the size of a reply, of which fileBytes more are sent straight from files.
func EndReply(reply []byte, fileBytes int) {
	binary.BigEndian.PutUint32(reply, uint32(len(reply)-4+fileBytes))
}
