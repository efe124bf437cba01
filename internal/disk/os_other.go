//go:build !linux

package disk

import (
	"errors"
	"os"
)

const noAccessTime, direct = 0, 0

func syncFileSystem(*os.File) error { return errors.ErrUnsupported }

func (f *osFile) WriteAt(position int64, buffers [][]byte) error {
	return f.writeEach(position, buffers, 0)
}

// Without event loops every connection has a goroutine that may wait for the disk, so the hints do nothing.

// SeesCache is true, since every range counts as cached.
func (OS) SeesCache() bool { return true }

func (f *osFile) Preallocate(_, _ int64) error { return nil }
func (f *osFile) WriteBack(_, _ int64) error   { return nil }
func (f *osFile) Cached(_, _ int64) bool       { return true }
func (f *osFile) Warm(_, _ int64) error        { return nil }
func (f *osFile) DropCache() error             { return nil }
