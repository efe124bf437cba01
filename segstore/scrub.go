package segstore

import (
	"bytes"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Pauses are counted in bytes, so that one setting paces all of the scrub.
const (
	// passCost is the least that a pass counts for, so that a small directory is not read all the time.
	passCost = 32 << 30
	// readCost is the least that a read counts for, so that many small files do not take a disk's seeks.
	readCost = 256 << 10
	// startCost leaves the disk to a node that is starting.
	startCost = 64 << 20
)

const (
	scrubName = "scrub"
	// saveInterval is how much of its progress a crash may cost the scrub.
	saveInterval = 30 * time.Second
	// suspectWindows reaches past the most that a reader gets at once.
	suspectWindows = 3
	// suspectPause keeps readers that stumble again and again from taking the disk.
	suspectPause = 100 * time.Millisecond
)

var scrubFile = disk.Document{Kind: "scrub", Version: 1}

// scrubState is the content of that file.
type scrubState struct {
	// Began is when the last pass did. It has got as far as Next, or is over if that is nil.
	Began time.Time `json:"began"`
	Next  *place    `json:"next,omitempty"`
	// Damaged is checked again at the start.
	Damaged []place `json:"damaged,omitempty"`
}

type place struct {
	LogID  uuid.UUID `json:"logId"`
	Offset int64     `json:"offset"`
}

// ScrubStats counts since the store was opened.
type ScrubStats struct {
	BytesRead, Passes int64
	// Found and Mended count damaged stretches, and Replaced logs.
	Found, Mended, Replaced int64
}

type scrubCounts struct{ bytesRead, passes, found, mended, replaced atomic.Int64 }

// ScrubStats returns the current figures.
func (s *Store) ScrubStats() ScrubStats {
	c := &s.scrubbed
	return ScrubStats{c.bytesRead.Load(), c.passes.Load(), c.found.Load(), c.mended.Load(), c.replaced.Load()}
}

// scrubber is a directory's goroutine that reads its logs back, in the order of their ids, and checks those that
// readers suspect.
type scrubber struct {
	dir  *directory
	wake chan struct{}

	mu       sync.Mutex
	suspects map[*Log]int64
	damaged  map[*Log]bool

	// These are the goroutine's.
	state, saved scrubState
	savedAt      time.Time
	queue        []*Log // the rest of the pass
	goal         int64  // where the pass leaves the first of them, or -1 before it has begun with it
	buffer       []byte
	// The last step has cost some bytes, which are paid off from the time that it began.
	cost    int64
	stepped time.Time
}

func newScrubber(dir *directory) *scrubber {
	return &scrubber{dir: dir, wake: make(chan struct{}, 1), suspects: map[*Log]int64{}, damaged: map[*Log]bool{}, goal: -1}
}

func (s *scrubber) suspect(l *Log, offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, found := s.suspects[l]; !found || offset < earlier {
		s.suspects[l] = offset
	}
	await.Signal(s.wake)
}

// remember has a log's damage stored, or forgotten.
func (s *scrubber) remember(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.damaged[l] = true
	await.Signal(s.wake)
}

func (s *scrubber) path() string { return filepath.Join(s.dir.path, scrubName) }

// resume comes before the logs are used, so that one which was damaged is known to be so from the start.
func (s *scrubber) resume() {
	s.cost, s.stepped, s.savedAt = startCost, time.Now(), time.Now()
	if scrubFile.Load(s.dir.store.files, s.path(), &s.state) != nil { // one that cannot be read is as good as none
		s.state = scrubState{}
	}
	if s.saved = s.state; len(s.state.Damaged) == 0 {
		return
	}
	byID := map[uuid.UUID]*Log{}
	for _, log := range s.dir.all() {
		byID[log.LogID] = log
	}
	for _, at := range s.state.Damaged {
		if log := byID[at.LogID]; log != nil {
			_, _, _ = log.verify(at.Offset, log.fromDevice(&s.buffer))
		}
	}
}

func (s *scrubber) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for s.dir.isOnline() {
		if s.checkSuspects() {
			timer.Reset(suspectPause)
			s.save(false)
			select {
			case <-s.dir.stop:
			case <-timer.C:
			}
		} else if s.pause() <= 0 {
			s.step()
		}
		s.save(false)
		timer.Reset(s.pause())
		select {
		case <-s.dir.stop:
			s.save(true)
			return
		case <-s.wake:
		case <-timer.C:
		}
	}
}

