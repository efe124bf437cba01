package segstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

const (
	scanBufferBytes = 1 << 20
	// maxTornBytes is the longest remnant of a batch that is dropped where there is no checkpoint.
	maxTornBytes = 128 << 20
)

var errWrongLength = errors.New("a batch has the wrong length")

// errCutShort says that a file ends inside a batch, as it does when the process dies during a write.
var errCutShort = errors.New("the file ends inside a batch")

// comesAt reports whether a batch begins at an offset or, together with a gap before it, spans no more than allowed.
func comesAt(b batch.View, offset, maxGap int64) bool {
	return b.BaseOffset() == offset || b.BaseOffset() > offset && b.BaseOffset()-offset < maxGap &&
		b.NextOffset()-offset <= maxGap
}

// readBatch reads the batch that must come next, into buffer if it fits.
func readBatch(source io.Reader, buffer batch.View, remaining, offset, maxGap int64) (b batch.View, flaw, err error) {
	if b = buffer[:batch.HeaderSize]; remaining < batch.HeaderSize {
		return b, errCutShort, nil
	}
	if _, err := io.ReadFull(source, b); err != nil {
		return b, nil, err
	}
	switch flaw = b.CheckHeader(); {
	case flaw != nil:
		return b, flaw, nil
	case !comesAt(b, offset, maxGap): // the checksum does not cover it
		return b, fmt.Errorf("a batch has offset %d", b.BaseOffset()), nil
	case int64(b.Size()) > remaining:
		return b, errCutShort, nil
	}
	b = slices.Grow(b, b.Size()-len(b))[:b.Size()]
	if _, err := io.ReadFull(source, b[batch.HeaderSize:]); err != nil {
		return b, nil, err
	}
	return b, b.Verify(), nil
}

// checkCutShort tells a batch that was cut short from a whole one with a rotten length, which no checksum covers.
func checkCutShort(file io.ReaderAt, position, remaining, maxGap int64) (flaw, err error) {
	const lengthAt, lengthEnd = 8, 12
	switch {
	case remaining < batch.HeaderSize:
		return errCutShort, nil
	case remaining > maxTornBytes:
		return errWrongLength, nil
	}
	rest := make(batch.View, remaining)
	if n, err := file.ReadAt(rest, position); n < len(rest) {
		return nil, err
	}
	for i := batch.HeaderSize; i+batch.HeaderSize <= len(rest); i++ {
		if next := rest[i:]; comesAt(next, rest.NextOffset(), maxGap) && next.CheckHeader() == nil {
			return errWrongLength, nil
		}
	}
	if binary.BigEndian.PutUint32(rest[lengthAt:], uint32(remaining-lengthEnd)); rest.Verify() == nil {
		return errWrongLength, nil
	}
	return errCutShort, nil
}

// readSealed checks and shows the batches of a segment, which may have gaps and must have its size and its end.
func readSealed(s *segment, source io.Reader, buffer batch.View, visit func(batch.View) error) (batch.View, error) {
	for position, offset := int64(0), s.base; position < s.size; {
		b, flaw, err := readBatch(source, buffer, s.size-position, offset, s.end-offset)
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			flaw = errCutShort
		case isLoss(err):
			flaw = err
		case err != nil:
			return b, err
		}
		if flaw == nil && position+int64(len(b)) == s.size && b.NextOffset() != s.end {
			flaw = fmt.Errorf("the last batch does not end at offset %d", s.end)
		}
		if flaw != nil {
			return b, fmt.Errorf("%s is %w at byte %d: %w", s.file.Path(), disk.ErrCorrupt, position, flaw)
		}
		if err := visit(b); err != nil {
			return b, err
		}
		buffer, position, offset = b, position+int64(len(b)), b.NextOffset()
	}
	return buffer, nil
}

// firstOf returns as much of the first batch as there is.
func firstOf(batches batch.View) batch.View {
	if batches.CheckHeader() != nil {
		return batches
	}
	return batches[:min(len(batches), batches.Size())]
}
