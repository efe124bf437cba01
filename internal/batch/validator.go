package batch

import (
	"errors"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// lightBytes is the most that TryAdmit decompresses: about 2 ms of work in gzip, the slowest codec.
	lightBytes = 1 << 20

	// maxHeavyCalls bounds the calls that may each hold keptBufferBytes, and maxHugeCalls those of them that hold more.
	maxHeavyCalls = 8
	maxHugeCalls  = 2
)

// Validator looks inside batches. It is safe for concurrent use and starts no goroutine. Its buffers and codecs are
// made on first use, and the garbage collector takes them back once they are idle.
type Validator struct {
	maxDecompressedBytes int
	heavyCalls           chan struct{} // holds a token for each Admit or Seek that is using a codec
	workspaces           sync.Pool
}

// NewValidator returns a Validator that refuses a batch whose records decompress to more than the given size.
func NewValidator(maxDecompressedBytes int) *Validator {
	hugeCalls := make(chan struct{}, maxHugeCalls)
	return &Validator{
		maxDecompressedBytes: maxDecompressedBytes,
		heavyCalls:           make(chan struct{}, min(runtime.GOMAXPROCS(0), maxHeavyCalls)),
		workspaces:           sync.Pool{New: func() any { return &workspace{hugeCalls: hugeCalls} }},
	}
}

// Admit checks one partition's records field of a Produce request, and returns the batch to append or an *Error.
// The batch is records itself, with its max timestamp put right, unless the rules made Admit recompress it. The caller
// is left to set the base offset, the leader epoch and, if the rules say so, the log append time.
//
// Admit may wait for other calls that decompress, so an event loop calls TryAdmit.
func (v *Validator) Admit(records []byte, rules *Rules, nowMillis int64) (View, error) {
	b, err := checkEnvelope(records, rules.MaxBytes)
	if err != nil {
		return nil, err
	}
	if b.Codec() == None && !rules.recompresses(b) {
		return admitInPlace(b, b[HeaderSize:], rules, nowMillis)
	}
	w := v.beginHeavy()
	defer v.endHeavy(w)
	data, err := w.records(b, v.maxDecompressedBytes)
	if err != nil {
		return nil, v.explain(b, err)
	}
	if b, err = admitInPlace(b, data, rules, nowMillis); err != nil || !rules.recompresses(b) {
		return b, err
	}
	return w.recompress(b, data, rules)
}

// TryAdmit is Admit for event loops: it never waits. It returns ErrHeavy, and leaves records as they were, if the batch
// needs recompressing or decompresses to more than 1 MiB.
func (v *Validator) TryAdmit(records []byte, rules *Rules, nowMillis int64) (View, error) {
	b, err := checkEnvelope(records, rules.MaxBytes)
	switch {
	case err != nil:
		return nil, err
	case rules.recompresses(b):
		return nil, ErrHeavy
	case b.Codec() == None:
		return admitInPlace(b, b[HeaderSize:], rules, nowMillis)
	case len(b) > HeaderSize+lightBytes:
		return nil, ErrHeavy
	}
	w := v.workspaces.Get().(*workspace)
	defer v.workspaces.Put(w)
	data, err := w.records(b, min(lightBytes, v.maxDecompressedBytes))
	if errors.Is(err, errNoRoom) && lightBytes < v.maxDecompressedBytes {
		return nil, ErrHeavy
	}
	if err != nil {
		return nil, v.explain(b, err)
	}
	return admitInPlace(b, data, rules, nowMillis)
}

// admitInPlace checks data, the uncompressed records of b, and makes the header agree with them.
func admitInPlace(b View, data []byte, rules *Rules, nowMillis int64) (View, error) {
	maxTimestamp, err := rules.checkRecords(b, data, nowMillis)
	if err != nil {
		return nil, err
	}
	// Some clients leave the max timestamp at -1, which would hide their records from searches by time and from retention.
	if b.MaxTimestamp() != maxTimestamp || b.IsLogAppendTime() {
		b[flagsAt] &^= logAppendTimeFlag
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.seal()
	}
	return b, nil
}

// Seek finds the first record of a whole stored batch that is at or after both minOffset and timestamp.
// Like Admit, it may wait.
func (v *Validator) Seek(b View, minOffset, timestamp int64) (offset, foundTimestamp int64, found bool, err error) {
	if b.LastOffset() < minOffset || b.MaxTimestamp() < timestamp {
		return 0, 0, false, nil
	}
	data := []byte(b[HeaderSize:])
	if b.Codec() != None {
		w := v.beginHeavy()
		defer v.endHeavy(w)
		if data, err = w.records(b, v.maxDecompressedBytes); err != nil {
			return 0, 0, false, v.explain(b, err)
		}
	}
	for len(data) > 0 {
		rec, rest, ok := readRecord(data)
		if !ok {
			return 0, 0, false, refuse(kerr.CorruptMessage, "the batch at offset %d has a malformed record", b.BaseOffset())
		}
		offset, foundTimestamp = b.BaseOffset()+int64(rec.offsetDelta), b.FirstTimestamp()+rec.timestampDelta
		if b.IsLogAppendTime() {
			foundTimestamp = b.MaxTimestamp()
		}
		if offset >= minOffset && foundTimestamp >= timestamp {
			return offset, foundTimestamp, true, nil
		}
		data = rest
	}
	return 0, 0, false, nil
}

func (v *Validator) beginHeavy() *workspace {
	v.heavyCalls <- struct{}{}
	return v.workspaces.Get().(*workspace)
}

func (v *Validator) endHeavy(w *workspace) {
	w.shrink()
	v.workspaces.Put(w)
	<-v.heavyCalls
}

// explain turns a failure to decompress into a refusal. Neither code is retriable: the checksum has shown that the
// bytes are the ones the producer meant.
func (v *Validator) explain(b View, err error) error {
	if errors.Is(err, errNoRoom) {
		return refuse(kerr.MessageTooLarge,
			"the batch has more than %d bytes uncompressed, the limit that klamm.batch.max.decompressed.bytes sets",
			v.maxDecompressedBytes)
	}
	return refuse(kerr.UnknownServerError, "the %v batch cannot be decompressed: %v", b.Codec(), err)
}
