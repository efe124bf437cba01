package segstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// checkpoints is what a log directory's catalog tells a tool. It is empty if there is an error.
type checkpoints struct {
	contents
	err error
}

func readCheckpoints(dir string) checkpoints {
	c := catalog{files: unlockedOS{}, path: filepath.Join(dir, catalogName), logger: slog.New(slog.DiscardHandler)}
	defer c.close()
	var stored *contents
	err := c.open(false)
	if err == nil {
		stored, err = c.read()
	}
	if err != nil {
		return checkpoints{err: fmt.Errorf("the catalog %s cannot be read: %w", c.path, err)}
	}
	return checkpoints{contents: *stored}
}

// endOf is the offset from which a start takes a flaw for a torn tail, or -1 and why there is none.
func (c checkpoints) endOf(id uuid.UUID) (int64, error) {
	switch log := c.byID[id]; {
	case c.err != nil:
		return -1, c.err
	case log == nil && !c.complete, log != nil && log.rebuilding:
		return -1, errors.New("a catalog has not been wholly rebuilt")
	case log == nil:
		return 0, nil
	default:
		return log.syncedEnd(), nil
	}
}

func (l *storedLog) syncedEnd() int64 {
	if len(l.segments) == 0 {
		return 0
	}
	return l.segments[len(l.segments)-1].end
}

func (c checkpoints) hasRecords(name Key) bool {
	return slices.ContainsFunc(c.logs, func(log *storedLog) bool {
		return log.Topic == name.Topic && log.Partition == name.Partition && log.syncedEnd() > 0
	})
}

// lostFolders stand for the logs that had records, and that no node has discarded.
func (c checkpoints) lostFolders(dir string) (lost []*Folder) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	for _, log := range c.logs {
		names := []string{log.String(), log.LogID.String() + deletedSuffix, log.LogID.String() + straySuffix}
		if log.syncedEnd() > 0 && !slices.ContainsFunc(names, exists) {
			cause := fmt.Sprintf("the folder is missing, but offsets up to %d had been synced", log.syncedEnd()-1)
			lost = append(lost, &Folder{
				Path: filepath.Join(dir, log.String()), Key: log.Key, synced: -1, findings: []Finding{{Offset: log.start, Cause: cause}},
			})
		}
	}
	return lost
}

// unlockedOS keeps pebble from taking its lock, which is a write, and would stop a node from starting meanwhile.
type unlockedOS struct{ disk.OS }

func (u unlockedOS) Pebble() vfs.FS { return unlockedFS{u.OS.Pebble()} }

type unlockedFS struct{ vfs.FS }

func (unlockedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
