package netio

import (
	"math/bits"
	"sync"

	"github.com/klamm-io/klamm/internal/invariants"
)

// Buffers come in powers of two between these sizes. Larger ones are left to the garbage collector.
const (
	smallestBufferBits = 9
	largestBufferBits  = 24
)

type bufferPool [largestBufferBits + 1]sync.Pool

func sizeClass(size int) int { return max(smallestBufferBits, bits.Len(uint(size-1))) }

// bufferSize is the length of the buffer that get returns for a size.
func bufferSize(size int) int {
	if class := sizeClass(size); class <= largestBufferBits {
		return 1 << class
	}
	return size
}

func (p *bufferPool) get(size int) *[]byte {
	if class := sizeClass(size); class <= largestBufferBits {
		if buffer, ok := p[class].Get().(*[]byte); ok {
			return buffer
		}
	}
	return new(make([]byte, bufferSize(size)))
}

func (p *bufferPool) put(buffer *[]byte) {
	scribble(*buffer)
	if class := sizeClass(len(*buffer)); class <= largestBufferBits {
		p[class].Put(buffer)
	}
}

// scribble spoils a buffer that is given back, so that tests catch whoever still reads it.
func scribble(buffer []byte) {
	if invariants.Enabled {
		clear(buffer)
	}
}
