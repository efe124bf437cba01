package segstore

import (
	"errors"
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// guardedFS keeps the disk's failures from pebble, which would end the process. At the first one it trips: from
// then on changes seem to succeed and go nowhere, which leaves the files as a crash at that moment would have.
// Whoever has written must look at the fault, and close the store if there is one.
type guardedFS struct {
	vfs.FS
	fault fault
}

func newGuardedFS(files vfs.FS) *guardedFS { return &guardedFS{FS: files} }

func (g *guardedFS) trip(err error) { g.fault.set(err) }

// change runs a call that alters the disk, and reports whether it really did.
func (g *guardedFS) change(call func() error) bool {
	if g.fault.get() != nil {
		return false
	}
	err := call()
	if err != nil {
		g.trip(err)
	}
	return err == nil
}

func (g *guardedFS) create(call func() (vfs.File, error)) (file vfs.File, err error) {
	if !g.change(func() error { file, err = call(); return err }) {
		file = vfs.NewMemFile(nil)
	}
	return &guardedFile{File: file, guard: g}, nil
}

func (g *guardedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := g.create(func() (vfs.File, error) { return g.FS.Create(name, category) })
	// Pebble makes a manifest, makes a marker that names it and removes the old marker, with no sync in between.
	if strings.Contains(g.PathBase(name), "MANIFEST") {
		g.change(func() error { return g.syncDir(g.PathDir(name)) })
	}
	return file, err
}

func (g *guardedFS) syncDir(name string) error {
	dir, err := g.FS.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (g *guardedFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.create(func() (vfs.File, error) { return g.FS.ReuseForWrite(from, to, category) })
}

func (g *guardedFS) OpenDir(name string) (vfs.File, error) {
	dir, err := g.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &guardedFile{File: dir, guard: g}, nil
}

func (g *guardedFS) Rename(from, to string) error {
	g.change(func() error { return g.FS.Rename(from, to) })
	return nil
}

func (g *guardedFS) Remove(name string) error {
	g.change(func() error {
		if err := g.FS.Remove(name); !os.IsNotExist(err) {
			return err
		}
		return nil
	})
	return nil
}

type guardedFile struct {
	vfs.File
	guard *guardedFS
}

func (f *guardedFile) Write(data []byte) (int, error) {
	f.guard.change(func() error { _, err := f.File.Write(data); return err })
	return len(data), nil
}

// Preallocate does nothing, so that the catalog takes only the space that it fills.
func (*guardedFile) Preallocate(_, _ int64) error { return nil }

func (f *guardedFile) Sync() error {
	f.guard.change(f.File.Sync)
	return nil
}

func (f *guardedFile) SyncData() error {
	f.guard.change(f.File.SyncData)
	return nil
}

func (f *guardedFile) SyncTo(length int64) (fullSync bool, err error) {
	f.guard.change(func() error { fullSync, err = f.File.SyncTo(length); return err })
	return fullSync, nil
}

func (f *guardedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.guard.trip(err)
	}
	return nil
}

// guardedScheduler starts no compaction once the guard has tripped. Pebble would retry a failed one without pause.
type guardedScheduler struct {
	pebble.CompactionScheduler
	guard *guardedFS
}

func newGuardedScheduler(guard *guardedFS) guardedScheduler {
	// The default one wakes ten times a second, and goes on doing so after a failed Open.
	return guardedScheduler{pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest(), guard}
}

func (s guardedScheduler) Register(goroutines int, db pebble.DBForCompaction) {
	s.CompactionScheduler.Register(goroutines, guardedCompactions{db, s.guard})
}

type guardedCompactions struct {
	pebble.DBForCompaction
	guard *guardedFS
}

func (c guardedCompactions) GetAllowedWithoutPermission() int {
	if c.guard.fault.get() != nil {
		return 0
	}
	return c.DBForCompaction.GetAllowedWithoutPermission()
}
