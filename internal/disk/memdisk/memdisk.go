// Package memdisk is a disk in memory that tests can crash, fill and make fail.
//
// It promises no more than POSIX does: a file's bytes are durable after its Sync, and a name after its directory's.
package memdisk

import (
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk"
)

// defaultCapacity is more than any test fills.
const defaultCapacity = 1 << 40

// Kind says what an operation does.
type Kind string

// The kinds of operation that Intercept sees. Closing and asking for sizes cannot fail, and are not among them.
const (
	Create      Kind = "create"
	Open        Kind = "open"
	Remove      Kind = "remove"
	Rename      Kind = "rename"
	Mkdir       Kind = "mkdir"
	List        Kind = "list"
	Lock        Kind = "lock"
	SyncDir     Kind = "sync-dir"
	SyncAll     Kind = "sync-all"
	Read        Kind = "read"
	Write       Kind = "write"
	Truncate    Kind = "truncate"
	Sync        Kind = "sync"
	Preallocate Kind = "preallocate"
	WriteBack   Kind = "write-back"
)

// Op is an operation about to happen. Path is the new name in a rename, and for an open file the name it was opened by.
type Op struct {
	Kind Kind
	Path string
}

// Disk implements disk.FS. Relative paths start at the root.
type Disk struct {
	hook atomic.Pointer[func(Op) error]

	mu       sync.Mutex
	root     *node
	journal  []edit // directory operations that are not durable yet, oldest first
	capacity int64
	used     int64
}

var _ disk.FS = (*Disk)(nil)

// New returns an empty disk.
func New() *Disk {
	return &Disk{root: newDir(), capacity: defaultCapacity}
}

// Intercept has hook called before each operation, in place of any earlier hook; nil removes it. An error fails the
// operation: a failed write leaves its first half, and a failed sync loses the unsynced sectors for good, though reads
// see them until the cache is dropped. The hook runs on the caller's goroutine with no lock held, so it may use the disk.
func (d *Disk) Intercept(hook func(Op) error) { d.hook.Store(&hook) }

func (d *Disk) intercept(kind Kind, path string) error {
	if hook := d.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(Op{Kind: kind, Path: path})
	}
	return nil
}

// do runs an operation that has no effect when the hook fails it.
func (d *Disk) do(kind Kind, path string, operation func() error) error {
	if err := d.intercept(kind, path); err != nil {
		return describe(kind, path, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return describe(kind, path, operation())
}

func describe(kind Kind, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(kind), Path: path, Err: err}
}

// SetCapacity limits the bytes that files may take, preallocation included. Past it they get ENOSPC when they grow.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Space implements disk.FS.
func (d *Disk) Space(dir string) (disk.Space, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, err := d.find(dir)
	return disk.Space{Total: d.capacity, Free: d.free()}, describe("statfs", dir, err)
}

func (d *Disk) free() int64 { return max(0, d.capacity-d.used) }

// Evict empties the page cache of all but unsynced sectors.
func (d *Disk) Evict() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.root.walk(func(n *node) { n.evict() })
}

// SeesCache is true: the disk knows which of its pages are in memory.
func (d *Disk) SeesCache() bool { return true }

// Kill returns the disk as the next process would find it after kill -9: nothing is lost, nothing more is durable, and
// no lock is held. The copy has this disk's capacity but not its hook, and the two go on independently.
func (d *Disk) Kill() *Disk {
	twin := d.clone()
	twin.recount()
	return twin
}

// Crash is Kill with a power cut: random chooses which unsynced sectors, sizes and directory operations survive, and
// with nil none do. The page cache of the copy is empty.
func (d *Disk) Crash(random *rand.Rand) *Disk {
	twin, luck := d.clone(), newLuck(random)
	for _, edit := range twin.journal {
		if luck.survives() && edit.possible() {
			edit.persist()
		}
	}
	twin.journal = nil
	twin.root.walk(func(n *node) { n.losePower(luck) })
	twin.recount()
	return twin
}

func (d *Disk) clone() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	twins := cloner{}
	twin := &Disk{root: twins.node(d.root), capacity: d.capacity}
	for _, edit := range d.journal {
		twin.journal = append(twin.journal, twins.edit(edit))
	}
	return twin
}

// recount works out the references and the space used on a disk that has no open files.
func (d *Disk) recount() {
	d.root.walk(func(n *node) {
		if n.references++; n.references == 1 {
			d.used += n.footprint()
		}
	})
}

// luck decides what survives a power cut. Its odds differ from cut to cut, so that losing nearly all and losing nearly
// nothing both happen.
type luck struct {
	random *rand.Rand
	odds   float64
}

func newLuck(random *rand.Rand) luck {
	if random == nil {
		return luck{}
	}
	return luck{random: random, odds: random.Float64()}
}

func (l luck) survives() bool { return l.random != nil && l.random.Float64() < l.odds }
