package segstore_test

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

const (
	checkpointInterval = time.Minute
	retentionInterval  = 5*time.Minute + time.Second // so that the two do not fall together
	never              = math.MaxInt64
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// rig is a store on a disk in memory. Tests run it in a synctest bubble, where sleeping drives the housekeeper.
type rig struct {
	t         tester
	disk      *memdisk.Disk
	broker    config.Broker
	topic     config.Topic // for logs that are fetched from now on
	openFiles int
	offline   map[string]error
	store     *segstore.Store
	// jumped is how far the wall clock has been set from the bubble's.
	jumped atomic.Int64
	// blind is a kernel without cachestat.
	blind bool
}

type rigDisk struct {
	*memdisk.Disk
	blind bool
}

func (d rigDisk) SeesCache() bool { return !d.blind }

// newRig returns a rig that is not yet open, so that its settings can be changed.
func newRig(t tester, dirs ...string) *rig {
	if len(dirs) == 0 {
		dirs = []string{"/a"}
	}
	r := &rig{t: t, disk: memdisk.New(), openFiles: 100}
	r.broker.LogDirs = dirs
	r.broker.Storage = config.Storage{
		RetentionCheckInterval: retentionInterval, CheckpointInterval: checkpointInterval, ProducerExpiry: 24 * time.Hour,
		MinFreeBytes: 64 << 10, MaxUnsyncedBytes: 1 << 30, IndexCacheBytes: 1 << 20,
	}
	r.topic = config.Topic{
		Delete: true, RetentionMillis: -1, RetentionBytes: -1, SegmentBytes: 1 << 30, SegmentMillis: never,
		FlushMessages: never, FlushMillis: never,
	}
	for _, dir := range dirs {
		r.must(r.disk.MkdirAll(dir))
	}
	r.must(r.disk.SyncAll("/"))
	t.Cleanup(r.abandon)
	return r
}

// scenario runs a test with a rig in a bubble.
func scenario(t *testing.T, run func(t *testing.T, r *rig), dirs ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { run(t, newRig(t, dirs...)) })
}

func (r *rig) must(err error) {
	r.t.Helper()
	r.wantErr(err, nil)
}

func (r *rig) wantErr(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) tryOpen() (err error) {
	broker := r.broker
	r.store, err = segstore.Open(segstore.Options{
		Files: rigDisk{r.disk, r.blind}, Settings: &broker, MaxOpenFiles: r.openFiles, Logger: slog.New(slog.DiscardHandler),
		Offline: r.offline, WallClock: func() time.Time { return time.Now().Add(time.Duration(r.jumped.Load())) },
	})
	return err
}

func (r *rig) open() *rig {
	r.t.Helper()
	r.must(r.tryOpen())
	return r
}

func (r *rig) tryClose() error {
	store := r.store
	r.store = nil
	return store.Close()
}

func (r *rig) close() {
	r.t.Helper()
	r.must(r.tryClose())
}

func (r *rig) abandon() {
	if r.store != nil {
		_ = r.tryClose()
	}
}

// moveTo leaves the store behind, and goes on with a copy of its disk that was taken before.
func (r *rig) moveTo(next *memdisk.Disk) *rig {
	r.abandon()
	r.disk = next
	return r
}

func (r *rig) kill() *rig { return r.moveTo(r.disk.Kill()) }

// cutPower loses everything that is not synced.
func (r *rig) cutPower() *rig { return r.moveTo(r.disk.Crash(nil)) }

func (r *rig) restart() *rig {
	r.t.Helper()
	r.close()
	return r.open()
}

// pass lets time go by, and the work that it starts finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func now() int64 { return time.Now().UnixMilli() }

func keyOf(topic string) segstore.Key {
	key := segstore.Key{Topic: topic, TopicID: uuid.UUID{1}}
	copy(key.TopicID[1:], topic)
	return key
}

func (r *rig) log(topic string) *segstore.Log { return r.logOf(keyOf(topic)) }

func (r *rig) logOf(key segstore.Key) *segstore.Log {
	log, settings := r.store.Find(key), r.topic
	if log == nil {
		log = r.store.Create(key, "")
	}
	log.Configure(&settings)
	return log
}

// plain is a batch of one record whose value has the given size.
func plain(size int) batchtest.Batch {
	return batchtest.Batch{Timestamp: now(), Records: batchtest.Values(strings.Repeat("v", size))}
}

func sequenced(producer int64, epoch int16, sequence int32, records int) batchtest.Batch {
	return batchtest.Batch{
		ProducerID: producer, ProducerEpoch: epoch, Sequence: sequence, Timestamp: now(),
		Records: make([]batchtest.Record, records),
	}
}

// send appends a batch and commits it, as a lone replica does.
func send(log *segstore.Log, data []byte) *segstore.Append {
	a := &segstore.Append{Batch: bytes.Clone(data)}
	log.Append([]*segstore.Append{a}, 0, now())
	log.Commit(log.End())
	return a
}

