package segstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// contents is what a catalog holds, apart from the index.
type contents struct {
	complete bool
	token    uuid.UUID
	logs     []*storedLog
	byID     map[uuid.UUID]*storedLog
}

// load finds the directory's logs. After a clean stop it reads only the catalog.
func (d *directory) load() error {
	if err := d.loadLogs(); err != nil {
		return fmt.Errorf("log directory %s: %w", d.path, err)
	}
	return nil
}

func (d *directory) loadLogs() error {
	if err := d.store.files.RemoveAll(d.excerptsPath()); err != nil {
		return err
	}
	stored, err := d.openCatalog()
	if err != nil {
		return err
	}
	mark, err := d.takeCleanMark()
	if err != nil {
		return err
	}
	names, err := d.store.files.List(d.path)
	if err != nil {
		return err
	}
	clean := stored.complete && !mark.Token.IsZero() && mark.Token == stored.token
	byName := make(map[string]*storedLog, len(stored.logs))
	for _, log := range stored.logs {
		clean = clean && byName[log.String()] == nil // only the files can tell which of two is there
		byName[log.String()] = log
	}
	var unclean []Key
	for _, name := range names {
		key, isLog := parseLogName(name)
		switch {
		case isLog && clean && byName[name] != nil:
			d.add(byName[name].identity).restore(byName[name])
		case isLog:
			unclean = append(unclean, key)
		case strings.HasSuffix(name, asideSuffix):
			d.asides.Store(name, true)
		case strings.HasSuffix(name, deletedSuffix):
			err = d.store.files.RemoveAll(filepath.Join(d.path, name))
		}
		if err != nil {
			return err
		}
	}
	if err := inParallel(unclean, func(key Key) error { return d.recoverLog(key, stored) }); err != nil {
		return err
	}
	// The partitions of a directory that has been taken out of log.dirs are lost.
	if d.cleanEpoch = -1; clean && mark.Directories == len(d.store.dirs) {
		d.cleanEpoch = mark.BrokerEpoch
	}
	return d.finishLoad(stored)
}

// finishLoad makes what recovery found durable, and drops the state of logs whose files are gone.
func (d *directory) finishLoad(stored *contents) error {
	rebuilt, taken := true, make(map[string]bool, len(d.logs))
	for _, log := range d.logs {
		taken[log.String()] = true
		// A damaged log stores its own mark of an unfinished rebuild, unless it has lost its identity.
		rebuilt = rebuilt && (!log.rebuilding || !log.TopicID.IsZero())
	}
	for _, old := range stored.logs {
		switch log := d.logs[old.Key]; {
		case log != nil && log.LogID == old.LogID, d.logs[Key{Topic: old.Topic, Partition: old.Partition}] != nil:
		// It has yet to be written to. But if a successor has its name, discarding it would take that one's files.
		case !taken[old.String()] && len(old.segments) == 0 && old.start == 0:
			d.add(old.identity).restore(old)
		default:
			d.round.changes.forgetLog(old.LogID)
			d.cleanEpoch = -1 // after a clean stop, someone has removed its files
		}
	}
	if rebuilt && !stored.complete {
		d.round.changes.putComplete()
	}
	if err := d.checkpoint(); err != nil && !errors.Is(err, ErrFull) {
		return err
	}
	if err := d.takeReserve(); !disk.IsFull(err) {
		return err
	}
	return nil
}

// openCatalog reads the catalog, or starts a new one if it is unusable.
func (d *directory) openCatalog() (*contents, error) {
	spare, err := d.spare()
	if err != nil {
		return nil, err
	}
	full := spare <= 0
	if !full {
		err = d.catalog.open(true)
		full = disk.IsFull(err)
	}
	if full {
		err = d.catalog.open(false)
	}
	if err == nil {
		var stored *contents
		if stored, err = d.catalog.read(); err == nil {
			return stored, nil
		}
	}
	if errors.Is(err, syscall.EIO) { // it may be sound, and without it a torn tail cannot be told from damage
		return nil, err
	}
	if names, _ := d.store.files.List(d.catalog.path); len(names) > 0 {
		d.store.logger.Warn("The catalog cannot be read, and is rebuilt from the segments", "dir", d.catalog.path, "error", err)
	}
	d.catalog.close()
	return &contents{}, d.store.files.RemoveAll(d.catalog.path)
}

func (c *catalog) read() (*contents, error) {
	stored := &contents{}
	var errs [3]error
	errs[0] = c.scan([]byte{keyComplete}, nil, func(key, value []byte) (bool, error) {
		stored.complete = true
		return false, readValue(value).err(key, true)
	})
	errs[1] = c.scan([]byte{keyToken}, nil, func(key, value []byte) (bool, error) {
		r := readValue(value)
		stored.token = r.id()
		return false, r.err(key, true)
	})
	errs[2] = c.scan([]byte{keyState}, nil, func(key, value []byte) (more bool, err error) {
		stored.logs, err = decodeState(stored.logs, key, value)
		return true, err
	})
	stored.byID = make(map[uuid.UUID]*storedLog, len(stored.logs))
	for _, log := range stored.logs {
		stored.byID[log.LogID] = log
	}
	return stored, errors.Join(errs[:]...)
}

// takeCleanMark removes the mark of a clean stop, and returns it if there was one.
func (d *directory) takeCleanMark() (cleanStop, error) {
	var mark cleanStop
	path := filepath.Join(d.path, cleanName)
	_ = cleanFile.Load(d.store.files, path, &mark) // one that cannot be read is as good as none
	if err := disk.RemoveIfExists(d.store.files, path); err != nil {
		return mark, err
	}
	// Also when there was none: a start that was killed right here must not let a power cut bring it back.
	return mark, d.store.files.SyncDir(d.path)
}

// restore puts a log that is not yet in use back to its checkpoint.
func (l *Log) restore(stored *storedLog) {
	l.epochs, l.segments, l.producers.byID = stored.epochs, stored.segments, stored.producers
	if stored.transactions != nil {
		l.adoptTransactions(stored.transactions)
	}
	l.countProducers()
	if l.compaction.Store(stored.compaction); stored.compaction != nil {
		l.reach = stored.compaction.Reach
	}
	end := stored.start
	for _, s := range l.segments {
		s.file = l.dir.store.handles.Handle(filepath.Join(l.path(), s.fileName()))
		s.flushed, s.syncedSize, s.listed = s.size, s.size, true
		l.size, l.generation, end = l.size+s.size, max(l.generation, s.cuts()), s.end
	}
	l.start.Store(stored.start)
	l.end.Store(end)
	l.synced.Store(end)
	l.committed.Store(stored.committed)
	l.captured, l.capturedCommit, l.inCatalog = end, stored.committed, true
}
