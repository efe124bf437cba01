package logging

import (
	"bytes"
	"slices"
	"sync"
)

// TailBytes is how much of its log a node remembers.
const TailBytes = 1 << 20

// Tail keeps the last lines that were written to it. The zero value is ready.
type Tail struct {
	mu sync.Mutex
	// ring has one byte more, which tells whether the oldest line is whole.
	ring    [TailBytes + 1]byte
	next    int
	wrapped bool
}

func (t *Tail) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for rest := line; len(rest) > 0; {
		copied := copy(t.ring[t.next:], rest)
		if rest, t.next = rest[copied:], t.next+copied; t.next == len(t.ring) {
			t.next, t.wrapped = 0, true
		}
	}
	return len(line), nil
}

// Lines returns the whole lines that fit into TailBytes.
func (t *Tail) Lines() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.wrapped {
		return bytes.Clone(t.ring[:t.next])
	}
	_, lines, _ := bytes.Cut(slices.Concat(t.ring[t.next:], t.ring[:t.next]), []byte("\n"))
	return lines
}
