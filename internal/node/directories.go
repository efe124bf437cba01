package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	identityName = "klamm.meta"
	lockName     = ".lock"
	// metadataName is the directory of the metadata log, inside metadata.log.dir.
	metadataName = "metadata"
	// kafkaIdentityName marks Kafka's directories, and is where its tools look for a controller's ids.
	kafkaIdentityName = "meta.properties"
)

// identityFile is read up to the highest klamm.version, and written in the version of its own level.
var identityFile = disk.Document{Kind: "directory", Version: int(meta.Supported().Max)}

var errBlank = errors.New("it is blank beside formatted directories, as an unmounted disk would be: " +
	"mount it, or run 'klamm format' if it is new or its data is gone")

// identity says whose a directory is.
type identity struct {
	ClusterID   string    `json:"clusterId"`
	NodeID      int32     `json:"nodeId"`
	DirectoryID uuid.UUID `json:"directoryId"`
	// Unfinished is set in a node's first directory until the others are formatted too.
	Unfinished bool `json:"unfinished,omitempty"`
	// FirstLevel is that of a cluster that this node founds, if it was formatted with one.
	FirstLevel int16 `json:"firstLevel,omitempty"`
	// Level is the klamm.version that the directory's data may need, once that is above 1.
	Level int16 `json:"level,omitempty"`
}

// directories are the locked directories of one node. Each is formatted, blank or failed.
type directories struct {
	files    disk.FS
	settings *config.Broker
	// clusterID is empty if no directory is formatted and none was given.
	clusterID  string
	firstLevel int16 // for the blank ones

	formatted map[string]identity
	blank     []string
	failed    map[string]error
	locks     []io.Closer
}

func metadataPath(settings *config.Broker) string {
	return filepath.Join(settings.MetadataDir, metadataName)
}

