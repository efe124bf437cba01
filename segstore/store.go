// Package segstore keeps partition logs: segment files of Kafka's batches, which are the truth, and one pebble
// catalog per log directory for what can be derived from them. It is a part of the broker, not a library.
package segstore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// The errors of logs. Any other error means that a log or its directory cannot be used.
var (
	// ErrWouldBlock says that a call has done nothing, and must be repeated where it may wait for the disk.
	ErrWouldBlock = errors.New("the call would wait for the disk")
	ErrOutOfRange = errors.New("the offset is outside the log")
	ErrRemoved    = errors.New("the log has been removed")
	ErrFull       = errors.New("the log directory has no more free space than klamm.log.dir.min.free.bytes")
	ErrOutOfOrder = errors.New("the batch's sequence does not follow the producer's last one")
	ErrStaleEpoch = errors.New("the producer has since written with a later epoch")
)

// Options is what a Store needs.
type Options struct {
	Files disk.FS
	// Settings names the log directories, which must exist and be locked.
	Settings     *config.Broker
	MaxOpenFiles int
	Logger       *slog.Logger
}

// Key names a partition's log.
type Key struct {
	Topic     string
	TopicID   uuid.UUID
	Partition int32
}

func (k Key) String() string { return fmt.Sprintf("%s-%d", k.Topic, k.Partition) }

// Store is the logs of all of a node's log directories.
type Store struct {
	files    disk.FS
	logger   *slog.Logger
	settings atomic.Pointer[config.Storage]
	handles  *disk.Cache
	index    indexCache
	spans    sync.Pool // of *[spanBytes]byte
	dirs     []*directory
	online   atomic.Int32
	failed   chan struct{}
}

// Open loads the logs of every directory, and recovers those that were not closed cleanly.
func Open(options Options) (*Store, error) {
	s := &Store{
		files:   options.Files,
		logger:  options.Logger,
		handles: disk.NewCache(options.Files, options.MaxOpenFiles),
		failed:  make(chan struct{}),
	}
	s.settings.Store(&options.Settings.Storage)
	s.index.limit = options.Settings.Storage.IndexCacheBytes
	s.spans.New = func() any { return new([spanBytes]byte) }
	s.online.Store(int32(len(options.Settings.LogDirs)))
	var loading errgroup.Group
	for _, path := range options.Settings.LogDirs {
		dir := newDirectory(s, path, len(options.Settings.LogDirs))
		s.dirs = append(s.dirs, dir)
		loading.Go(dir.load)
	}
	if err := cmp.Or(loading.Wait(), s.checkUnique()); err != nil {
		for _, dir := range s.dirs {
			dir.catalog.close()
		}
		s.handles.Close()
		return nil, err
	}
	for _, dir := range s.dirs {
		dir.background.Go(dir.keepHouse)
	}
	return s, nil
}

func (s *Store) checkUnique() error {
	for i, dir := range s.dirs {
		for _, other := range s.dirs[:i] {
			for key := range dir.logs {
				if other.logs[key] != nil {
					return fmt.Errorf("partition %s is in both %s and %s: move one of them away", key, other.path, dir.path)
				}
			}
		}
	}
	return nil
}

// Reconfigure applies changed settings.
func (s *Store) Reconfigure(settings *config.Broker) { s.settings.Store(&settings.Storage) }

// Failed is closed once every directory is offline.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Log returns a partition's log. A new one goes to the directory that has the fewest, and has no files until its
// first append.
func (s *Store) Log(key Key) *Log {
	for _, dir := range s.dirs {
		// A log whose identity file is damaged is known by name alone.
		if log := cmp.Or(dir.find(key), dir.find(Key{Topic: key.Topic, Partition: key.Partition})); log != nil {
			return log
		}
	}
	dir := slices.MinFunc(s.dirs, func(a, b *directory) int { return cmp.Compare(a.weight(), b.weight()) })
	return dir.add(identity{Key: key, LogID: uuid.New()})
}

// Prune gets rid of the logs that the metadata does not have. One that is known to have been deleted is deleted.
// Any other is only set aside, since then the metadata may be what is wrong.
func (s *Store) Prune(exists, deleted func(Key) bool) {
	for _, dir := range s.dirs {
		for _, log := range dir.all() {
			switch {
			case exists(log.Key):
			case deleted(log.Key):
				log.Remove()
			default:
				log.setAside()
			}
		}
	}
}

// Close syncs everything and marks the directories as clean. No other call may be running.
func (s *Store) Close() error {
	errs := make([]error, len(s.dirs))
	var closing sync.WaitGroup
	for i, dir := range s.dirs {
		closing.Go(func() { errs[i] = dir.close() })
	}
	closing.Wait()
	s.handles.Close()
	return errors.Join(errs...)
}

// Directory describes one log directory.
type Directory struct {
	Path string
	// Err is why the directory is offline, or nil.
	Err   error
	Space disk.Space
	// UnsyncedBytes have been appended and not yet sent to the device.
	UnsyncedBytes int64
	Logs          []*Log
}

// Directories describes the log directories. It may wait for the disk.
func (s *Store) Directories() []Directory {
	described := make([]Directory, len(s.dirs))
	for i, dir := range s.dirs {
		described[i] = Directory{Path: dir.path, Err: dir.fault.get(), UnsyncedBytes: dir.dirty.bytes.Load(), Logs: dir.all()}
		if described[i].Err == nil {
			described[i].Space, described[i].Err = s.files.Space(dir.path)
		}
	}
	return described
}

// HoldsLogs reports whether a directory has the files of any partition.
func HoldsLogs(files disk.FS, path string) (bool, error) {
	names, err := files.List(path)
	return slices.ContainsFunc(names, func(name string) bool { _, ok := parseLogName(name); return ok }), err
}
