package node_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/raft"
)

func TestAWipedNodeRejoinsAndSoDoesOneThatLostOnlyItsMetadata(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2")
	c.fill()
	c.Abort(1)
	c.wipe(1)
	c.Restart(1)
	c.awaitVoters(c.Address(1), 1, 2, 3)

	c.Stop(2)
	must(t, os.RemoveAll(filepath.Join(c.Dir(2), "metadata")))
	c.Restart(2)
	c.awaitVoters(c.Address(1), 1, 2, 3)

	c.Stop(3) // the other two must now be both the quorum and the records
	must(t, c.create(c.Address(1), "after", time.Minute, []int32{1, 2}))
	c.expectFilled(1)
}

func TestAVoterWithARottenLogNamesTheWayBack(t *testing.T) {
	c := startCluster(t, 3)
	c.Stop(2)
	dir := filepath.Join(c.Dir(2), "metadata")
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	must(t, err)
	log[len(log)-1] ^= 1
	must(t, os.WriteFile(filepath.Join(dir, "log"), log, 0o600))
	contains(t, fmt.Sprint(c.StartWith(c.ctx, 2)), filepath.Join(dir, "log")+": damaged", "move that directory away")

	must(t, os.Rename(dir, filepath.Join(t.TempDir(), "rotten")))
	c.Restart(2)
	c.awaitVoters(c.Address(1), 1, 2, 3)
}

func (c *cluster) recoverQuorum(id int32, backup *node.Backup) {
	c.t.Helper()
	plan, err := node.PlanRecovery(disk.OS{}, c.settings(id), backup)
	must(c.t, err)
	must(c.t, errors.Join(plan.Execute(), plan.Close()))
}

func TestTwoWipedVotersFoundNothingAndTheSurvivorRecoversTheCluster(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2")
	c.fill()
	id := c.metadata(1).Cluster
	must(t, c.Close())
	c.wipe(1, 2)

	giveUps := []func(){c.startInVain(1), c.startInVain(2), c.startInVain(3)}
	for _, id := range c.IDs() {
		c.awaitLog("The start is waiting", fmt.Sprint("on=", id), "no leader has been heard")
	}
	for _, giveUp := range giveUps {
		giveUp()
	}
	if count := strings.Count(c.logged(), "Founded the metadata quorum"); count != 1 {
		t.Errorf("%d quorums were founded", count)
	}

	c.recoverQuorum(3, nil)
	c.Restart(c.IDs()...)
	c.awaitVoters(c.Address(1), 1, 2, 3)
	c.expectFilled(1)
	c.produce(2, "orders", 0, "after")
	c.expect(2, "orders", 0, "order 0", "after")
	if now := c.metadata(1).Cluster; now != id {
		t.Errorf("the cluster %s has become %s", id, now)
	}
}

func TestVotersThatHoldPartitionsFoundNothingAndAnOldBackupRecoversThem(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2")
	c.fill()
	backup, current, err := node.FetchBackup(c.ctx, []string{c.ControllerAddress(2)}, peer.Unsecured{}, time.Minute)
	if must(t, err); !current {
		t.Error("the backup is not from the active controller")
	}
	c.Stop(1) // which moves the epochs past the backup's
	c.produce(2, "orders", 0, "since")
	must(t, c.Close())
	for _, id := range c.IDs() {
		must(t, os.RemoveAll(filepath.Join(c.Dir(id), "metadata")))
	}

	giveUps := []func(){c.startInVain(1), c.startInVain(2), c.startInVain(3)}
	c.awaitLog("The start is waiting", "on=1", "no leader has been heard")
	for _, giveUp := range giveUps {
		giveUp()
	}
	c.recoverQuorum(1, backup)
	c.Restart(c.IDs()...)
	c.awaitVoters(c.Address(1), 1, 2, 3)
	c.expect(1, "orders", 0, "order 0", "since")
}

func TestAVoterThatARecoveryLeftOutSaysSoOnce(t *testing.T) {
	c := startCluster(t, 3)
	must(t, c.Close())
	c.recoverQuorum(1, nil)
	c.Restart(1)
	if err := c.StartWith(c.ctx, 2); strings.Count(fmt.Sprint(err), "recovered without this node") != 1 {
		t.Errorf("the start ended with %v", err)
	}
}

func TestABackupFromBeforeAMoveDeletesNothing(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 2, Controllers: 1})
	c.Restart(c.IDs()...)
	must(t, c.create(c.Address(1), "orders", time.Minute, []int32{1}))
	backup, _, err := node.FetchBackup(c.ctx, []string{c.ControllerAddress(3)}, peer.Unsecured{}, time.Minute)
	must(t, err)
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign("orders", 0, []int32{2})
	moved, err := kadm.NewClient(c.client(c.Address(1))).AlterPartitionAssignments(c.ctx, move)
	must(t, errors.Join(err, moved.Error()))
	c.awaitLog("topic=orders", "leader=2")
	c.produce(2, "orders", 0, "the only copy")
	must(t, c.Close())

	c.recoverQuorum(3, backup)
	c.Restart(3, 1)
	c.Restart(2) // it finds the partition with another leader, as it would after a move
	if kept, _ := filepath.Glob(filepath.Join(c.Dir(2), "*.stray", "*.log")); len(kept) == 0 {
		t.Error("broker 2 has not kept the partition's files")
	}
}