// fill appends batches of one record, and returns them as they are stored.
func (r *rig) fill(log *segstore.Log, batches, size int) (stored []byte) {
	r.t.Helper()
	for range batches {
		a := send(log, plain(size).Bytes())
		r.must(a.Err)
		stored = append(stored, a.Batch...)
	}
	return stored
}

// drain returns the bytes of a range, and releases it.
func drain(records disk.Range) ([]byte, error) {
	defer records.Release()
	if records.File == nil {
		return nil, nil
	}
	data := make([]byte, records.Length)
	_, err := records.File.ReadAt(data, records.Position)
	return data, err
}

func read(log *segstore.Log, query segstore.Query) (data []byte, more bool, err error) {
	records, more, err := log.Read(query)
	if err == nil {
		data, err = drain(records)
	}
	return data, more, err
}

const anyEpoch = math.MaxInt32

// copyStep copies some batches to another replica, and returns them.
func copyStep(from, to *segstore.Log, cursor *segstore.Cursor, maxBytes int64) (data []byte, err error) {
	records, err := from.ReadBatches(cursor, maxBytes)
	if err == nil {
		data, err = drain(records)
	}
	if err == nil {
		err = to.AppendCopy(data, anyEpoch, now())
	}
	return data, err
}

// split returns the whole batches that data begins with.
func split(data []byte) (batches []batch.View) {
	for b := batch.View(data); b.CheckHeader() == nil && b.Size() <= len(b); b = b[b.Size():] {
		batches = append(batches, b[:b.Size()])
	}
	return batches
}

// readAll returns every batch from the one that holds the log's start.
func readAll(log *segstore.Log) (all []byte, err error) {
	for offset := log.Start(); offset < log.End(); {
		// A read of a whole segment would not try its index.
		if _, _, err := read(log, segstore.Query{Offset: offset, Limit: log.End(), MaxBytes: 1, MayBlock: true}); err != nil {
			return all, err
		}
		data, _, err := read(log, segstore.Query{Offset: offset, Limit: log.End(), MaxBytes: 1 << 30, MayBlock: true})
		batches := split(data)
		if err != nil || len(batches) == 0 {
			return all, errors.Join(err, errors.New("a read returned no batch"))
		}
		all, offset = append(all, data...), batches[len(batches)-1].NextOffset()
	}
	return all, log.Err()
}

func (r *rig) wantContent(log *segstore.Log, want []byte) {
	r.t.Helper()
	got, err := readAll(log)
	if err != nil || !bytes.Equal(got, want) {
		r.t.Fatalf("%s from %d to %d: read %d bytes that are not the %d written; error %v",
			log, log.Start(), log.End(), len(got), len(want), err)
	}
}

// files returns the paths in a directory that have a suffix.
func (r *rig) files(dir, suffix string) (paths []string) {
	r.t.Helper()
	names, err := r.disk.List(dir)
	r.must(err)
	for _, name := range names {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}

func (r *rig) segments(topic string) []string { return r.files("/a/"+topic+"-0", ".log") }

func (r *rig) readFile(name string) []byte {
	r.t.Helper()
	data, err := disk.ReadFile(r.disk, name)
	r.must(err)
	return data
}

func (r *rig) writeFile(name string, data []byte) {
	r.t.Helper()
	r.must(r.disk.MkdirAll(path.Dir(name)))
	r.must(disk.Replace(r.disk, name, data))
}

func (r *rig) flipBit(name string, position int) {
	data := r.readFile(name)
	data[position] ^= 0x10
	r.writeFile(name, data)
}

// snapshot returns the files of a directory, by path.
func (r *rig) snapshot(dir string) map[string]string {
	files := map[string]string{}
	for _, name := range r.files(dir, "") {
		files[name] = string(r.readFile(name))
	}
	return files
}

// restore puts a directory back to a snapshot.
func (r *rig) restore(dir string, files map[string]string) {
	r.must(r.disk.RemoveAll(dir))
	for name, data := range files {
		r.writeFile(name, []byte(data))
	}
}

func (r *rig) space() disk.Space {
	space, err := r.disk.Space("/")
	r.must(err)
	return space
}

// leaveFree shrinks or grows the disk.
func (r *rig) leaveFree(bytes int64) {
	space := r.space()
	r.disk.SetCapacity(space.Total - space.Free + bytes)
}

// on has a function decide the outcome of the operations of some kinds on paths that contain a text.
func (r *rig) on(text string, outcome func() error, kinds ...memdisk.Kind) {
	r.disk.Intercept(func(op memdisk.Op) error {
		if slices.Contains(kinds, op.Kind) && strings.Contains(op.Path, text) {
			return outcome()
		}
		return nil
	})
}

func always(err error) func() error { return func() error { return err } }
