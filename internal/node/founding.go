package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/raft"
	"github.com/klamm-io/klamm/segstore"
)

// mayFound says whether a controller that has no metadata log may found a quorum. One with signs of an earlier life
// may not, since the new cluster would know nothing of its partitions; if it has no quorum to join, it cannot start.
func (d *directories) mayFound() (bool, error) {
	past, err := d.signOfPast()
	if err != nil || past == "" || !d.settings.Quorum.Alone {
		return past == "", err
	}
	if exists, err := raft.Exists(d.files, metadataPath(d.settings)); exists || err != nil {
		return false, err
	}
	return false, fmt.Errorf("%s, but there is no metadata in %s: restore it, or check metadata.log.dir and the order "+
		"of log.dirs", past, metadataPath(d.settings))
}

func (d *directories) signOfPast() (string, error) {
	for _, path := range d.settings.LogDirs {
		if _, formatted := d.formatted[path]; formatted {
			if holds, err := segstore.HoldsLogs(d.files, path); holds || err != nil {
				return path + " holds partitions", err
			}
		}
	}
	if !d.isNew() && len(d.blank)+len(d.failed) > 0 {
		return "some directories are formatted and others are not", nil
	}
	return "", nil
}

// formatAlone formats a node that has nobody to ask for its cluster's id.
func (d *directories) formatAlone() error {
	if exists, err := raft.Exists(d.files, metadataPath(d.settings)); exists || err != nil {
		return err // the log has the id
	}
	d.clusterID = cmp.Or(d.clusterID, uuid.New().String())
	return d.formatBlank()
}

// firstUsersFile holds what 'klamm format --add-scram' was given, without the passwords, until the cluster is founded.
var firstUsersFile = disk.Document{Kind: "first-users", Version: 1}

type storedUsers struct {
	Credentials []meta.Credential `json:"credentials"`
}

// firstUsersPath is beside the metadata log, so that it goes when that is moved away.
func (d *directories) firstUsersPath() string {
	return filepath.Join(metadataPath(d.settings), "first-users")
}

// firstUsers returns the credentials of a cluster that this controller may yet help to found. Once its log has
// metadata there are none, so a user that was changed or deleted does not work even while that is being replayed.
func (d *directories) firstUsers(mayFound bool) ([]meta.Credential, error) {
	var stored storedUsers
	if err := firstUsersFile.Load(d.files, d.firstUsersPath(), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(stored.Credentials) == 0 && d.settings.Security.FirstUsers == "" {
		return nil, nil
	}
	switch founded, err := d.hasMetadata(); {
	case err != nil:
		return nil, err
	case founded || !mayFound:
		return nil, disk.RemoveIfExists(d.files, d.firstUsersPath())
	}
	configured, err := meta.ParseCredentials(d.settings.Security.FirstUsers)
	if err != nil {
		return nil, fmt.Errorf("klamm.first.users: %w", err)
	}
	return append(stored.Credentials, configured...), nil
}

func (d *directories) hasMetadata() (bool, error) {
	if exists, err := raft.Exists(d.files, metadataPath(d.settings)); !exists || err != nil {
		return false, err
	}
	log, err := raft.Read(d.files, metadataPath(d.settings))
	if err != nil {
		return false, err
	}
	committed := func(entry raft.Entry) bool { return entry.Index <= log.Commit && len(entry.Data) > 0 }
	return len(log.Snapshot.Data) > 0 || slices.ContainsFunc(log.Entries, committed), nil
}
