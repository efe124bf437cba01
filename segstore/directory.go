package segstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/stall"
)

const (
	// The reserve is space that is given up when the disk is full, so that records can still be deleted.
	reserveName  = "reserve"
	reserveBytes = 4 << 20
	// maxSyncs is how many of a directory's logs may be syncing at once.
	maxSyncs = 32
)

// directory is one of log.dirs.
type directory struct {
	store    *Store
	path     string
	catalog  catalog
	fault    fault
	scrubber *scrubber
	asides   sync.Map // has the names of damaged logs that are set aside
	dirty    dirtyBytes
	syncs    chan struct{}
	flushes  stall.Meter
	// syncCount and syncNanos count the syncs of segments, and of the whole file system.
	syncCount, syncNanos atomic.Int64

	cordoned atomic.Bool
	// unopened says that the directory was offline from the start, so that its logs are unknown.
	unopened   bool
	cleanEpoch int64

	mu      sync.Mutex
	logs    map[Key]*Log
	changed []*Log // since the last checkpoint
	removed []*Log

	// recovering is shared by the logs that are being recovered.
	recovering sync.RWMutex
	// checkpointing guards round, the checkpoint being made, which outlives a failed attempt.
	checkpointing sync.Mutex
	round         round

	reserving  sync.Mutex
	urgent     chan struct{} // asks for a checkpoint
	stop       chan struct{}
	background sync.WaitGroup
}

// fault is the first error that made something unusable.
type fault struct{ err atomic.Pointer[error] }

func (f *fault) set(err error) (first bool) { return f.err.CompareAndSwap(nil, &err) }

func (f *fault) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

func newDirectory(store *Store, path string, siblings int) *directory {
	d := &directory{
		store:  store,
		path:   path,
		logs:   map[Key]*Log{},
		syncs:  make(chan struct{}, maxSyncs),
		urgent: make(chan struct{}, 1),
		stop:   make(chan struct{}),
	}
	d.catalog = catalog{files: store.files, path: filepath.Join(path, catalogName), logger: store.logger}
	d.scrubber = newScrubber(d)
	d.dirty.init(store.settings.Load().MaxUnsyncedBytes, siblings)
	return d
}

func (d *directory) isOnline() bool { return d.fault.get() == nil }

func (d *directory) add(id identity) *Log {
	log := &Log{dir: d, identity: id}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[id.Key] = log
	return log
}

func (d *directory) find(key Key) *Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logs[key]
}

func (d *directory) all() []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.logs))
}

// fail takes the directory offline until the node restarts, and returns why.
func (d *directory) fail(cause error) error {
	if d.fault.set(fmt.Errorf("log directory %s is offline: %w", d.path, cause)) {
		d.store.logger.Error("A log directory failed and is offline until the node restarts", "dir", d.path, "error", cause)
		d.dirty.wake()
		d.background.Go(func() { // the caller may hold a log's locks
			for _, log := range d.all() {
				log.notify()
			}
		})
		if d.store.online.Add(-1) == 0 {
			close(d.store.failed)
		}
	}
	return d.fault.get()
}

// judge decides what an error of a file operation other than a sync means for the directory.
func (d *directory) judge(err error) error {
	switch {
	case err == nil, errors.Is(err, ErrWouldBlock), errors.Is(err, ErrOutOfRange), errors.Is(err, ErrRemoved),
		errors.Is(err, ErrCompacted), errors.Is(err, disk.ErrRetired):
		return err
	case errors.Is(err, ErrFull), disk.IsFull(err):
		d.store.logger.Warn("A log directory is full and refuses writes", "dir", d.path)
		return ErrFull
	case lacksDescriptor(err), errors.Is(err, fs.ErrNotExist), errors.Is(err, disk.ErrCorrupt), errors.Is(err, io.EOF):
		d.store.logger.Error("Cannot use a file", "dir", d.path, "error", err)
		return err
	default:
		return d.fail(err)
	}
}

// judgeSync does the same for a sync, whose failure is final unless it could not even begin.
func (d *directory) judgeSync(err error) error {
	if lacksDescriptor(err) {
		return d.judge(err)
	}
	return d.fail(err)
}

func lacksDescriptor(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// spare is how much may still be given to segments.
func (d *directory) spare() (int64, error) {
	space, err := d.store.files.Space(d.path)
	return space.Free - d.store.settings.Load().MinFreeBytes, err
}

// withReserve runs a write that frees space or lets the node start, and gives up the reserve for it if need be.
func (d *directory) withReserve(write func() error) error {
	if err := write(); !disk.IsFull(err) {
		return err
	}
	d.reserving.Lock()
	defer d.reserving.Unlock()
	if err := disk.RemoveIfExists(d.store.files, filepath.Join(d.path, reserveName)); err != nil {
		return err
	}
	return write()
}

// takeReserve sets the reserve aside, if it is gone and there is room for it.
func (d *directory) takeReserve() error {
	d.reserving.Lock()
	defer d.reserving.Unlock()
	if spare, err := d.spare(); err != nil || spare < reserveBytes {
		return err
	}
	path := filepath.Join(d.path, reserveName)
	file, err := d.store.files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = d.store.files.Create(path)
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Preallocate(0, reserveBytes), file.Close())
}
