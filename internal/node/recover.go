package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/raft"
)

// replacedName is where Recovery.Execute keeps the metadata that it replaces, inside metadata.log.dir.
const replacedName = "before-recovery.backup"

// A Recovery makes a stopped controller the only voter of a new quorum. It holds the node's directories until Close.
type Recovery struct {
	// Source is what the new quorum starts from.
	Source *Backup
	// Own is what the node has now, or nil if it has nothing that can be read.
	Own *Backup
	// Saved is where Execute keeps Own.
	Saved string

	dirs *directories
}

// PlanRecovery changes no metadata. Without a backup, the source is the node's own log.
func PlanRecovery(files disk.FS, settings *config.Broker, backup *Backup) (*Recovery, error) {
	if !settings.IsController {
		return nil, errors.New("a quorum is recovered on a controller; see process.roles")
	}
	clusterID, source := settings.ClusterID, "CLUSTER_ID"
	if backup != nil {
		clusterID, source = backup.Image.ClusterID, "the backup"
	}
	d, err := claimDirectories(files, settings, clusterID, source)
	if err != nil {
		return nil, err
	}
	r := &Recovery{Source: backup, Saved: filepath.Join(settings.MetadataDir, replacedName), dirs: d}
	if r.Own, err = ReadBackup(files, settings.MetadataDir); backup == nil {
		r.Source = r.Own
	}
	switch {
	case r.Source == nil:
	case !d.isNew() && slices.Contains(d.blank, settings.MetadataDir):
		err = fmt.Errorf("%s: %w", settings.MetadataDir, errBlank)
	case d.clusterID != "" && d.clusterID != r.Source.Image.ClusterID:
		err = fmt.Errorf("the metadata is of cluster %s, and the node of %s", r.Source.Image.ClusterID, d.clusterID)
	default:
		d.clusterID = r.Source.Image.ClusterID
		return r, nil
	}
	return nil, errors.Join(err, d.release())
}

// Execute carries the plan out. If it is interrupted, it can be made again.
func (r *Recovery) Execute() error {
	d := r.dirs
	snapshot, err := controller.RecoveredSnapshot(r.Source.Image, cmp.Or(r.Own, r.Source).Image, time.Now())
	if err != nil {
		return err
	}
	if d.isNew() {
		if err := d.formatBlank(); err != nil {
			return err
		}
	}
	if err := r.saveOwn(); err != nil {
		return err
	}
	_, err = raft.Recover(d.raftOptions(), raft.Snapshot{Index: r.Source.Image.Index, Term: r.Source.term, Data: snapshot})
	return err
}

// saveOwn keeps what the node has: as a backup or, if it cannot be read, as it is under another name.
func (r *Recovery) saveOwn() error {
	files, path := r.dirs.files, metadataPath(r.dirs.settings)
	if r.Own != nil {
		file, err := r.Own.Encode()
		if err != nil {
			return err
		}
		// What an earlier recovery kept may be the only copy.
		err = files.Rename(r.Saved, fmt.Sprintf("%s.%d", r.Saved, time.Now().UnixMilli()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return disk.Replace(files, r.Saved, file)
	}
	if exists, err := raft.Exists(files, path); !exists || err != nil {
		return err
	}
	return files.Rename(path, fmt.Sprintf("%s.unreadable.%d", path, time.Now().UnixMilli()))
}

// MetadataPath is the directory of the node's metadata log.
func (r *Recovery) MetadataPath() string { return metadataPath(r.dirs.settings) }

// Close lets go of the node's directories.
func (r *Recovery) Close() error { return r.dirs.release() }
