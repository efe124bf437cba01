package disk

import (
	"errors"
	"io"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	noAccessTime = unix.O_NOATIME
	direct       = unix.O_DIRECT
	// maxVectors is how many buffers go into one pwritev; the array lives on the stack.
	maxVectors = 16
)

func syncFileSystem(dir *os.File) error {
	return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd())))
}

func (f *osFile) WriteAt(position int64, buffers [][]byte) error {
	for len(buffers) > 0 {
		var vectors [maxVectors]unix.Iovec
		group, size := buffers[:min(len(buffers), maxVectors)], 0
		for i, buffer := range group {
			vectors[i].Base = unsafe.SliceData(buffer)
			vectors[i].SetLen(len(buffer))
			size += len(buffer)
		}
		// unix.Pwritev would allocate past eight buffers.
		written, _, errno := unix.Syscall6(unix.SYS_PWRITEV, uintptr(f.fd), uintptr(unsafe.Pointer(&vectors)),
			uintptr(len(group)), uintptr(position), uintptr(position>>32), 0)
		if errno != 0 {
			written = 0
		}
		if int(written) < size { // os.File finishes the write, or names the error
			if err := f.writeEach(position, group, int(written)); err != nil {
				return err
			}
		}
		buffers, position = buffers[len(group):], position+int64(size)
	}
	return nil
}

func (f *osFile) Sync() error { return f.describe("fdatasync", unix.Fdatasync(f.fd)) }

func (f *osFile) Preallocate(position, length int64) error {
	for {
		switch err := unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, position, length); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, errors.ErrUnsupported):
			return nil
		default:
			return f.describe("fallocate", err)
		}
	}
}

func (f *osFile) WriteBack(position, length int64) error {
	err := unix.SyncFileRange(f.fd, position, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return f.describe("sync_file_range", err)
}

// SeesCache asks cachestat about no file, which only a kernel that has and allows the call objects to in this way.
func (OS) SeesCache() bool {
	return errors.Is(unix.Cachestat(math.MaxInt32, &unix.CachestatRange{}, &unix.Cachestat_t{}, 0), unix.EBADF)
}

func (f *osFile) Cached(position, length int64) bool {
	var stat unix.Cachestat_t
	span := unix.CachestatRange{Off: uint64(position), Len: uint64(length)}
	page := int64(os.Getpagesize())
	pages := (position+length-1)/page - position/page + 1
	return unix.Cachestat(uint(f.fd), &span, &stat, 0) == nil && int64(stat.Cache) >= pages
}

// Warm sends the range to the null device, which waits for its pages without copying them.
func (f *osFile) Warm(position, length int64) error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for end := position + length; position < end && err == nil; {
		var sent int
		sent, err = unix.Sendfile(int(null.Fd()), f.fd, &position, int(end-position))
		if err == nil && sent == 0 {
			err = io.ErrUnexpectedEOF
		}
	}
	return errors.Join(f.describe("read", err), null.Close())
}

func (f *osFile) DropCache() error {
	return f.describe("fadvise", unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED))
}

func (f *osFile) describe(op string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: f.Name(), Err: err}
}