func TestADynamicQuorumIsFormattedAndGrows(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 3})
	dynamic := []string{
		"controller.quorum.voters=", "controller.quorum.bootstrap.servers=" + c.ControllerAddress(1) + "," + c.ControllerAddress(2),
	}
	founders := []raft.Member{{NodeID: 1, Address: c.ControllerAddress(1)}, {NodeID: 2, Address: c.ControllerAddress(2)}}
	started := make(chan error)
	for _, id := range c.IDs() {
		options := node.FormatOptions{Settings: c.settings(id, dynamic...), Files: disk.OS{}, InitialControllers: founders}
		if options.Settings.ClusterID = "dynamic"; id != 3 { // a controller that only joins needs no formatting
			_, err := node.Format(options)
			must(t, err)
		}
		go func() { started <- c.StartWith(c.ctx, id, dynamic...) }()
	}
	must(t, errors.Join(<-started, <-started, <-started))
	c.awaitVoters(c.Address(3), 1, 2)

	// This is what Kafka's tool does.
	ids, err := properties.LoadFile(filepath.Join(c.Dir(3), "meta.properties"), properties.UTF8)
	must(t, err)
	var directory uuid.UUID
	must(t, directory.UnmarshalText([]byte(ids.MustGet("directory.id"))))
	request := kmsg.NewPtrAddRaftVoterRequest()
	request.ClusterID, request.TimeoutMillis = new(ids.MustGet("cluster.id")), 60_000
	request.VoterID, request.VoterDirectoryID = int32(ids.MustGetInt("node.id")), directory
	own := c.settings(3).ControllerListeners[0]
	request.Listeners = []kmsg.AddRaftVoterRequestListener{{Name: own.Name, Host: own.Host, Port: uint16(own.Port)}}
	must(t, kerr.ErrorForCode(c.ask(c.Address(3), request).(*kmsg.AddRaftVoterResponse).ErrorCode))
	c.awaitVoters(c.Address(3), 1, 2, 3)
	c.Stop(1)
	must(t, c.create(c.Address(3), "orders", time.Minute, []int32{2, 3}))
}

func TestABlankDirectoryBesideFormattedOnesStaysOfflineUntilItIsFormatted(t *testing.T) {
	files := memdisk.New()
	use(t, files, "log.dirs=/a,/b")
	must(t, files.Rename("/b", "/unmounted"))
	offline := func(want int) {
		t.Helper()
		running := nodetest.StartOn(t, files, "log.dirs=/a,/b", anyHTTPPort)
		contains(t, get(running.HTTPAddress(), "/metrics"),
			fmt.Sprintf("\nkafka_log_logmanager_logdirectoryoffline{logDirectory=\"/b\"} %d\n", want),
			fmt.Sprintf("\nkafka_server_replicamanager_offlinereplicacount %d\n", want))
		must(t, running.Close())
	}
	offline(1)
	offline(1)
	must(t, errors.Join(files.RemoveAll("/b"), files.Rename("/unmounted", "/b")))
	checkUsed(t, nodetest.StartOn(t, files, "log.dirs=/a,/b"))

	must(t, files.RemoveAll("/b"))
	done, err := node.Format(node.FormatOptions{Settings: load(t, nil, "log.dirs=/a,/b").Broker, Files: files})
	if must(t, err); fmt.Sprint(done.Fresh, done.Kept) != "[/b] [/a]" {
		t.Errorf("formatting gave %+v", done)
	}
	offline(0)

	must(t, files.RemoveAll("/a"))
	refused(t, files, []string{"log.dirs=/a,/b"}, "no metadata in /a/metadata")
}

func TestADirectoryThatFailsAtTheStartTakesOnlyItselfOffline(t *testing.T) {
	files := memdisk.New()
	use(t, files, "log.dirs=/a,/b")
	files.Intercept(func(op memdisk.Op) error {
		if strings.HasPrefix(op.Path, "/b") {
			return syscall.EIO
		}
		return nil
	})
	running := nodetest.StartOn(t, files, "log.dirs=/a,/b", anyHTTPPort)
	contains(t, get(running.HTTPAddress(), "/metrics"), "\nkafka_log_logmanager_offlinelogdirectorycount 1\n")
	if offset := connect(t, running).produce("orders", 0, batchOf("more")); offset != 1 {
		t.Errorf("the partition in the good directory went on at %d", offset)
	}
}

func TestAPowerCutAtAnyStepOfTheFirstFormattingStrandsNoDirectory(t *testing.T) {
	const dirs = "log.dirs=/a,/b,/c"
	files := memdisk.New()
	var remains []*memdisk.Disk
	var formatted atomic.Bool
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Mkdir && op.Path == "/a/metadata" {
			formatted.Store(true)
		} else if !formatted.Load() && (op.Kind == memdisk.SyncDir || op.Kind == memdisk.Rename) && op.Path != "/" {
			remains = append(remains, files.Crash(nil))
		}
		return nil
	})
	must(t, nodetest.StartOn(t, files, dirs).Close())
	if len(remains) < 4 {
		t.Fatalf("formatting took %d steps", len(remains))
	}
	for _, files := range remains {
		running := nodetest.StartOn(t, files, dirs, anyHTTPPort)
		contains(t, get(running.HTTPAddress(), "/metrics"), "\nkafka_log_logmanager_offlinelogdirectorycount 0\n")
		must(t, running.Close())
	}
}
