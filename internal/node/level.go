package node

import (
	"log/slog"
	"maps"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
)

// levelMarks keeps the version of each directory's identity up with klamm.version. An older release recovers its logs
// before it learns of the level, and would rebuild the catalog without what it does not know, such as aborts.
type levelMarks struct {
	files  disk.FS
	logger *slog.Logger
	owners map[string]identity
}

func (d *directories) levelMarks(logger *slog.Logger) *levelMarks {
	return &levelMarks{files: d.files, logger: logger, owners: maps.Clone(d.formatted)}
}

// raise tries each directory once in a run, since one that cannot be written to must not hold up the others.
func (m *levelMarks) raise(level int16) {
	for path, owner := range m.owners {
		if level <= max(1, owner.Level) {
			continue
		}
		owner.Level = level
		m.owners[path] = owner
		if err := owner.write(m.files, path); err != nil {
			m.logger.Warn("Cannot mark a directory with the cluster's klamm.version; keep older releases away from it",
				"dir", path, "error", err)
		}
	}
}

func (i identity) write(files disk.FS, dir string) error {
	file := identityFile
	file.Version = int(max(1, i.Level))
	return file.Store(files, filepath.Join(dir, identityName), i)
}
