package batch_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

const (
	now   = 1_800_000_000_000
	hour  = 3_600_000
	limit = 8 << 20
)

// lenient returns Kafka's default rules, but for the size.
func lenient() *batch.Rules {
	return &batch.Rules{MaxBytes: limit, TimestampBeforeMillis: math.MaxInt64, TimestampAfterMillis: hour}
}

func plain(records ...batchtest.Record) batchtest.Batch {
	return batchtest.Batch{Timestamp: now, Records: records}
}

// form is one of the ways in which clients compress records.
type form struct {
	name     string
	codec    batch.Codec
	compress func(records []byte) []byte
}

func forms() []form {
	var all []form
	for codec := batch.None; codec <= batch.Zstd; codec++ {
		all = append(all, form{codec.String(), codec, func(data []byte) []byte { return batchtest.Compress(codec, data) }})
	}
	return append(all,
		form{"xerial", batch.Snappy, func(data []byte) []byte { return xerial.Encode(nil, data) }},
		form{"lz4 in checked blocks", batch.LZ4, func(data []byte) []byte {
			return lz4Frame(data, lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true),
				lz4.SizeOption(uint64(len(data))), lz4.ChecksumOption(false))
		}},
		form{"zstd of unknown size", batch.Zstd, zstdStream})
}

func (f form) encode(records []batchtest.Record) []byte {
	message := plain(records...).Message()
	message.Attributes |= int16(f.codec)
	message.Records = f.compress(message.Records)
	return batchtest.Encode(message)
}

func lz4Frame(data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	writer := lz4.NewWriter(&out)
	must(writer.Apply(options...))
	writeAndClose(writer, data)
	return out.Bytes()
}

// zstdStream compresses as Java clients do, without the size in the header.
func zstdStream(data []byte) []byte {
	var out bytes.Buffer
	writer, err := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<17))
	must(err)
	_, err = writer.Write(data[:1])
	must(errors.Join(err, writer.Flush()))
	writeAndClose(writer, data[1:])
	return out.Bytes()
}

func writeAndClose(writer io.WriteCloser, data []byte) {
	_, err := writer.Write(data)
	must(errors.Join(err, writer.Close()))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// wantRefusal checks the code and that the message names the cause. It returns the records at fault.
func wantRefusal(t *testing.T, err error, code *kerr.Error, cause string) []batch.RecordError {
	t.Helper()
	refusal, ok := errors.AsType[*batch.Error](err)
	if !ok || !errors.Is(err, code) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v (%v), want %s naming %q", err, errors.Unwrap(err), code.Message, cause)
	}
	return refusal.Records
}

// patched returns a copy of data with some bytes replaced.
func patched(data []byte, at int, with ...byte) []byte {
	data = bytes.Clone(data)
	copy(data[at:], with)
	return data
}

// withPayload returns a batch whose header promises count records, whatever the payload holds.
func withPayload(codec batch.Codec, count int32, payload []byte) []byte {
	message := plain().Message()
	message.Attributes, message.NumRecords, message.LastOffsetDelta = int16(codec), count, count-1
	message.Records = payload
	return batchtest.Encode(message)
}

func admit(records []byte, rules *batch.Rules) (batch.View, error) {
	return batch.NewValidator(limit).Admit(records, rules, now)
}
