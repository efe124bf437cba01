package node

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/raft"
)

// FormatOptions is what Format needs.
type FormatOptions struct {
	// Settings may lack the cluster's id if a directory is formatted already, or the node founds a cluster by itself.
	Settings *config.Broker
	Files    disk.FS

	// A new controller of a dynamic quorum needs one of these three.
	Standalone           bool
	InitialControllers   []raft.Member
	NoInitialControllers bool
	// FirstLevel is the feature level of a cluster that the node founds, or 0 to leave that to its settings.
	FirstLevel int16
	// FirstUsers are the credentials of that cluster. They are dropped unless the node is a wholly blank controller.
	FirstUsers []meta.Credential
}

// Formatted is what Format has done.
type Formatted struct {
	ClusterID string
	// Fresh were blank, and Kept were formatted already.
	Fresh, Kept []string
	// KeptUsers says that there were first users, and that they were stored.
	KeptUsers bool
}

// Format formats the blank directories of a stopped node. Only a node that is wholly blank can be made a founder.
func Format(options FormatOptions) (result Formatted, err error) {
	founders, err := options.founders()
	firstLevel := cmp.Or(options.FirstLevel, options.Settings.Quorum.FirstLevel)
	if err = cmp.Or(err, controller.CheckFirstUsers(options.FirstUsers, firstLevel)); err != nil {
		return result, err
	}
	d, err := claimDirectories(options.Files, options.Settings, options.Settings.ClusterID, "--cluster-id")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, d.release()) }()
	for _, path := range UsedPaths(options.Settings) {
		if err := d.failed[path]; err != nil {
			return result, err
		} else if !slices.Contains(d.blank, path) {
			result.Kept = append(result.Kept, path)
		}
	}
	if d.firstLevel = options.FirstLevel; d.isNew() {
		if err := d.formatQuorum(founders, options.NoInitialControllers); err != nil {
			return result, err
		}
	}
	if result.KeptUsers = d.isNew() && d.settings.IsController && len(options.FirstUsers) > 0; result.KeptUsers {
		if err := firstUsersFile.Store(d.files, d.firstUsersPath(), storedUsers{options.FirstUsers}); err != nil {
			return result, err
		}
	}
	result.ClusterID, result.Fresh = d.clusterID, d.blank
	return result, d.formatBlank()
}

// founders lists those with which a new controller founds a quorum, unless the settings do.
func (o FormatOptions) founders() ([]raft.Member, error) {
	founding, quorum := o.Standalone || len(o.InitialControllers) > 0, o.Settings.Quorum
	switch {
	case founding && !o.Settings.IsController:
		return nil, errors.New("--standalone and --initial-controllers are for controllers; see process.roles")
	case founding && len(quorum.Voters) > 0:
		return nil, errors.New("controller.quorum.voters already names the founders, so leave out --standalone and " +
			"--initial-controllers, or use controller.quorum.bootstrap.servers")
	case o.Standalone || quorum.Alone && !founding && !o.NoInitialControllers:
		return []raft.Member{{NodeID: o.Settings.NodeID}}, nil
	}
	return o.InitialControllers, nil
}

func (d *directories) formatQuorum(founders []raft.Member, joins bool) error {
	settings := d.settings
	if settings.IsController && len(founders) == 0 && len(settings.Quorum.Voters) == 0 && !joins {
		return errors.New("controller.quorum.voters is not set, so say how this controller comes by its quorum: " +
			"--standalone, --initial-controllers or --no-initial-controllers")
	}
	begun, err := raft.Exists(d.files, metadataPath(settings))
	if err != nil {
		return err
	}
	if d.clusterID == "" && len(founders) == 1 && !begun {
		d.clusterID = uuid.New().String()
	}
	if d.clusterID == "" {
		return fmt.Errorf("give --cluster-id, the same on every node; for a new cluster, %s would do", uuid.New())
	}
	if !settings.IsController {
		return nil
	}
	if !begun {
		if err := raft.Format(d.raftOptions(), founders); err != nil {
			return err
		}
	}
	log, err := raft.Read(d.files, metadataPath(settings))
	switch {
	case err != nil:
		return err
	case log.ClusterID != "" && log.ClusterID != d.clusterID:
		return fmt.Errorf("%s belongs to cluster %s, not %s", metadataPath(settings), log.ClusterID, d.clusterID)
	case begun && len(founders) > 0 && log.Commit == 0:
		// It is from a start that came before this formatting, and would only wait to join.
		if err := d.files.RemoveAll(metadataPath(settings)); err != nil {
			return err
		}
		return raft.Format(d.raftOptions(), founders)
	}
	return nil
}

// raftOptions names the node and its log, for work on a stopped controller.
func (d *directories) raftOptions() raft.Options {
	options := raft.Options{Files: d.files, Dir: metadataPath(d.settings), NodeID: d.settings.NodeID, ClusterID: d.clusterID}
	if listeners := d.settings.ControllerListeners; len(listeners) > 0 {
		port := cmp.Or(listeners[0].AdvertisedPort, listeners[0].Port)
		options.Address = net.JoinHostPort(listeners[0].AdvertisedHost, strconv.Itoa(port))
	}
	return options
}

// describeToKafkaTools writes the file from which `kafka-metadata-quorum add-controller` takes a controller's ids.
func (d *directories) describeToKafkaTools(self raft.Member) error {
	path := filepath.Join(d.settings.MetadataDir, kafkaIdentityName)
	content := fmt.Appendf(nil, "# For Kafka's tools. Klamm does not read this file.\n"+
		"version=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n", d.clusterID, self.NodeID, self.DirectoryID)
	if old, err := disk.ReadFile(d.files, path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	return disk.Replace(d.files, path, content)
}