// UsedPaths lists the directories that a node's roles need, the metadata directory first.
func UsedPaths(settings *config.Broker) (paths []string) {
	if settings.IsController {
		paths = append(paths, settings.MetadataDir)
	}
	for _, path := range settings.LogDirs {
		if settings.IsBroker && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// claimDirectories locks a node's directories, and checks that they are of one node and one cluster. The source says
// where a given cluster id came from. It changes nothing in a directory that is someone else's.
func claimDirectories(files disk.FS, settings *config.Broker, clusterID, source string) (*directories, error) {
	d := &directories{
		files: files, settings: settings, clusterID: clusterID, formatted: map[string]identity{}, failed: map[string]error{},
	}
	if err := d.claim(source); err != nil {
		return nil, errors.Join(err, d.release())
	}
	return d, nil
}

func (d *directories) claim(source string) error {
	paths := UsedPaths(d.settings)
	for _, path := range paths {
		if names, err := d.files.List(path); err == nil {
			if err := checkOwnership(path, names, paths); err != nil {
				return err
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			d.failed[path] = unusable(path, err)
		}
	}
	for _, path := range paths {
		if d.failed[path] != nil {
			continue
		}
		switch owner, err := d.open(path); {
		case errors.Is(err, disk.ErrLocked):
			return fmt.Errorf("%s is in use by another broker, or is named twice in log.dirs", path)
		case err != nil:
			d.failed[path] = unusable(path, err)
		case owner == nil:
			d.blank = append(d.blank, path)
		case owner.NodeID != d.settings.NodeID:
			return fmt.Errorf("%s belongs to node %d, and node.id is %d", path, owner.NodeID, d.settings.NodeID)
		case d.clusterID != "" && d.clusterID != owner.ClusterID:
			return fmt.Errorf("%s belongs to cluster %s, and %s says %s", path, owner.ClusterID, source, d.clusterID)
		default:
			if d.formatted[path] = *owner; d.clusterID == "" {
				d.clusterID, source = owner.ClusterID, path
			}
		}
	}
	// A node goes on without one of its log directories, but not without its metadata, nor from its very first start.
	for _, path := range paths {
		if err := d.failed[path]; err != nil && (d.isNew() || d.holdsMetadata(path)) {
			return err
		}
	}
	return nil
}

func unusable(path string, err error) error {
	return fmt.Errorf("cannot keep data in %s (log.dirs or metadata.log.dir): %w", path, err)
}

// open locks a directory and returns its identity, or nil if it is blank.
func (d *directories) open(path string) (*identity, error) {
	if err := d.files.MkdirAll(path); err != nil {
		return nil, err
	}
	lock, err := d.files.Lock(filepath.Join(path, lockName))
	if err != nil {
		return nil, err
	}
	d.locks = append(d.locks, lock)
	owner := new(identity)
	if err = identityFile.Load(d.files, filepath.Join(path, identityName), owner); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return owner, err
}

func (d *directories) release() error {
	var errs []error
	for _, lock := range d.locks {
		errs = append(errs, lock.Close())
	}
	return errors.Join(errs...)
}

// checkOwnership accepts a directory that is Klamm's, or empty of all but what file systems put there.
func checkOwnership(path string, names, siblings []string) error {
	if slices.Contains(names, identityName) {
		return nil
	}
	if slices.Contains(names, kafkaIdentityName) {
		return fmt.Errorf("%s belongs to Apache Kafka, whose files Klamm cannot take over: "+
			"set log.dirs to an empty directory", path)
	}
	const separator = string(filepath.Separator)
	// A blank controller starts its metadata log before it knows which cluster it is in.
	expected := []string{"lost+found", identityName + disk.TempSuffix, metadataName}
	for _, name := range names {
		inside := filepath.Join(path, name) + separator
		holdsSibling := slices.ContainsFunc(siblings, func(s string) bool { return strings.HasPrefix(s+separator, inside) })
		if !slices.Contains(expected, name) && !strings.HasPrefix(name, ".") && !holdsSibling {
			return fmt.Errorf("%s holds %q and no %s, so it is neither empty nor Klamm's: "+
				"set log.dirs to an empty directory", path, name, identityName)
		}
	}
	return nil
}

func (d *directories) holdsMetadata(path string) bool {
	return d.settings.IsController && path == d.settings.MetadataDir
}

// isNew reports whether the node has never been wholly formatted, so that none of its directories can have held data.
func (d *directories) isNew() bool {
	for _, owner := range d.formatted {
		if owner.Unfinished {
			return true
		}
	}
	return len(d.formatted) == 0
}

// offline returns the log directories that must not be used, with the reasons.
func (d *directories) offline() map[string]error {
	offline := maps.Clone(d.failed)
	for _, path := range d.blank {
		if slices.Contains(d.settings.LogDirs, path) {
			offline[path] = errBlank
		}
	}
	return offline
}

// logDirectoryIDs lists the ids of the log directories that are formatted.
func (d *directories) logDirectoryIDs() (ids []uuid.UUID) {
	for _, path := range d.settings.LogDirs {
		if owner, ok := d.formatted[path]; ok {
			ids = append(ids, owner.DirectoryID)
		}
	}
	return ids
}

// formatBlank gives the blank directories to the cluster. If a crash interrupts a new node's, the next start goes on.
func (d *directories) formatBlank() error {
	for len(d.blank) > 0 {
		unfinished := len(d.formatted) == 0 && len(d.blank) > 1
		owner := identity{d.clusterID, d.settings.NodeID, uuid.New(), unfinished, d.firstLevel, 0}
		if err := d.store(d.blank[0], owner); err != nil {
			return err
		}
		d.blank = d.blank[1:]
	}
	for path, owner := range d.formatted {
		if owner.Unfinished {
			owner.Unfinished = false
			return d.store(path, owner)
		}
	}
	return nil
}

// store also makes the way to the directory durable, since any part of it may be new.
func (d *directories) store(path string, owner identity) error {
	// A parent that cannot be synced, such as a read-only root, was not made by this node.
	parent := filepath.Dir(path)
	for d.files.SyncDir(parent) == nil && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
	}
	if err := owner.write(d.files, path); err != nil {
		return fmt.Errorf("formatting %s: %w", path, err)
	}
	d.formatted[path] = owner
	return nil
}
