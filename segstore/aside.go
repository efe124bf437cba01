package segstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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
func (s *Store) DeleteAside(key Key) error {
	for _, dir := range s.dirs {
		if name := asideName(key); dir.hasAside(key) {
			if err := s.files.RemoveAll(filepath.Join(dir.path, name)); err != nil {
				return dir.judge(err)
			}
			dir.asides.Delete(name)
		}
	}
	return nil
}
