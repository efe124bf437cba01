package audit

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// file is the sink that writes a line for each event.
type file struct {
	settings config.Audit
	out      *os.File // nil after a rotation that failed
	size     int64
	// rotates is false for a pipe, a device or a link, such as /dev/stdout, whose name is not ours to change.
	rotates bool
	// torn says that a crash or a full disk has left half a line, which must not swallow the next.
	torn  bool
	lines []byte
}

func (f *file) open() error {
	// Without O_NONBLOCK, a pipe that nobody reads would hang the start.
	out, err := os.OpenFile(f.settings.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	info, err := os.Lstat(f.settings.File)
	if err != nil {
		return errors.Join(err, out.Close())
	}
	f.out, f.size, f.rotates = out, info.Size(), info.Mode().IsRegular()
	f.torn = f.rotates && f.size > 0 && !endsLine(f.settings.File, f.size)
	return nil
}

func endsLine(path string, size int64) bool {
	in, err := os.Open(path)
	if err != nil {
		return false
	}
	var last [1]byte
	_, err = in.ReadAt(last[:], size-1)
	return errors.Join(err, in.Close()) == nil && last[0] == '\n'
}

func (f *file) write(ctx context.Context, entries []*entry) (taken int, err error) {
	if err := f.prepare(); err != nil {
		return 0, err
	}
	out := f.out
	defer context.AfterFunc(ctx, func() { _ = out.SetWriteDeadline(time.Now()) })() // only a pipe can be interrupted
	if f.torn {
		if _, err := f.put([]byte{'\n'}); err != nil {
			return 0, err
		}
	}
	f.lines = f.lines[:0]
	for _, e := range entries {
		if f.settings.KafkaFormat {
			f.lines = append(e.appendKafkaLine(f.lines), '\n')
		} else {
			f.lines = append(appendJSON(f.lines, e.record()), '\n')
		}
		if f.fullWith(len(f.lines)) {
			break
		}
	}
	return f.put(f.lines)
}

func (f *file) put(text []byte) (wholeLines int, err error) {
	n, err := f.out.Write(text)
	if f.size += int64(n); n > 0 {
		f.torn = text[n-1] != '\n'
	}
	return bytes.Count(text[:n], []byte{'\n'}), err
}

func (f *file) fullWith(more int) bool {
	return f.rotates && f.size+int64(more) >= f.settings.MaxFileBytes
}

// prepare leaves a file open that has room.
func (f *file) prepare() error {
	if f.out == nil {
		if err := f.open(); err != nil {
			return err
		}
	}
	if !f.fullWith(0) {
		return nil
	}
	if err := errors.Join(f.close(), f.shift()); err != nil {
		return err
	}
	return f.open()
}

// shift renames files up to the first free number, so that one that fails halfway and is repeated loses no more.
func (f *file) shift() error {
	free := 1
	for ; free < f.settings.KeptFiles; free++ {
		if _, err := os.Lstat(f.name(free)); err != nil {
			break
		}
	}
	for ; free > 0; free-- {
		if err := os.Rename(f.name(free-1), f.name(free)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *file) name(age int) string {
	if age == 0 {
		return f.settings.File
	}
	return f.settings.File + "." + strconv.Itoa(age)
}

func (f *file) close() (err error) {
	if f.out == nil {
		return nil
	}
	if f.rotates {
		err = f.out.Sync()
	}
	err, f.out = errors.Join(err, f.out.Close()), nil
	return err
}
