package segstore

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// Log is one partition's records. Its locks are taken in the order in which they are declared.
type Log struct {
	identity
	dir      *directory
	settings atomic.Pointer[config.Topic]
	observer atomic.Pointer[func()]
	fault    fault
	damage   atomic.Pointer[[]Damage] // nil without any; changed under upkeep

	start, end, synced atomic.Int64
	committed          atomic.Int64
	appendedBytes      atomic.Int64
	truncations        atomic.Int64
	tiered             atomic.Int64
	producerCount      atomic.Int64
	future             atomic.Bool
	transactions       atomic.Pointer[transactions] // nil until the first

	compaction atomic.Pointer[compaction] // nil until the log may have gaps; changed under naming
	gate       atomic.Int64
	swaps      atomic.Int64
	// During a move, the copy knows its origin and that its successor.
	origin, successor atomic.Pointer[Log]

	// upkeep is held across the file operations that change the list of segments or prepare for an append.
	upkeep     sync.Mutex
	generation uint32
	growth     int64 // the last preallocation
	deleted    int64 // the start that was last stored beside the segments, since the log was loaded
	// rebuilding says that the log's checkpoint was lost, and the scan that replaces it has not reached the end.
	rebuilding bool
	severance  *severance
	// reach is the offset below which compaction forbids a truncation.
	reach int64
	// naming is held to use the path of the log's directory off upkeep, and to give that path up.
	naming      sync.Mutex
	storedStart int64
	replaced    []*segment // by the last swap, until they are unlinked

	// syncing makes sure that whoever is told of a write error has acted on it before the next sync can succeed.
	syncing  sync.Mutex
	requests atomic.Int32 // for a sync, since the group commit last looked

	// appending is held from the check of a sequence to the end of the write. Event loops wait for it, so it is
	// never held across any other I/O.
	appending sync.Mutex
	producers producerTable
	// room is the size that the last segment may grow to. Setting it to zero sends appends through upkeep.
	room int64
	// torn says that a write failed and left bytes past the last segment's size.
	torn             bool
	changed, touched bool // since the last checkpoint; since the last look for idle logs
	// The segments that have left the front of the log, and its middle or end, since the last checkpoint.
	dropped, severed []*segment
	// The end and the committed offset in the last checkpoint, if there was one.
	captured, capturedCommit int64
	inCatalog                bool
	flushTimer               *time.Timer
	vectors                  [][]byte

	// mu is for readers. What it guards is changed under appending too, except the index and what is synced.
	mu       sync.Mutex
	segments []*segment
	epochs   []epochStart
	size     int64
}

// Configure gives the log its topic's settings. It must come before the first append.
func (l *Log) Configure(settings *config.Topic) {
	l.settings.Store(settings)
	l.appending.Lock()
	defer l.appending.Unlock()
	l.stopFlushTimer()
	l.scheduleSync(settings)
}

// Observe has a function called when the log's start, synced or cleaned offset moves, or it fails. It must not block.
func (l *Log) Observe(observer func()) { l.observer.Store(&observer) }

func (l *Log) notify() {
	if observer := l.observer.Load(); observer != nil {
		(*observer)()
	}
}

// Err is why the log cannot be used, or nil.
func (l *Log) Err() error { return cmp.Or(l.fault.get(), l.dir.fault.get()) }

// Start is the first offset that can be read.
func (l *Log) Start() int64 { return l.start.Load() }

// End is the offset of the next record.
func (l *Log) End() int64 { return l.end.Load() }

// Synced is the offset below which records survive a power cut.
func (l *Log) Synced() int64 { return l.synced.Load() }

// Commit says that the records below an offset are on enough replicas. Retention drops no others.
func (l *Log) Commit(offset int64) {
	l.committed.Store(offset)
	if t := l.transactions.Load(); t != nil && t.firstMarker.Load() < offset {
		l.settleTransactions(t, offset)
	}
}

// Committed is the last offset given to Commit or, after a restart, a recent one.
func (l *Log) Committed() int64 { return min(l.committed.Load(), l.End()) }

// keepCommitted puts the committed offset into the next checkpoint, even if nothing else has changed.
func (l *Log) keepCommitted() {
	l.appending.Lock()
	defer l.appending.Unlock()
	if l.active() != nil && l.Committed() != l.capturedCommit && l.Err() == nil {
		l.markChanged()
	}
}

// Base is the offset of the first batch in the files. Records may be deleted up to a later one.
func (l *Log) Base() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return l.End()
	}
	return l.segments[0].base
}

// AppendedBytes grows with every append.
func (l *Log) AppendedBytes() int64 { return l.appendedBytes.Load() }

// Size returns the bytes in the log's segments, and how many of those there are.
func (l *Log) Size() (bytes int64, segments int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size, len(l.segments)
}

// Producers is how many idempotent producers the log remembers. It does not wait for a write, which may be stuck.
func (l *Log) Producers() int { return int(l.producerCount.Load()) }

// countProducers follows each change to the producers. The caller holds appending.
func (l *Log) countProducers() {
	if count := int64(len(l.producers.byID)); count != l.producerCount.Load() {
		l.producerCount.Store(count)
	}
}

// active is the segment that is appended to, or nil. The caller holds appending or mu.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// markChanged puts the log into the next checkpoint. The caller holds appending.
func (l *Log) markChanged() {
	l.countProducers()
	if !l.changed {
		l.changed = true
		l.dir.mu.Lock()
		defer l.dir.mu.Unlock()
		l.dir.changed = append(l.dir.changed, l)
	}
}

// exclusively runs a change to what both appends and reads look at.
func (l *Log) exclusively(change func()) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.markChanged()
}
