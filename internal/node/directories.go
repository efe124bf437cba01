package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/raft"
	"github.com/klamm-io/klamm/segstore"
)

const (
	identityName = "klamm.meta"
	lockName     = ".lock"
	metadataName = "metadata"
)

var identityFile = disk.Document{Kind: "directory", Version: 1}

// identity says whose a directory is.
type identity struct {
	ClusterID   string    `json:"clusterId"`
	NodeID      int32     `json:"nodeId"`
	DirectoryID uuid.UUID `json:"directoryId"`
}

func dataDirectories(settings *config.Broker) []string {
	if slices.Contains(settings.LogDirs, settings.MetadataDir) {
		return settings.LogDirs
	}
	return append(slices.Clone(settings.LogDirs), settings.MetadataDir)
}

// claimDirectories locks the node's directories, formats the blank ones, and returns the cluster's id. It changes
// nothing in a directory that is someone else's.
func (n *Node) claimDirectories(settings *config.Broker) (clusterID string, err error) {
	paths := dataDirectories(settings)
	for _, path := range paths {
		if err := checkOwnership(n.files, path, paths); err != nil {
			return "", err
		}
	}
	clusterID, source := settings.ClusterID, "CLUSTER_ID"
	var blank []string
	for _, path := range paths {
		if err := n.lock(path); err != nil {
			return "", err
		}
		var owner identity
		switch err := identityFile.Load(n.files, filepath.Join(path, identityName), &owner); {
		case errors.Is(err, fs.ErrNotExist):
			blank = append(blank, path)
		case err != nil:
			return "", err
		case owner.NodeID != settings.NodeID:
			return "", fmt.Errorf("%s belongs to node %d, and node.id is %d", path, owner.NodeID, settings.NodeID)
		case clusterID == "":
			clusterID, source = owner.ClusterID, path
		case clusterID != owner.ClusterID:
			return "", fmt.Errorf("%s belongs to cluster %s, and %s says %s", path, owner.ClusterID, source, clusterID)
		}
	}
	if err := checkMetadataPresent(n.files, settings); err != nil {
		return "", err
	}
	clusterID = cmp.Or(clusterID, uuid.New().String())
	for _, path := range blank {
		if err := n.format(path, identity{clusterID, settings.NodeID, uuid.New()}); err != nil {
			return "", fmt.Errorf("formatting %s: %w", path, err)
		}
		if len(blank) < len(paths) {
			n.logger.Warn("Formatted a blank directory beside used ones; any partitions that it once held start empty", "dir", path)
		}
	}
	return clusterID, nil
}

// checkOwnership accepts a directory that is missing, Klamm's, or empty of all but what file systems put there.
func checkOwnership(files disk.FS, path string, siblings []string) error {
	names, err := files.List(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || slices.Contains(names, identityName):
		return nil
	case err != nil:
		return unusable(path, err)
	case slices.Contains(names, "meta.properties"):
		return fmt.Errorf("%s belongs to Apache Kafka, whose files Klamm cannot take over: set log.dirs to an empty directory", path)
	}
	for _, name := range names {
		inside := filepath.Join(path, name) + string(filepath.Separator)
		holdsSibling := slices.ContainsFunc(siblings, func(s string) bool { return strings.HasPrefix(s+string(filepath.Separator), inside) })
		if name != "lost+found" && name != identityName+disk.TempSuffix && !strings.HasPrefix(name, ".") && !holdsSibling {
			return fmt.Errorf("%s holds %q and no %s, so it is neither empty nor Klamm's: set log.dirs to an empty directory",
				path, name, identityName)
		}
	}
	return nil
}

func (n *Node) lock(path string) error {
	if err := n.files.MkdirAll(path); err != nil {
		return unusable(path, err)
	}
	lock, err := n.files.Lock(filepath.Join(path, lockName))
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("%s is in use by another broker, or is named twice in log.dirs", path)
	}
	if err != nil {
		return unusable(path, err)
	}
	n.onClose(lock.Close)
	return nil
}

func unusable(path string, err error) error {
	return fmt.Errorf("cannot keep data in %s (log.dirs or metadata.log.dir): %w", path, err)
}

// checkMetadataPresent keeps a node whose metadata has gone missing from founding a new cluster over its records.
func checkMetadataPresent(files disk.FS, settings *config.Broker) error {
	dir := filepath.Join(settings.MetadataDir, metadataName)
	if founded, err := raft.Exists(files, dir); founded || err != nil {
		return err
	}
	for _, path := range settings.LogDirs {
		if holds, err := segstore.HoldsLogs(files, path); err != nil {
			return err
		} else if holds {
			return fmt.Errorf("%s holds partitions, but there is no metadata in %s: "+
				"restore it, or check metadata.log.dir and the order of log.dirs", path, dir)
		}
	}
	return nil
}

// format also makes the way to the directory durable, since any part of it may be new.
func (n *Node) format(path string, owner identity) error {
	for parent := filepath.Dir(path); ; parent = filepath.Dir(parent) {
		// One that cannot be synced, such as a read-only root, was not made by this node.
		if n.files.SyncDir(parent) != nil || parent == filepath.Dir(parent) {
			return identityFile.Store(n.files, filepath.Join(path, identityName), owner)
		}
	}
}