// pause is how long it is until the next step.
func (s *scrubber) pause() time.Duration {
	rate := s.dir.store.settings.Load().ScrubBytesPerSecond
	if rate == 0 {
		return math.MaxInt64
	}
	left := func(cost int64, since time.Time) time.Duration {
		return time.Duration(min(float64(cost)/float64(rate)*float64(time.Second), 1<<62)) - time.Since(since)
	}
	pause := left(s.cost, s.stepped)
	if s.state.Next == nil && !s.state.Began.After(time.Now()) { // or else the clock has been set back
		pause = max(pause, left(passCost, s.state.Began), time.Second-time.Since(s.state.Began))
	}
	return pause
}

// checkSuspects goes on past its goal for as long as it finds more, and reports whether there were any.
func (s *scrubber) checkSuspects() bool {
	s.mu.Lock()
	suspects := maps.Clone(s.suspects)
	clear(s.suspects)
	s.mu.Unlock()
	for log, offset := range suspects {
		if s.dir.find(log.Key) != log { // it is an excerpt, or gone
			continue
		}
		for left := suspectWindows; left > 0 && offset < log.End() && !s.dir.isStopping(); left-- {
			next, damaged, err := log.verify(offset, cached)
			if offset = next; err != nil {
				break
			}
			if damaged && len(log.Damage()) < maxDamage {
				left++
			}
		}
	}
	return len(suspects) > 0
}

// step checks one window, or the identity of the next log.
func (s *scrubber) step() {
	s.cost, s.stepped = 0, time.Now()
	if s.queue == nil {
		s.beginPass()
	}
	for len(s.queue) > 0 && s.cost == 0 {
		log, offset := s.queue[0], int64(0)
		if s.state.Next.LogID == log.LogID {
			offset = s.state.Next.Offset
		}
		if _, files := log.Size(); s.goal < 0 && files > 0 && log.Err() == nil {
			s.goal, s.cost = log.Synced(), readCost
			log.restoreIdentity()
		}
		var err error
		if offset = max(offset, log.Base()); offset < s.goal {
			offset, _, err = log.verify(offset, s.paidRead(log))
		}
		if s.state.Next = (&place{log.LogID, offset}); err != nil || offset >= s.goal {
			s.queue[0], s.queue, s.goal = nil, s.queue[1:], -1
			s.state.Next.Offset = math.MaxInt64
		}
	}
	if len(s.queue) == 0 {
		s.state.Next, s.queue, s.buffer = nil, nil, nil
		s.dir.store.scrubbed.passes.Add(1)
		s.save(true)
	}
}

// beginPass goes on with the pass of the last run, if that left one unfinished.
func (s *scrubber) beginPass() {
	if s.state.Next == nil {
		s.state.Began, s.state.Next = time.Now(), &place{}
	}
	s.queue = slices.DeleteFunc(s.dir.all(), func(l *Log) bool { return bytes.Compare(l.LogID[:], s.state.Next.LogID[:]) < 0 })
	slices.SortFunc(s.queue, func(a, b *Log) int { return bytes.Compare(a.LogID[:], b.LogID[:]) })
}

// paidRead is the log's fromDevice at the scrub's expense.
func (s *scrubber) paidRead(l *Log) source {
	return func(segment *segment, position, length int64) ([]byte, error) {
		s.cost += max(length, readCost)
		s.dir.store.scrubbed.bytesRead.Add(length)
		return l.fromDevice(&s.buffer)(segment, position, length)
	}
}

// save stores damage at once, and progress now and then.
func (s *scrubber) save(now bool) {
	s.mu.Lock()
	logs := slices.Collect(maps.Keys(s.damaged))
	clear(s.damaged)
	s.mu.Unlock()
	slices.SortFunc(logs, func(a, b *Log) int { return bytes.Compare(a.LogID[:], b.LogID[:]) })
	s.state.Damaged = nil
	for _, log := range logs {
		for _, d := range log.Damage() {
			s.state.Damaged = append(s.state.Damaged, place{log.LogID, d.From})
			s.mu.Lock()
			s.damaged[log] = true
			s.mu.Unlock()
		}
	}
	progressed := s.state.Next != s.saved.Next || !s.state.Began.Equal(s.saved.Began)
	due := progressed && (now || time.Since(s.savedAt) >= saveInterval) || !slices.Equal(s.state.Damaged, s.saved.Damaged)
	if due && s.dir.isOnline() {
		// A failure costs only a second look, so it is not tried again before there is news.
		if err := scrubFile.Store(s.dir.store.files, s.path(), s.state); !isShortage(err) {
			_ = s.dir.judge(err)
		}
		s.saved, s.savedAt = s.state, time.Now()
	}
}
