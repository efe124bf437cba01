package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// A workspace's buffer starts at firstBufferBytes, and is dropped after use if it has grown past keptBufferBytes.
	firstBufferBytes = 256 << 10
	keptBufferBytes  = 16 << 20

	// maxZstdWindow is the largest window that libzstd, and so most consumers, will decode. It costs no memory here,
	// because the output serves as the window.
	maxZstdWindow = 1 << 27
)

var (
	errNoRoom   = errors.New("the output does not fit")
	errCutShort = errors.New("the stream is cut short")
)

// workspace is the buffer and the codecs of one call at a time.
type workspace struct {
	buffer     []byte
	hugeCalls  chan struct{} // if set, it holds a token for each buffer over keptBufferBytes
	gzipSource bytes.Reader
	probe      [1]byte
	gzip       gzip.Reader
	zstd       *zstd.Decoder
	encoders   map[encoding]encoder
}

// records returns the uncompressed records of b, valid until the next call, or errNoRoom if they exceed limit.
func (w *workspace) records(b View, limit int) ([]byte, error) {
	return w.expand(b.Codec(), b[HeaderSize:], limit)
}

// expand is records for any bytes.
//
// Every decoder fills a buffer of fixed size, so nothing in a stream can make it allocate. When the buffer proves too
// small, decoding starts over in a larger one, which the next batch then finds ready.
func (w *workspace) expand(codec Codec, src []byte, limit int) ([]byte, error) {
	declared := declaredSize(codec, src)
	if declared > limit {
		return nil, errNoRoom
	}
	if codec == None {
		return src, nil
	}
	for size := max(declared, firstBufferBytes, len(w.buffer)); ; size *= 4 {
		size = min(size, limit)
		if size > len(w.buffer) {
			w.grow(size)
		}
		n, err := w.decode(codec, w.buffer[:size:size], src)
		if !errors.Is(err, errNoRoom) || size == limit {
			return w.buffer[:n], err
		}
	}
}

func (w *workspace) grow(size int) {
	if w.hugeCalls != nil && size > keptBufferBytes && len(w.buffer) <= keptBufferBytes {
		w.buffer = nil
		w.hugeCalls <- struct{}{}
	}
	w.buffer = make([]byte, size)
}

func (w *workspace) shrink() {
	if len(w.buffer) > keptBufferBytes {
		if w.buffer = nil; w.hugeCalls != nil {
			<-w.hugeCalls
		}
	}
}

// declaredSize returns the least that src says it decompresses to, or 0 if it does not say.
func declaredSize(codec Codec, src []byte) int {
	if codec == None {
		return len(src)
	}
	if codec == Snappy && !isXerial(src) {
		if n, err := snappy.DecodedLen(src); err == nil {
			return n
		}
	}
	if header := new(zstd.Header); codec == Zstd && header.Decode(src) == nil {
		return int(min(header.FrameContentSize, math.MaxInt))
	}
	return 0
}

// decode decompresses src into dst and returns the number of bytes written.
func (w *workspace) decode(codec Codec, dst, src []byte) (int, error) {
	switch codec {
	case Gzip:
		return w.decodeGzip(dst, src)
	case Snappy:
		return decodeSnappy(dst, src)
	case LZ4:
		return decodeLZ4(dst, src)
	case Zstd:
		return w.decodeZstd(dst, src)
	default:
		return 0, fmt.Errorf("%v is unknown", codec)
	}
}

func (w *workspace) decodeGzip(dst, src []byte) (int, error) {
	w.gzipSource.Reset(src)
	defer w.gzipSource.Reset(nil)
	if err := w.gzip.Reset(&w.gzipSource); err != nil {
		return 0, err
	}
	for size := 0; ; {
		room := dst[size:]
		if len(room) == 0 {
			room = w.probe[:] // only another read tells a stream that fits exactly from a longer one
		}
		n, err := w.gzip.Read(room)
		size += n
		switch {
		case size > len(dst):
			return 0, errNoRoom
		case errors.Is(err, io.EOF):
			return size, nil
		case err != nil:
			return 0, err
		}
	}
}

func (w *workspace) decodeZstd(dst, src []byte) (n int, err error) {
	if w.zstd == nil {
		w.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return 0, err
		}
	}
	out, err := w.zstd.DecodeAll(src, dst[:0])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, errNoRoom
	case err != nil:
		return 0, err
	}
	return len(out), nil
}
