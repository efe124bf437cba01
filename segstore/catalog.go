package segstore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	catalogName = "pebble"
	// The catalog is written once a checkpoint and read behind the index cache, so it needs little memory.
	catalogMemtableBytes = 1 << 20
	catalogCacheBytes    = 4 << 20
	catalogOpenFiles     = 64
	// readAheadChunks is how many chunks are loaded for one that is missing, since consumers read on.
	readAheadChunks = 4
)

var errNoCatalog = errors.New("the catalog is not open")

// catalog is a directory's pebble store. On a full disk it is open for reading only, or not at all if there is none.
type catalog struct {
	files  disk.FS
	path   string
	logger *slog.Logger

	// writing is held to commit, and to mend db after that or pebble's own work has run out of something.
	writing sync.Mutex

	mu    sync.RWMutex // held for writing to replace db
	db    *pebble.DB
	guard *guardedFS // nil while db cannot be written
}

// open opens the store, or reopens it, for writing or only for reading.
func (c *catalog) open(write bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
	guard := newGuardedFS(c.files.Pebble())
	options := &pebble.Options{
		FS:                 guard,
		ReadOnly:           !write,
		FormatMajorVersion: pebble.FormatValueSeparation, // a later one would have to wait for a feature level
		MemTableSize:       catalogMemtableBytes,
		CacheSize:          catalogCacheBytes,
		MaxOpenFiles:       catalogOpenFiles,
		DisableTableStats:  true,
		Logger:             pebbleLogger{c.logger},
		EventListener: &pebble.EventListener{
			DataCorruption:  func(info pebble.DataCorruptionInfo) { guard.trip(info.Details) },
			BackgroundError: guard.trip,
		},
	}
	options.Experimental.CompactionScheduler = newGuardedScheduler(guard)
	options.L0StopWritesThreshold = math.MaxInt32 // a commit must not wait for compactions that the guard has stopped
	db, err := pebble.Open(c.path, options)
	if c.db, err = db, cmp.Or(guard.fault.get(), err); err != nil {
		c.closeLocked()
	} else if write {
		c.guard = guard
	}
	return err
}

func (c *catalog) writable() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.guard != nil && c.guard.fault.get() == nil
}

// isShortage reports whether an error is a lack of space or descriptors, which may pass.
func isShortage(err error) bool { return disk.IsFull(err) || lacksDescriptor(err) }

// mend reopens the store for reading if a shortage has closed it, or has made it refer to files that went nowhere.
func (c *catalog) mend() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.db == nil || c.guard != nil && isShortage(c.guard.fault.get()) {
		return c.open(false)
	}
	return nil
}

func (c *catalog) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.guard != nil && pebble.IsCorruptionError(c.guard.fault.get()) {
		defer func() { _ = c.files.RemoveAll(c.path) }() // so that the next start rebuilds it
	}
	c.closeLocked()
}

func (c *catalog) closeLocked() {
	if c.db != nil {
		_ = c.db.Close() // every commit was synced
	}
	c.db, c.guard = nil, nil
}

// commit stores the changes, all or none, durably.
func (c *catalog) commit(list changes) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.guard != nil && !isShortage(c.guard.fault.get()) {
		err = c.guard.fault.get()
	}
	if err == nil && !c.writable() {
		err = c.open(true)
	}
	if err == nil {
		err = cmp.Or(c.apply(list), c.guard.fault.get())
	}
	if isShortage(err) {
		_ = c.open(false) // without a store, every chunk is still in memory
	}
	return err
}

func (c *catalog) apply(list changes) error {
	batch := c.db.NewBatch()
	var err error
	for _, change := range list {
		switch {
		case change.end != nil:
			err = cmp.Or(err, batch.DeleteRange(change.key, change.end, nil))
		case change.value == nil:
			err = cmp.Or(err, batch.Delete(change.key, nil))
		default:
			err = cmp.Or(err, batch.Set(change.key, change.value, nil))
		}
	}
	if err == nil {
		err = batch.Commit(pebble.Sync)
	}
	return errors.Join(err, batch.Close())
}

// scan shows a function the entries under a prefix, until it returns false. With from, it starts at the last
// entry that is not after that key.
func (c *catalog) scan(prefix, from []byte, visit func(key, value []byte) (bool, error)) error {
	return c.scanRange(prefix, prefixEnd(prefix), from, visit)
}

func (c *catalog) scanRange(lower, upper, from []byte, visit func(key, value []byte) (bool, error)) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.db == nil {
		return errNoCatalog
	}
	entries, err := c.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	more := from == nil && entries.First() || from != nil && entries.SeekLT(append(from, 0))
	for more {
		var value []byte
		if value, err = entries.ValueAndErr(); err == nil {
			more, err = visit(entries.Key(), value)
		}
		more = more && err == nil && entries.Next()
	}
	return errors.Join(err, entries.Close())
}

// chunks loads the chunk that holds an offset of a segment, and a few that follow.
func (c *catalog) chunks(log uuid.UUID, id segmentID, offset uint32) (loaded []*chunk, err error) {
	err = c.mending(func() (err error) {
		loaded, err = c.loadChunks(log, id, offset)
		return err
	})
	return loaded, err
}

// mending repeats a read that has failed, if the store can be mended.
func (c *catalog) mending(read func() error) error {
	if read() == nil {
		return nil
	}
	if err := c.mend(); err != nil {
		return err
	}
	return read()
}

func (c *catalog) loadChunks(log uuid.UUID, id segmentID, offset uint32) (loaded []*chunk, err error) {
	err = c.scan(chunkPrefix(log, id), chunkKey(log, id, offset), func(key, value []byte) (bool, error) {
		decoded, err := decodeChunk(key, value)
		loaded = append(loaded, decoded)
		return len(loaded) < readAheadChunks, err
	})
	if err == nil && (len(loaded) == 0 || loaded[0].end.offset <= offset) {
		err = fmt.Errorf("the catalog %s is %w: it lacks the index of %s", c.path, disk.ErrCorrupt, id.fileName())
	}
	return loaded, err
}

// prefixEnd returns the first key after all that have a prefix, whose first byte is never 0xff.
func prefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

type pebbleLogger struct{ logger *slog.Logger }

func (p pebbleLogger) Infof(format string, args ...any) {
	p.logger.Debug("Pebble reports", "message", fmt.Sprintf(format, args...))
}

func (p pebbleLogger) Errorf(format string, args ...any) {
	p.logger.Warn("Pebble reports an error", "error", fmt.Sprintf(format, args...))
}

// Fatalf is left with pebble's own bugs, since guardedFS hides the disk's failures from it.
func (pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
