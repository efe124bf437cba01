package memdisk

import (
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

func split(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

func (d *Disk) find(name string) (*node, error) {
	n := d.root
	for _, part := range split(name) {
		if !n.isDir() {
			return nil, syscall.ENOTDIR
		}
		if n = n.entries[part]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func (d *Disk) findDir(name string) (*node, error) {
	n, err := d.find(name)
	if err == nil && !n.isDir() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

// entry returns the change that would remove a name. Its directory must exist; the name need not.
func (d *Disk) entry(name string) (change, error) {
	parent, base := path.Split(path.Clean("/" + name))
	if base == "" {
		return change{}, syscall.EBUSY
	}
	dir, err := d.findDir(parent)
	if err != nil {
		return change{}, err
	}
	return change{dir: dir, name: base, before: dir.entries[base]}, nil
}

func (d *Disk) existingEntry(name string) (change, error) {
	entry, err := d.entry(name)
	if err == nil && entry.before == nil {
		err = syscall.ENOENT
	}
	return entry, err
}

func (d *Disk) edit(changes ...change) {
	for _, c := range changes {
		c.applyTo(c.dir.entries)
		if c.after != nil {
			c.after.references++
		}
		if c.before != nil {
			d.release(c.before)
		}
	}
	d.journal = append(d.journal, changes)
}

func (d *Disk) release(n *node) {
	if n.references--; n.references == 0 {
		d.used -= n.footprint()
	}
}

// link gives a node a name that is not taken.
func (d *Disk) link(name string, n *node) error {
	entry, err := d.entry(name)
	if err != nil {
		return err
	}
	if entry.before != nil {
		return syscall.EEXIST
	}
	entry.after = n
	d.edit(entry)
	return nil
}

func (d *Disk) createFile(name string) (*node, error) {
	n := &node{}
	return n, d.link(name, n)
}

func (d *Disk) findFile(name string) (*node, error) {
	n, err := d.find(name)
	if err == nil && n.isDir() {
		return nil, syscall.EISDIR
	}
	return n, err
}

func (d *Disk) findOrCreateFile(name string) (*node, error) {
	if _, err := d.find(name); err != nil {
		return d.createFile(name)
	}
	return d.findFile(name)
}

// Create implements disk.FS.
func (d *Disk) Create(name string) (disk.File, error) {
	return asDiskFile(d.open(Create, name, d.createFile))
}

// Open implements disk.FS.
func (d *Disk) Open(name string) (disk.File, error) {
	return asDiskFile(d.open(Open, name, d.findFile))
}

func asDiskFile(f *file, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Lock implements disk.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	f, err := d.open(Lock, name, func(name string) (*node, error) {
		n, err := d.findOrCreateFile(name)
		if err != nil {
			return nil, err
		}
		if n.locked {
			return nil, disk.ErrLocked
		}
		n.locked = true
		return n, nil
	})
	if err != nil {
		return nil, err
	}
	f.holdsLock = true
	return f, nil
}

// Remove implements disk.FS.
func (d *Disk) Remove(name string) error {
	return d.do(Remove, name, func() error {
		entry, err := d.existingEntry(name)
		if err != nil {
			return err
		}
		if len(entry.before.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		d.edit(entry)
		return nil
	})
}

// RemoveAll implements disk.FS. Each name is an operation of its own, so a crash can come in the middle.
func (d *Disk) RemoveAll(name string) error {
	var children []string
	d.mu.Lock()
	if dir, err := d.findDir(name); err == nil {
		children = dir.names()
	}
	d.mu.Unlock()
	for _, child := range children {
		if err := d.RemoveAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	return disk.RemoveIfExists(d, name)
}

// Rename implements disk.FS. Like os.Rename, it never replaces a directory.
func (d *Disk) Rename(from, to string) error {
	return d.do(Rename, to, func() error {
		source, err := d.existingEntry(from)
		if err != nil {
			return err
		}
		target, err := d.entry(to)
		switch {
		case err != nil:
			return err
		case target.before != nil && target.before.isDir():
			return syscall.EEXIST
		case target.before == source.before:
			return nil
		case strings.HasPrefix(path.Clean("/"+to), path.Clean("/"+from)+"/"):
			return syscall.EINVAL
		case target.before != nil && source.before.isDir():
			return syscall.ENOTDIR
		}
		target.after = source.before
		d.edit(target, source)
		return nil
	})
}

// MkdirAll implements disk.FS.
func (d *Disk) MkdirAll(name string) error {
	return d.do(Mkdir, name, func() error {
		dir := d.root
		for _, part := range split(name) {
			if dir.entries[part] == nil {
				d.edit(change{dir: dir, name: part, after: newDir()})
			}
			if dir = dir.entries[part]; !dir.isDir() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// List implements disk.FS.
func (d *Disk) List(name string) (names []string, err error) {
	err = d.do(List, name, func() error {
		dir, err := d.findDir(name)
		if err == nil {
			names = dir.names()
		}
		return err
	})
	return names, err
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(name string) error {
	return d.do(SyncDir, name, func() error {
		dir, err := d.findDir(name)
		if err == nil {
			d.syncDir(dir)
		}
		return err
	})
}

// syncDir persists a directory's edits. A rename between directories takes the other one's earlier edits with it.
func (d *Disk) syncDir(dir *node) {
	dirs := map[*node]bool{dir: true}
	var due, rest []edit
	for _, e := range slices.Backward(d.journal) {
		if !slices.ContainsFunc(e, func(c change) bool { return dirs[c.dir] }) {
			rest = append(rest, e)
			continue
		}
		due = append(due, e)
		for _, c := range e {
			dirs[c.dir] = true
		}
	}
	for _, e := range slices.Backward(due) {
		e.persist()
	}
	slices.Reverse(rest)
	d.journal = rest
}

// SyncAll implements disk.FS.
func (d *Disk) SyncAll(name string) error {
	err := d.intercept(SyncAll, name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		d.root.walk(func(n *node) { n.failSync() })
		return describe(SyncAll, name, err)
	}
	if _, err := d.find(name); err != nil {
		return describe(SyncAll, name, err)
	}
	for _, e := range d.journal {
		e.persist()
	}
	d.journal = nil
	d.root.walk(func(n *node) { n.sync() })
	return nil
}
