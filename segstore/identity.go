package segstore

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

const identityName = "partition.meta"

// The file's version is also that of the segments beside it. Only in the second may they have gaps, so a log that has
// none can still be read by a release that knows only the first.
var (
	gaplessIdentityFile = disk.Document{Kind: "partition", Version: 1}
	identityFile        = disk.Document{Kind: "partition", Version: 2}
)

// identity says whose a log is.
type identity struct {
	Key
	// LogID prefixes the log's keys in the catalog.
	LogID uuid.UUID
}

// storedIdentity is the content of the file beside the segments.
type storedIdentity struct {
	Topic     string    `json:"topic"`
	TopicID   uuid.UUID `json:"topicId"`
	Partition int32     `json:"partition"`
	LogID     uuid.UUID `json:"logId"`
	// Start is the offset that records were last deleted up to on request. Retention may have gone further.
	Start int64 `json:"logStartOffset"`
	// Future marks the unfinished copy of a move between directories.
	Future     bool        `json:"future,omitempty"`
	Compaction *compaction `json:"compaction,omitempty"`
}

// parseLogName reads the name of a log's directory.
func parseLogName(name string) (Key, bool) {
	dash := strings.LastIndexByte(name, '-')
	partition, err := strconv.ParseInt(name[dash+1:], 10, 32)
	key := Key{Topic: name[:max(dash, 0)], Partition: int32(partition)}
	return key, dash > 0 && err == nil && key.String() == name
}

func (l *Log) path() string { return filepath.Join(l.dir.path, l.String()) }

func (l *Log) storeIdentity(start int64) error {
	l.naming.Lock()
	defer l.naming.Unlock()
	return l.writeIdentity(start, l.compaction.Load())
}

// writeIdentity never takes back a start that has been stored. The caller holds naming.
func (l *Log) writeIdentity(start int64, state *compaction) error {
	file, start := identityFile, max(start, l.storedStart)
	if state == nil {
		file = gaplessIdentityFile
	}
	err := file.Store(l.dir.store.files, filepath.Join(l.path(), identityName), storedIdentity{
		Topic: l.Topic, TopicID: l.TopicID, Partition: l.Partition, LogID: l.LogID, Start: start, Future: l.IsFuture(),
		Compaction: state,
	})
	if err == nil {
		l.storedStart = start
	}
	return err
}

// createDirectory is durable, so that a segment is never found without its identity.
func (l *Log) createDirectory() error {
	files := l.dir.store.files
	if err := files.MkdirAll(l.path()); err != nil {
		return err
	}
	if err := l.storeIdentity(l.Start()); err != nil {
		return err
	}
	return files.SyncDir(l.dir.path)
}

// restoreIdentity writes the file beside the segments again from memory, if it has rotted or gone.
func (l *Log) restoreIdentity() {
	l.naming.Lock()
	defer l.naming.Unlock()
	err := identityFile.Load(l.dir.store.files, filepath.Join(l.path(), identityName), new(storedIdentity))
	if err == nil || l.Err() != nil || isShortage(err) {
		return
	}
	if failure := l.writeIdentity(l.Start(), l.compaction.Load()); failure == nil {
		l.dir.store.scrubbed.found.Add(1)
		l.dir.store.scrubbed.mended.Add(1)
		l.dir.store.logger.Warn("Wrote a partition's damaged identity again", "partition", l.String(), "found", err)
	} else if !errors.Is(failure, fs.ErrNotExist) { // or else its segments are gone too, and will be missed
		_ = l.dir.judge(failure)
	}
}
