// Package disk is the seam between the broker and its files, so that tests can put a crashable disk behind it.
package disk

import (
	"errors"
	"io"
	"syscall"
	"unsafe"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is a file system. Nothing done to a directory is durable before SyncDir or SyncAll.
type FS interface {
	// Create makes a new file, and fails if the name is taken.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// ReadDevice is a file's ReadAt that goes past the page cache where it can, and leaves that as it is. It may hold
	// up writes to the file. The buffer comes from DeviceBuffer; its length and the position are multiples of BlockBytes.
	ReadDevice(path string, buffer []byte, position int64) (int, error)
	Remove(path string) error
	RemoveAll(path string) error
	Rename(from, to string) error
	MkdirAll(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// SyncAll makes everything on the file system that holds dir durable. It may be errors.ErrUnsupported.
	SyncAll(dir string) error
	// Lock takes an exclusive lock on a file, creating it. It returns ErrLocked if another holder has it.
	Lock(path string) (io.Closer, error)
	// Space measures the file system that holds dir.
	Space(dir string) (Space, error)
	// SeesCache reports whether File.Cached can tell. If not, it is false of every range.
	SeesCache() bool
	// Pebble is the file system for pebble's own directories.
	Pebble() vfs.FS
}

// File is an open file. Reads, writes and syncs may run at the same time.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteAt writes the buffers end to end. After an error any part of them may be in the file.
	WriteAt(position int64, buffers [][]byte) error
	Size() (int64, error)
	// Truncate sets the size and gives back any space preallocated beyond it.
	Truncate(size int64) error
	// Sync makes the file's bytes and size durable. After a failure a retry proves nothing.
	Sync() error
	// Preallocate reserves space without changing the file's size, where the file system can.
	Preallocate(position, length int64) error
	// WriteBack sends a range to the device and waits for it, without making it durable.
	WriteBack(position, length int64) error
	// Cached reports whether a range is known to be readable without waiting for the device.
	Cached(position, length int64) bool
	// Warm brings a range into the page cache.
	Warm(position, length int64) error
	// DropCache forgets the file's clean pages, so that reads see what the device holds.
	DropCache() error
	// Fd is the descriptor for sendfile, or -1 if there is none.
	Fd() int
}

// BlockBytes is the alignment that devices ask for.
const BlockBytes = 4096

// DeviceBuffer returns memory that begins on a block.
func DeviceBuffer(size int) []byte {
	buffer := make([]byte, size+BlockBytes)
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % BlockBytes
	return buffer[skip:][:size]
}

// Space is the size of a file system and how much of it this process may still use, in bytes.
type Space struct {
	Total, Free int64
}

// ErrLocked says that someone else holds a lock.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether err says that the disk or a quota on it is used up.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
