package disk

import (
	"errors"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the machine's own file system.
type OS struct{}

// Create implements FS.
func (OS) Create(path string) (File, error) { return openOS(path, os.O_CREATE|os.O_EXCL) }

// Open implements FS.
func (OS) Open(path string) (File, error) { return openOS(path, 0) }

// ReadDevice implements FS.
func (OS) ReadDevice(path string, buffer []byte, position int64) (int, error) {
	n, err := readOnce(path, direct, buffer, position)
	if errors.Is(err, unix.EINVAL) { // the file system has no direct reads
		return readOnce(path, 0, buffer, position)
	}
	return n, err
}

func readOnce(path string, flags int, buffer []byte, position int64) (int, error) {
	file, err := openOS(path, flags)
	if err != nil {
		return 0, err
	}
	n, err := file.ReadAt(buffer, position)
	_ = file.Close() // nothing was written
	return n, err
}

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// RemoveAll implements FS.
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// MkdirAll implements FS.
func (OS) MkdirAll(path string) error { return os.MkdirAll(path, dirMode) }

// Pebble implements FS.
func (OS) Pebble() vfs.FS { return vfs.Default }

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error { return withDir(dir, (*os.File).Sync) }

// SyncAll implements FS.
func (OS) SyncAll(dir string) error { return withDir(dir, syncFileSystem) }

// Lock implements FS. The lock belongs to the open file, so it also excludes other nodes in this process.
func (OS) Lock(path string) (io.Closer, error) {
	file, err := openOS(path, os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(file.Fd(), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, file.Close())
	}
	return file, nil
}

// Space implements FS.
func (OS) Space(dir string) (Space, error) {
	usage, err := vfs.Default.GetDiskUsage(dir)
	return Space{Total: int64(usage.TotalBytes), Free: int64(usage.AvailBytes)}, err
}

func withDir(path string, do func(*os.File) error) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(do(dir), dir.Close())
}

type osFile struct {
	*os.File
	fd int
}

func openOS(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|noAccessTime|flags, fileMode)
	if errors.Is(err, unix.EPERM) { // only a file's owner may skip its access time
		file, err = os.OpenFile(path, os.O_RDWR|flags, fileMode)
	}
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, fd: int(file.Fd())}, nil
}

func (f *osFile) Fd() int { return f.fd }

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// writeEach writes the buffers one by one, leaving out the first skip bytes.
func (f *osFile) writeEach(position int64, buffers [][]byte, skip int) error {
	for _, buffer := range buffers {
		if skip < len(buffer) {
			if _, err := f.File.WriteAt(buffer[skip:], position+int64(skip)); err != nil {
				return err
			}
		}
		skip = max(0, skip-len(buffer))
		position += int64(len(buffer))
	}
	return nil
}
