package segstore

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// noTimestamp is Kafka's value for a record without one.
const noTimestamp = -1

// maxSegmentOffsets is how many offsets a segment may span, since its index counts them in 32 bits.
const maxSegmentOffsets = math.MaxInt32

// The generations of the files that compaction writes count on from cleanedGeneration. Their names leave that out,
// and have cleanedPrefix instead.
const (
	cleanedGeneration = 1 << 31
	cleanedPrefix     = "c"
)

// segmentID names a segment's file. The generation rises whenever a log is cut or a segment is cleaned, so that no
// name is used twice.
type segmentID struct {
	base       int64
	generation uint32
}

func (id segmentID) isCleaned() bool { return id.generation >= cleanedGeneration }

// cuts is how often the log had been cut when the file was made, if appends made it.
func (id segmentID) cuts() uint32 {
	if id.isCleaned() {
		return 0
	}
	return id.generation
}

func (id segmentID) fileName() string {
	if id.isCleaned() {
		return fmt.Sprintf("%020d.%s%d.log", id.base, cleanedPrefix, id.generation-cleanedGeneration)
	}
	return fmt.Sprintf("%020d.%d.log", id.base, id.generation)
}

func (id segmentID) compare(other segmentID) int {
	return cmp.Or(cmp.Compare(id.base, other.base), cmp.Compare(id.generation, other.generation))
}

func parseSegmentName(name string) (segmentID, bool) {
	baseText, generationText, _ := strings.Cut(strings.TrimSuffix(name, ".log"), ".")
	base, baseErr := strconv.ParseUint(baseText, 10, 63)
	generationText, cleaned := strings.CutPrefix(generationText, cleanedPrefix)
	generation, generationErr := strconv.ParseUint(generationText, 10, 31)
	if cleaned {
		generation += cleanedGeneration
	}
	id := segmentID{int64(base), uint32(generation)}
	return id, baseErr == nil && generationErr == nil && id.fileName() == name
}

// summary is what the catalog keeps of a segment.
type summary struct {
	size, end int64
	// firstTimestamp is the first batch's largest, from which the segment's age is counted.
	firstTimestamp, maxTimestamp int64
	// createdAt and writtenAt are by the broker's clock, and stand in where records have no timestamps.
	createdAt, writtenAt int64
}

// segment is one file of a log. Its log's mu guards it.
type segment struct {
	segmentID
	summary
	file *disk.Handle

	// chunks is the part of the index that is in memory, in order. The last one is open if it still grows.
	chunks []*chunk
	open   *chunk

	// Bytes up to flushed have been sent to the device, and those up to syncedSize are durable.
	flushed, syncedSize int64
	// listed says that the directory entry is durable; changed, that the catalog's summary is out of date.
	listed, changed bool
	// coldAt is how far the latest reader that waited for the device has got, or 0 if all ahead of it was in memory.
	// It needs no lock.
	coldAt atomic.Int64
}

func newSegment(id segmentID, file *disk.Handle, now int64) *segment {
	return &segment{
		segmentID: id,
		summary:   summary{end: id.base, firstTimestamp: noTimestamp, maxTimestamp: noTimestamp, createdAt: now, writtenAt: now},
		file:      file,
		changed:   true,
	}
}

// note takes account of a batch that has been written at the segment's end.
func (s *segment) note(b batch.View, now int64, cache *indexCache) {
	s.index(b, cache)
	if s.size == 0 {
		s.firstTimestamp = b.MaxTimestamp()
	}
	s.size += int64(b.Size())
	s.end, s.maxTimestamp, s.writtenAt, s.changed = b.NextOffset(), max(s.maxTimestamp, b.MaxTimestamp()), now, true
}

// refuses reports whether a batch belongs in a new segment, when this one is to hold size bytes up to offset end.
func (s *segment) refuses(b batch.View, size, end int64, settings *config.Topic, now int64) bool {
	if size == 0 {
		return false
	}
	// A copy may follow a gap, and a producer's batch has no offset yet.
	next := max(end, b.BaseOffset()) + b.NextOffset() - b.BaseOffset()
	if size+int64(len(b)) > settings.SegmentBytes || next-s.base > maxSegmentOffsets {
		return true
	}
	age := now - s.createdAt
	if s.firstTimestamp >= 0 {
		age = b.MaxTimestamp() - s.firstTimestamp
	}
	if age <= settings.SegmentMillis-settings.SegmentJitterMillis {
		return false
	}
	return age > settings.SegmentMillis-s.jitter(settings)
}

var jitterSeed = maphash.MakeSeed()

// jitter is random for each segment, so that partitions do not all roll at once.
func (s *segment) jitter(settings *config.Topic) int64 {
	spread := min(settings.SegmentJitterMillis, settings.SegmentMillis)
	if spread <= 0 {
		return 0
	}
	return int64(maphash.String(jitterSeed, s.file.Path()) % uint64(spread))
}

// newest is the time that retention goes by.
func (s *summary) newest() int64 {
	if s.maxTimestamp >= 0 {
		return s.maxTimestamp
	}
	return s.writtenAt
}

// oldest is the time that max.compaction.lag.ms goes by.
func (s *summary) oldest() int64 {
	if s.firstTimestamp >= 0 {
		return s.firstTimestamp
	}
	return s.createdAt
}
