package memdisk

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble implements disk.FS. It is another view of the same files.
func (d *Disk) Pebble() vfs.FS { return pebbleFS{d} }

type pebbleFS struct{ *Disk }

func asPebbleFile(f *file, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &pebbleFile{file: f}, nil
}

func (p pebbleFS) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	return asPebbleFile(p.open(Create, name, func(name string) (*node, error) {
		if entry, err := p.existingEntry(name); err == nil && !entry.before.isDir() {
			p.edit(entry)
		}
		return p.createFile(name)
	}))
}

func (p pebbleFS) Link(from, to string) error {
	return p.do(Create, to, func() error {
		n, err := p.findFile(from)
		if err != nil {
			return err
		}
		return p.link(to, n)
	})
}

func (p pebbleFS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	return asPebbleFile(p.open(Open, name, p.find))
}

func (p pebbleFS) OpenReadWrite(name string, _ vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return asPebbleFile(p.open(Open, name, p.findOrCreateFile))
}

func (p pebbleFS) OpenDir(name string) (vfs.File, error) {
	return asPebbleFile(p.open(Open, name, p.findDir))
}

func (p pebbleFS) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	if err := p.Rename(from, to); err != nil {
		return nil, err
	}
	return p.Open(to)
}

func (p pebbleFS) MkdirAll(name string, _ fs.FileMode) error { return p.Disk.MkdirAll(name) }

func (p pebbleFS) Stat(name string) (vfs.FileInfo, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := p.find(name)
	if err != nil {
		return nil, describe("stat", name, err)
	}
	return fileInfo{name: path.Base(name), size: n.size, isDir: n.isDir()}, nil
}

func (p pebbleFS) GetDiskUsage(name string) (vfs.DiskUsage, error) {
	space, err := p.Space(name)
	total, free := uint64(space.Total), uint64(space.Free)
	return vfs.DiskUsage{AvailBytes: free, TotalBytes: total, UsedBytes: total - free}, err
}

func (pebbleFS) PathBase(name string) string     { return path.Base(name) }
func (pebbleFS) PathJoin(parts ...string) string { return path.Join(parts...) }
func (pebbleFS) PathDir(name string) string      { return path.Dir(name) }
func (pebbleFS) Unwrap() vfs.FS                  { return nil }

type pebbleFile struct {
	*file
	position int64
}

func (f *pebbleFile) Read(into []byte) (int, error) {
	read, err := f.ReadAt(into, f.position)
	f.position += int64(read)
	if read > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return read, err
}

func (f *pebbleFile) Write(data []byte) (int, error) {
	written, err := f.WriteAt(data, f.position)
	f.position += int64(written)
	return written, err
}

func (f *pebbleFile) WriteAt(data []byte, position int64) (int, error) {
	if err := f.file.WriteAt(position, [][]byte{data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *pebbleFile) Stat() (vfs.FileInfo, error) {
	size, err := f.Size()
	return fileInfo{name: path.Base(f.path), size: size, isDir: f.node.isDir()}, err
}

func (f *pebbleFile) Sync() error {
	if f.node.isDir() {
		return f.do(SyncDir, func() error {
			f.disk.syncDir(f.node)
			return nil
		})
	}
	return f.file.Sync()
}

func (f *pebbleFile) SyncData() error                   { return f.Sync() }
func (f *pebbleFile) SyncTo(length int64) (bool, error) { return false, f.WriteBack(0, length) }
func (f *pebbleFile) Prefetch(_, _ int64) error         { return nil }
func (f *pebbleFile) Fd() uintptr                       { return vfs.InvalidFd }

type fileInfo struct {
	name  string
	size  int64
	isDir bool
}

func (i fileInfo) Name() string           { return i.name }
func (i fileInfo) Size() int64            { return i.size }
func (i fileInfo) IsDir() bool            { return i.isDir }
func (i fileInfo) ModTime() time.Time     { return time.Time{} }
func (i fileInfo) Sys() any               { return nil }
func (i fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

func (i fileInfo) Mode() fs.FileMode {
	if i.isDir {
		return fs.ModeDir | fs.ModePerm
	}
	return fs.ModePerm
}
