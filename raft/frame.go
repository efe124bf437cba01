package raft

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/klamm-io/klamm/internal/disk"
)

// A frame is a payload behind its length and a checksum of both, so zeros never pass for one.
const (
	frameHeaderBytes = 8
	maxPayloadBytes  = 1<<31 - 1
)

func frameHeader(payload []byte) []byte {
	header := binary.BigEndian.AppendUint32(make([]byte, 0, frameHeaderBytes), uint32(len(payload)))
	table := crc32.MakeTable(crc32.Castagnoli)
	return binary.BigEndian.AppendUint32(header, crc32.Update(crc32.Checksum(header, table), table, payload))
}

func frame(payload []byte) []byte { return append(frameHeader(payload), payload...) }

// cutFrame splits off the first frame's payload, if the frame is whole.
func cutFrame(data []byte) (payload, rest []byte, ok bool) {
	if len(data) < frameHeaderBytes {
		return nil, data, false
	}
	header, body := data[:frameHeaderBytes], data[frameHeaderBytes:]
	length := int64(binary.BigEndian.Uint32(header))
	if length > int64(len(body)) || !bytes.Equal(header, frameHeader(body[:length])) {
		return nil, data, false
	}
	return body[:length], body[length:], true
}

// cutDocument decodes the two lines of text that open each file, and returns what follows them.
func cutDocument(format disk.Document, file []byte, value any) ([]byte, error) {
	_, rest, _ := bytes.Cut(file, []byte("\n"))
	_, rest, _ = bytes.Cut(rest, []byte("\n"))
	return rest, format.Decode(file[:len(file)-len(rest)], value)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", disk.ErrCorrupt, fmt.Sprintf(format, args...))
}
