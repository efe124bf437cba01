package segstore

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/uuid"
)

// asideSuffix marks the files of a damaged log, which are kept until its replica is in sync again.
const asideSuffix = ".damaged"

// ErrNoRoom says that a damaged log stays as it is, since a copy would not fit beside it.
var ErrNoRoom = errors.New("the log directory has no room for a second copy")

// asideName does without the topic's name, which may be too long.
func asideName(key Key) string {
	return fmt.Sprintf("%s-%d%s", key.TopicID, key.Partition, asideSuffix)
}

// Replace sets a damaged log aside, and returns an empty one for its partition. If an earlier one is still aside, this
// one has never been in sync and is deleted, so that a partition has one at most.
func (s *Store) Replace(damaged *Log, key Key) (*Log, error) {
	dir, name := damaged.dir, asideName(key)
	if s.HasAside(key) {
		damaged.Discard(true)
	} else {
		size, _ := damaged.Size()
		if spare, err := dir.spare(); err != nil || spare < size {
			return nil, errors.Join(err, ErrNoRoom)
		}
		damaged.leave(filepath.Join(dir.path, name))
		dir.asides.Store(name, true)
	}
	s.scrubbed.replaced.Add(1)
	return s.Create(key, dir.path), nil
}

// HasAside reports whether Replace has left files of a partition.
func (s *Store) HasAside(key Key) bool {
	return slices.ContainsFunc(s.dirs, func(d *directory) bool { return d.hasAside(key) })
}

func (d *directory) hasAside(key Key) (found bool) {
	for name := range d.asides.Range { // there is hardly ever one
		found = found || name == asideName(key)
	}
	return found && d.isOnline()
}

// DeleteAside deletes them. It waits for the disk.
func (s *Store) DeleteAside(key Key) error { return s.endAside(key, s.files.RemoveAll) }

// KeepAside leaves them to the operator, as a stray. It waits for the disk.
func (s *Store) KeepAside(key Key) error {
	return s.endAside(key, func(path string) error {
		to := filepath.Join(filepath.Dir(path), uuid.New().String()+straySuffix)
		s.logger.Warn("Keeping the files of a damaged replica, which may have records that its copy lacks; delete them once you are sure",
			"partition", key.String(), "to", to)
		if err := s.files.Rename(path, to); err != nil {
			return err
		}
		return s.files.SyncDir(filepath.Dir(path))
	})
}

func (s *Store) endAside(key Key, end func(path string) error) error {
	for _, dir := range s.dirs {
		if name := asideName(key); dir.hasAside(key) {
			if err := end(filepath.Join(dir.path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return dir.judge(err)
			}
			dir.asides.Delete(name)
		}
	}
	return nil
}
