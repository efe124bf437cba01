// Package segstore keeps partition logs: segment files of Kafka's batches, which are the truth, and one pebble
// catalog per log directory for what can be derived from them. It is a part of the broker, not a library.
package segstore

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/await"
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
	// ErrUnverified asks for the append to be repeated with a fresh Verification.
	ErrUnverified       = errors.New("the producer has no transaction open in the partition")
	ErrInTransaction    = errors.New("the batch is not transactional, and its producer has a transaction open")
	ErrStaleCoordinator = errors.New("a later coordinator has written a marker for the producer")
)

// Options is what a Store needs.
type Options struct {
	Files disk.FS
	// Settings names the log directories, which must exist and be locked.
	Settings *config.Broker
	// Offline is the directories that are not to be opened, and why.
	Offline      map[string]error
	MaxOpenFiles int
	Logger       *slog.Logger
	// WallClock is nil for the system's. Only expiry goes by it.
	WallClock func() time.Time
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
	cleaner  *cleaner
	scrubbed scrubCounts
	clock    expiryClock
	online   atomic.Int32
	failed   chan struct{}

	seesCache bool

	cleanEpoch, brokerEpoch int64
}

// Open loads the logs of every directory, and recovers those that were not closed cleanly.
func Open(options Options) (*Store, error) {
	s := &Store{
		files:   options.Files,
		logger:  options.Logger,
		handles: disk.NewCache(options.Files, options.MaxOpenFiles),
		failed:  make(chan struct{}),

		seesCache: options.Files.SeesCache(),
	}
	s.settings.Store(&options.Settings.Storage)
	s.clock.start(options.WallClock, options.Logger)
	s.cleaner = newCleaner(s)
	s.index.limit = options.Settings.Storage.IndexCacheBytes
	s.spans.New = func() any { return new([spanBytes]byte) }
	s.online.Store(int32(len(options.Settings.LogDirs)))
	for _, path := range options.Settings.LogDirs {
		s.dirs = append(s.dirs, newDirectory(s, path, len(options.Settings.LogDirs)))
	}
	s.Reconfigure(options.Settings)
	if err := s.loadAll(options.Offline); err != nil {
		for _, dir := range s.dirs {
			dir.catalog.close()
		}
		s.handles.Close()
		return nil, err
	}
	s.settleDuplicates()
	for _, dir := range s.dirs {
		if dir.isOnline() {
			dir.scrubber.resume()
		}
		dir.background.Go(dir.keepHouse)
		dir.background.Go(dir.scrubber.run)
	}
	return s, nil
}

// loadAll takes a directory offline if its disk fails, as long as another is left.
func (s *Store) loadAll(offline map[string]error) error {
	errs := make([]error, len(s.dirs))
	var loading sync.WaitGroup
	for i, dir := range s.dirs {
		if errs[i] = offline[dir.path]; errs[i] == nil {
			loading.Go(func() { errs[i] = dir.load() })
		}
	}
	loading.Wait()
	for i, err := range errs {
		_, ofDisk := errors.AsType[syscall.Errno](err)
		if err != nil && (!slices.Contains(errs, nil) || !ofDisk && offline[s.dirs[i].path] == nil) {
			return err
		}
	}
	s.brokerEpoch = s.dirs[0].cleanEpoch
	for i, dir := range s.dirs {
		if errs[i] != nil {
			dir.background.Wait() // for the notices of a failure while it was loading
			dir.unopened, dir.logs, dir.cleanEpoch = true, map[Key]*Log{}, -1
			_ = dir.fail(errs[i])
		}
		if dir.cleanEpoch != s.brokerEpoch {
			s.brokerEpoch = -1
		}
	}
	s.cleanEpoch = s.brokerEpoch
	return nil
}

// Reconfigure applies changed settings.
func (s *Store) Reconfigure(settings *config.Broker) {
	old := s.settings.Swap(&settings.Storage)
	if old.Cleaner != settings.Storage.Cleaner {
		await.Signal(s.cleaner.changed)
	}
	for _, dir := range s.dirs {
		dir.cordoned.Store(slices.Contains(settings.CordonedDirs, dir.path))
		if settings.Storage.ScrubBytesPerSecond != old.ScrubBytesPerSecond {
			await.Signal(dir.scrubber.wake)
		}
	}
}

// CleanEpoch is the broker epoch that every directory was last closed cleanly under, or -1. With it a broker shows
// that it has lost nothing since.
func (s *Store) CleanEpoch() int64 { return s.cleanEpoch }

// SetBrokerEpoch sets what CleanEpoch will be after a clean stop.
func (s *Store) SetBrokerEpoch(epoch int64) { s.brokerEpoch = epoch }

// Stalled is for how long the slowest directory has finished none of the syncs that are waiting for it.
func (s *Store) Stalled() (longest time.Duration) {
	for _, dir := range s.dirs {
		longest = max(longest, dir.flushes.Stalled())
	}
	return longest
}

// Failed is closed once every directory is offline.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Close syncs everything and marks the directories as clean. No other call may be running.
func (s *Store) Close() error {
	s.cleaner.close()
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
	// Syncs counts those of its segments, which have taken SyncTime together.
	Syncs    int64
	SyncTime time.Duration
}

// Directories describes the log directories. It may wait for the disk.
func (s *Store) Directories() []Directory {
	described := make([]Directory, len(s.dirs))
	for i, dir := range s.dirs {
		described[i] = Directory{Path: dir.path, Err: dir.fault.get(), UnsyncedBytes: dir.dirty.bytes.Load(), Logs: dir.all()}
		described[i].Syncs, described[i].SyncTime = dir.syncCount.Load(), time.Duration(dir.syncNanos.Load())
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
