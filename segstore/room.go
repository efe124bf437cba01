package segstore

import (
	"fmt"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// Space is preallocated in steps that double between these sizes. That makes appends cheaper, and shows a full disk
// before a write rather than halfway through one. The first step only completes a block, so that a log which is
// rarely written to has nothing to give back.
const (
	minGrowth = 4 << 10
	maxGrowth = 64 << 20
)

// prepare rolls, opens and grows the last segment as a batch needs. The caller holds upkeep.
func (l *Log) prepare(b batch.View, now int64) error {
	if err := l.finishTruncation(); err != nil {
		return err
	}
	active, room := l.pause()
	defer func() { l.resume(room) }()
	rolls := active == nil || active.refuses(b, active.size, active.end, l.settings.Load(), now)
	var spare int64
	var err error
	if rolls || l.torn || active.size+int64(len(b)) > room { // or else its file has only been closed
		if spare, err = l.dir.spare(); err != nil {
			return err
		}
	}
	if rolls || l.torn {
		if spare < int64(len(b)) {
			return ErrFull
		}
		if err := l.trim(active, room); err != nil {
			return err
		}
		if room = 0; rolls {
			if active, err = l.roll(now); err != nil {
				return err
			}
		}
	}
	room, err = l.grow(active, room, int64(len(b)), spare)
	return err
}

// grow opens the last segment of a paused log, makes room in it for some bytes, and returns the room that it has then.
func (l *Log) grow(active *segment, room, bytes, spare int64) (int64, error) {
	file, err := l.pinActive(active)
	if err != nil {
		return room, err
	}
	defer file.Release()
	if room == 0 && active.size > 0 && !file.Cached(active.size-1, 1) {
		// A write into the middle of a page reads it first, and would do so with appending held.
		_ = file.Warm(active.size-1, 1) // if that cannot be done, the write says so
	}
	from, needed := max(room, active.size), active.size+bytes
	if needed <= room {
		return room, nil
	}
	if needed-from > spare {
		return room, ErrFull
	}
	// A nearly full disk is handed out in small parts, so that no log sits on space that another needs.
	l.growth = min(maxGrowth, max(minGrowth, 2*l.growth, bytes))
	to := max(needed, min((from+min(l.growth, spare/8))/minGrowth*minGrowth, l.settings.Load().SegmentBytes))
	if err := file.Preallocate(from, to-from); err != nil {
		return room, err
	}
	return to, nil
}

// pause keeps appends out until resume, and returns the room that they had. The caller holds upkeep.
func (l *Log) pause() (active *segment, room int64) {
	l.appending.Lock()
	defer l.appending.Unlock()
	room, l.room = l.room, 0
	return l.active(), room
}

func (l *Log) resume(room int64) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.room = room
}

// pinActive opens the last segment of a paused log, and makes sure that it ends where the log thinks it does.
func (l *Log) pinActive(active *segment) (*disk.Pinned, error) {
	file, err := active.file.Pin()
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err == nil && size != active.size && !l.torn {
		err = l.wreck(fmt.Errorf("%s has %d bytes, and %d were written", active.file.Path(), size, active.size))
	}
	if err != nil {
		file.Release()
		return nil, err
	}
	return file, nil
}

// trim gives back what lies past the end of a paused log: preallocated space, and the remains of a failed write.
// No reader has seen those, so the file can go on; but they must not come back after a power cut.
func (l *Log) trim(active *segment, room int64) error {
	if active == nil || room <= active.size && !l.torn {
		return nil
	}
	file, err := l.pinActive(active)
	if err != nil {
		return err
	}
	defer file.Release()
	if err := file.Truncate(active.size); err != nil || !l.torn {
		return err
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if err := file.Sync(); err != nil {
		return l.dir.fail(err)
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	l.torn = false
	return nil
}

// roll starts a new segment at the end of a paused, trimmed log.
func (l *Log) roll(now int64) (*segment, error) {
	_, segments := l.Size()
	if segments == 0 {
		if err := l.createDirectory(); err != nil {
			return nil, err
		}
	}
	id := segmentID{l.End(), l.generation}
	file, err := l.dir.store.handles.Create(filepath.Join(l.path(), id.fileName()))
	if err != nil {
		return nil, err
	}
	created := newSegment(id, file, now)
	if l.addSegment(created); segments == 0 { // or a power cut could make the second segment look like the first
		err = l.syncDirectory()
	}
	return created, err
}

func (l *Log) addSegment(s *segment) {
	l.exclusively(func() {
		if last := l.active(); last != nil {
			last.seal()
		}
		l.segments = append(l.segments, s)
	})
}

// rest frees what only a log that is written to needs: its preallocated space and its open index chunk.
func (l *Log) rest() error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	active, room := l.pause()
	if l.Err() != nil {
		return nil
	}
	if err := l.finishTruncation(); err != nil || room == 0 && !l.torn {
		return l.dir.judge(err)
	}
	l.growth = 0
	l.exclusively(active.seal)
	return l.dir.judge(l.trim(active, room))
}

// isIdle reports whether the log holds space and has not been written to since the last call.
func (l *Log) isIdle() bool {
	l.appending.Lock()
	defer l.appending.Unlock()
	idle := !l.touched && (l.room > 0 || l.torn)
	l.touched = false
	return idle
}
