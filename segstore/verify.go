package segstore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// windowBytes is about how much is checked at a time.
const windowBytes = 1 << 20

// A window is some spans of one segment, as the index has them.
type window struct {
	log     *Log
	segment *segment
	end     int64 // the segment's
	spans   []extent
}

func (w *window) offsetOf(p point) int64 { return w.segment.base + int64(p.offset) }

// windowAt begins with the span that holds an offset. It leaves the cache of chunks to those who read on.
func (l *Log) windowAt(offset int64) (w window, err error) {
	r, err := l.readerAt(offset)
	if err != nil {
		return w, err
	}
	w = window{log: l, segment: r.segment, end: r.end}
	relative := uint32(offset - r.segment.base)
	take := func(c *chunk) {
		for i, length := c.find(byOffset, relative), int64(0); i < len(c.spans) && length < windowBytes; i++ {
			if e := r.clamp(c.extent(i)); e.length() > 0 {
				w.spans, length = append(w.spans, e), length+e.length()
			}
		}
	}
	if l.withChunk(r.segment, relative, false, take) != nil {
		var loaded []*chunk
		if loaded, err = l.dir.catalog.chunks(l.LogID, r.segment.segmentID, relative); err == nil {
			take(loaded[0])
		}
	}
	if err == nil && len(w.spans) == 0 {
		err = disk.ErrRetired
	}
	return w, err
}

// A source reads a part of a segment, and returns what it could get of it.
type source func(s *segment, position, length int64) ([]byte, error)

// cached reads what a consumer would get.
func cached(s *segment, position, length int64) ([]byte, error) {
	file, err := s.file.Pin()
	if err != nil {
		return nil, err
	}
	defer file.Release()
	data := make([]byte, length)
	n, err := file.ReadAt(data, position)
	return data[:n], err
}

// fromDevice reads past the page cache, into a buffer that it grows, and keeps no file open. Such a read holds up
// appends to its file, so a segment that is being written is read through the cache.
func (l *Log) fromDevice(buffer *[]byte) source {
	return func(s *segment, position, length int64) ([]byte, error) {
		l.appending.Lock()
		busy := l.room > 0 && l.active() == s
		if l.appending.Unlock(); busy {
			return cached(s, position, length)
		}
		skip := position % disk.BlockBytes
		size := int((skip + length + disk.BlockBytes - 1) / disk.BlockBytes * disk.BlockBytes)
		if len(*buffer) < size {
			*buffer = disk.DeviceBuffer(size + size/4)
		}
		n, err := l.dir.store.files.ReadDevice(s.file.Path(), (*buffer)[:size], position-skip)
		switch data := (*buffer)[skip:max(skip, int64(n))]; {
		case int64(len(data)) >= length:
			return data[:length], nil
		case isLoss(err):
			return data, err
		default: // a file system that refuses such reads has not failed
			return cached(s, position, length)
		}
	}
}

// losses say that some bytes of a file are gone. A direct read may name the device's own error, where others say EIO.
var losses = []error{syscall.EIO, syscall.ENODATA, syscall.EILSEQ, syscall.EBADMSG, io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist}

func isLoss(err error) bool {
	return err != nil && slices.ContainsFunc(losses, func(loss error) bool { return errors.Is(err, loss) })
}

// examine reads the window that holds an offset, and returns its bounds and its damage. Unless the caller holds
// upkeep, what it finds may be only a race.
func (l *Log) examine(offset int64, read source) (from, to int64, found []Damage, err error) {
	w, err := l.windowAt(offset)
	if errors.Is(err, disk.ErrCorrupt) { // the index lacks it, so nothing says where the batches are
		lost, end := point{offset: uint32(offset - w.segment.base)}, point{offset: uint32(w.end - w.segment.base)}
		return offset, w.end, []Damage{w.damage(lost, end, err)}, nil
	} else if err != nil {
		return 0, 0, nil, err
	}
	first, last := w.spans[0].point, w.spans[len(w.spans)-1].end
	data, err := read(w.segment, int64(first.position), int64(last.position-first.position))
	if err != nil && !isLoss(err) {
		return 0, 0, nil, err
	}
	for _, e := range w.spans {
		part := data[:min(int64(len(data)), e.length())]
		data = data[len(part):]
		at, flaw := w.walk(part, e.point, e.end)
		if int64(len(part)) < e.length() && !errors.Is(err, io.EOF) {
			flaw = err
		}
		switch n := len(found); {
		case flaw == nil:
		case n > 0 && found[n-1].end == int64(at.position):
			found[n-1].To, found[n-1].end = w.offsetOf(e.end), int64(e.end.position)
		default:
			found = append(found, w.damage(at, e.end, flaw))
		}
	}
	return w.offsetOf(first), w.offsetOf(last), found, nil
}

func (w *window) damage(from, to point, cause error) Damage {
	return Damage{
		File: w.segment.file.Path(), Position: int64(from.position), From: w.offsetOf(from), To: w.offsetOf(to),
		FileEnd: w.end, Cause: cause, segment: w.segment, end: int64(to.position),
	}
}

// walk checks that some bytes are the batches from one point to another, and returns where they stop being so.
func (w *window) walk(data batch.View, at, end point) (_ point, flaw error) {
	for at.position < end.position {
		if len(data) < batch.HeaderSize {
			return at, errCutShort
		}
		b, offset := firstOf(data), w.offsetOf(at)
		if flaw := cmp.Or(b.CheckHeader(), b.Verify()); flaw != nil {
			return at, flaw
		}
		left, isLast := w.offsetOf(end)-offset, int64(at.position)+int64(len(b)) >= int64(end.position)
		next := point{at.offset + uint32(b.NextOffset()-offset), at.position + uint32(len(b))}
		if !comesAt(b, offset, min(left, w.log.maxGap())) || b.NextOffset()-offset > left || isLast && next != end {
			return at, fmt.Errorf("a batch has offset %d", b.BaseOffset())
		}
		if flaw := w.log.checkEpoch(b); flaw != nil {
			return at, flaw
		}
		at, data = next, data[len(b):]
	}
	return at, nil
}

// verify checks the window that holds an offset, notes what it finds, and returns where the next window begins.
func (l *Log) verify(offset int64, read source) (next int64, damaged bool, err error) {
	known := l.Damage()
	from, to, found, err := l.examine(offset, read)
	if err == nil && len(found) == 0 && !slices.ContainsFunc(known, func(d Damage) bool { return d.overlaps(from, to) }) {
		return to, false, nil
	}
	l.upkeep.Lock()
	next, damaged, err = l.confirm(offset)
	if l.upkeep.Unlock(); len(l.Damage()) != len(known) {
		l.notify()
	}
	return next, damaged, err
}

// confirm takes a second look, at both the page cache and the device. The caller holds upkeep, as does whatever cuts,
// cleans, drops or moves segments, so this one can be believed.
func (l *Log) confirm(offset int64) (next int64, damaged bool, err error) {
	if err := l.Err(); err != nil {
		return 0, false, err
	}
	offset = max(offset, l.Base())
	from, to, found, err := l.examine(offset, cached)
	if err == nil && len(found) == 0 {
		from, to, found, err = l.examine(offset, l.fromDevice(new([]byte)))
	}
	if err != nil {
		return 0, false, l.dir.judge(err)
	}
	l.noteDamage(from, to, found)
	return to, len(found) > 0, nil
}
