package batch

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Kafka's default levels. For lz4 it takes the default to mean the fast compressor, and any other level the slow one.
const (
	defaultLZ4Level  = 9
	defaultZstdLevel = 3
)

// zstdWindow keeps an encoder small, and loses little: a batch is seldom longer.
const zstdWindow = 1 << 20

// encoding is a codec with a level in its library's terms, of which there are few enough to keep an encoder for each.
type encoding struct {
	codec Codec
	level int
}

// encoder appends the compressed form of src to dst.
type encoder func(dst, src []byte) ([]byte, error)

// recompress returns a new batch with the header of b, and with data, its records, in the codec of the rules.
func (w *workspace) recompress(b View, data []byte, rules *Rules) (View, error) {
	var out View
	encode, err := w.encoder(encodingOf(rules))
	if err == nil {
		out, err = encode(append(make([]byte, 0, len(b)), b[:HeaderSize]...), data)
	}
	if err != nil {
		return nil, refuse(kerr.UnknownServerError, "compressing with %v at level %d: %v", rules.Codec, rules.Level, err)
	}
	if len(out) > rules.MaxBytes {
		return nil, refuse(kerr.MessageTooLarge,
			"the batch has %d bytes in the topic's compression.type, %v, but max.message.bytes is %d",
			len(out), rules.Codec, rules.MaxBytes)
	}
	out[flagsAt] = out[flagsAt]&^codecMask | byte(rules.Codec)
	out.putInt32(lengthAt, int32(len(out)-leaderEpochAt))
	out.seal()
	return out, nil
}

func encodingOf(rules *Rules) encoding {
	e := encoding{codec: rules.Codec}
	switch {
	case e.codec == Gzip:
		e.level = cmp.Or(rules.Level, gzip.DefaultCompression)
	case e.codec == LZ4 && rules.Level != defaultLZ4Level:
		e.level = min(rules.Level, int(lz4.CCompatLevel12))
	case e.codec == Zstd:
		e.level = int(zstd.EncoderLevelFromZstd(cmp.Or(rules.Level, defaultZstdLevel)))
	}
	return e
}

func (w *workspace) encoder(e encoding) (encoder, error) {
	if encode, ok := w.encoders[e]; ok {
		return encode, nil
	}
	encode, err := newEncoder(e)
	if err != nil {
		return nil, err
	}
	if w.encoders == nil {
		w.encoders = make(map[encoding]encoder)
	}
	w.encoders[e] = encode
	return encode, nil
}

func newEncoder(e encoding) (encoder, error) {
	switch e.codec {
	case Gzip:
		writer, err := gzip.NewWriterLevel(nil, e.level)
		return streamEncoder(writer), err
	case Snappy:
		header := xerial.Encode(nil, nil) // the library writes it only into an empty slice
		return func(dst, src []byte) ([]byte, error) { return xerial.Encode(append(dst, header...), src), nil }, nil
	case LZ4:
		// Independent blocks of 64 KiB without a content checksum, as Kafka writes them: every client reads those.
		writer := lz4.NewWriter(nil)
		return streamEncoder(writer), writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false),
			lz4.CompressionLevelOption(lz4.CompressionLevel(e.level)))
	case Zstd:
		writer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(e.level)), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithLowerEncoderMem(true))
		return func(dst, src []byte) ([]byte, error) { return writer.EncodeAll(src, dst), nil }, err
	default:
		return func(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }, nil
	}
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func streamEncoder(writer resettableWriter) encoder {
	return func(dst, src []byte) ([]byte, error) {
		out := bytes.NewBuffer(dst)
		writer.Reset(out)
		_, err := writer.Write(src)
		err = errors.Join(err, writer.Close())
		dst, *out = out.Bytes(), bytes.Buffer{} // the idle writer must not keep the batch alive
		return dst, err
	}
}
