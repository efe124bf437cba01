package memdisk

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// file implements disk.File.
type file struct {
	disk      *Disk
	node      *node
	path      string
	holdsLock bool
	closed    bool
}

func (d *Disk) open(kind Kind, name string, find func(string) (*node, error)) (f *file, err error) {
	err = d.do(kind, name, func() error {
		n, err := find(name)
		if err == nil {
			n.references++
			f = &file{disk: d, node: n, path: name}
		}
		return err
	})
	return f, err
}

// use runs an operation under the disk's lock, and charges the disk for what the file grows by.
func (f *file) use(kind Kind, operation func() error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return describe(kind, f.path, fs.ErrClosed)
	}
	before := f.node.footprint()
	err := operation()
	f.disk.used += f.node.footprint() - before
	return describe(kind, f.path, err)
}

// do runs an operation that has no effect when the hook fails it.
func (f *file) do(kind Kind, operation func() error) error {
	if err := f.disk.intercept(kind, f.path); err != nil {
		return describe(kind, f.path, err)
	}
	return f.use(kind, operation)
}

// limit is the largest footprint that the disk has room for.
func (f *file) limit() int64 { return f.node.footprint() + f.disk.free() }

func (f *file) ReadAt(into []byte, position int64) (read int, err error) {
	err = f.do(Read, func() error {
		if position < 0 {
			return syscall.EINVAL
		}
		read = f.node.read(position, into)
		return nil
	})
	if err == nil && read < len(into) {
		err = io.EOF
	}
	return read, err
}

func (f *file) WriteAt(position int64, buffers [][]byte) error {
	data := bytes.Join(buffers, nil)
	err := f.disk.intercept(Write, f.path)
	if err != nil {
		data = data[:len(data)/2]
	}
	return f.use(Write, func() error {
		if position < 0 {
			return syscall.EINVAL
		}
		if room := max(0, f.limit()-position); room < int64(len(data)) {
			data, err = data[:room], cmp.Or[error](err, syscall.ENOSPC)
		}
		f.node.write(position, data)
		return err
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.use("stat", func() error {
		size = f.node.size
		return nil
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, func() error {
		if size < 0 {
			return syscall.EINVAL
		}
		if size > f.limit() {
			return syscall.ENOSPC
		}
		f.node.resize(size)
		f.node.reserved = 0
		return nil
	})
}

func (f *file) Preallocate(position, length int64) error {
	return f.do(Preallocate, func() error {
		if position < 0 || length <= 0 {
			return syscall.EINVAL
		}
		if position+length > f.limit() {
			return syscall.ENOSPC
		}
		f.node.reserved = max(f.node.reserved, position+length)
		return nil
	})
}

func (f *file) Sync() error { return f.flush(Sync, f.node.sync) }

func (f *file) WriteBack(_, _ int64) error { return f.flush(WriteBack, func() {}) }

func (f *file) flush(kind Kind, succeed func()) error {
	err := f.disk.intercept(kind, f.path)
	return f.use(kind, func() error {
		if err != nil {
			f.node.failSync()
		} else {
			succeed()
		}
		return err
	})
}

func (f *file) Cached(position, length int64) bool {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return !f.closed && position+length <= f.node.size &&
		!slices.ContainsFunc(f.node.span(position, length), func(s sector) bool { return s.cold })
}

func (f *file) Warm(position, length int64) error {
	return f.do(Read, func() error {
		if f.node.warm(position, length); position+length > f.node.size {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
}

func (f *file) DropCache() error {
	return f.use("fadvise", func() error {
		f.node.evict()
		return nil
	})
}

func (f *file) Fd() int { return -1 }

func (f *file) Close() error {
	return f.use("close", func() error {
		f.closed = true
		if f.holdsLock {
			f.node.locked = false
		}
		f.disk.release(f.node)
		return nil
	})
}
