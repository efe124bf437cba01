package wire

import (
	"encoding/binary"

	"github.com/klamm-io/klamm/internal/uuid"
)

// writer appends fields to a reply.
type writer struct {
	// Bytes is the buffer that the reply is appended to.
	Bytes    []byte
	flexible bool
}

func (w *writer) int16(v int16) { w.Bytes = binary.BigEndian.AppendUint16(w.Bytes, uint16(v)) }
func (w *writer) int32(v int32) { w.Bytes = binary.BigEndian.AppendUint32(w.Bytes, uint32(v)) }
func (w *writer) int64(v int64) { w.Bytes = binary.BigEndian.AppendUint64(w.Bytes, uint64(v)) }

// length writes the length of bytes or of an array; null is -1.
func (w *writer) length(n int) {
	if w.flexible {
		w.Bytes = binary.AppendUvarint(w.Bytes, uint64(n+1))
	} else {
		w.int32(int32(n))
	}
}

func (w *writer) stringLength(n int) {
	if w.flexible {
		w.length(n)
	} else {
		w.int16(int16(n))
	}
}

func (w *writer) string(text string) {
	w.stringLength(len(text))
	w.Bytes = append(w.Bytes, text...)
}

// message writes an error message, of which null stands for none.
func (w *writer) message(text string) {
	if text == "" {
		w.stringLength(-1)
	} else {
		w.string(text)
	}
}

func (w *writer) topic(byID bool, name string, id uuid.UUID) {
	if byID {
		w.Bytes = append(w.Bytes, id[:]...)
	} else {
		w.string(name)
	}
}

func (w *writer) noTags() {
	if w.flexible {
		w.Bytes = append(w.Bytes, 0)
	}
}
