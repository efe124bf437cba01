package upgrade_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// Each test follows the section of docs/backup.md that it is named after.

const (
	orders, archive = "orders", "archive" // the second is tiered
	// Every round of writes puts this many lines in each partition.
	roundLines = 5
)

// site is a cluster with data, and what its operator knows of it.
type site struct {
	*cluster
	bucket string
	// written is the lines of each partition of each topic, and committed the end of the group "billing" in each.
	written   map[string][]string
	committed int
	rounds    int
}

func newSite(t *testing.T, bucket string) *site {
	s := &site{bucket: bucket, written: map[string][]string{}, cluster: newCluster(t, "remote.log.storage.system.enable=true",
		"klamm.tier.url=file://"+bucket, "remote.log.manager.task.interval.ms=100", "log.retention.check.interval.ms=100")}
	s.start(everyNode...)
	return s
}

func startSite(t *testing.T) *site {
	t.Parallel()
	s := newSite(t, t.TempDir())
	s.klamm("topic create", orders, "-c retention.ms=-1")
	s.klamm("topic create", archive, "-c remote.storage.enable=true -c local.retention.bytes=0")
	s.work()
	return s
}

// write returns once the tiered topic's lines are in the store.
func (s *site) write(topics ...string) {
	s.t.Helper()
	s.rounds++
	for _, topic := range topics {
		var lines []string
		for n := range roundLines {
			lines = append(lines, fmt.Sprintf("line %d of round %d\n", n, s.rounds))
		}
		s.written[topic] = append(s.written[topic], lines...)
		for partition := range partitions {
			command := s.command("produce", topic, "-p", partition)
			command.Stdin = strings.Join(lines, "")
			command.Run(s.t)
		}
	}
	admin := broker.Admin(s.t, s.Seeds())
	broker.Await(s.t, "the uploads", func() bool {
		starts, err := admin.ListLocalLogStartOffsets(broker.Context(s.t), archive)
		return err == nil && len(starts[archive]) == partitions && !slices.ContainsFunc(slices.Collect(maps.Values(starts[archive])),
			func(start kadm.ListedOffset) bool { return start.Offset < int64(len(s.written[archive])) })
	})
}

func (s *site) work() {
	s.t.Helper()
	s.write(orders, archive)
	s.klamm("consume", orders, "--group billing --count", partitions*(len(s.written[orders])-s.committed))
	s.committed = len(s.written[orders])
}

func (s *site) expectLines(topic string, from int) {
	s.t.Helper()
	for partition := range partitions {
		if got, want := s.klamm("consume", topic, "--until-end -p", partition), strings.Join(s.written[topic][from:], ""); got != want {
			s.t.Fatalf("%s-%d holds:\n%swant:\n%s", topic, partition, got, want)
		}
	}
}

// check is the manual's last step, and then the proof: all is there, and the cluster works on without any one node.
func (s *site) check() {
	s.t.Helper()
	broker.Await(s.t, "a healthy cluster", func() bool { return s.command("cluster health").Start(s.t).Wait() == 0 })
	for topic := range s.written {
		s.expectLines(topic, 0)
	}
	offsets, err := broker.Admin(s.t, s.Seeds()).FetchOffsets(broker.Context(s.t), "billing")
	broker.Must(s.t, errors.Join(err, offsets.Error()))
	for partition := range int32(partitions) {
		if at := offsets[orders][partition].At; at != int64(s.committed) {
			s.t.Errorf("the group is at %d of partition %d, want %d", at, partition, s.committed)
		}
	}
	broker.Contains(s.t, s.klamm("topic describe", orders), "retention.ms")
	s.stopSafely(1)
	s.work()
	s.expectLines(orders, 0)
	s.expectLines(archive, 0)
	s.start(1)
}

func (s *site) properties(id int32) string {
	return broker.File(s.t, "server.properties", strings.Join(s.Nodes[id].Overrides, "\n"))
}

func (s *site) dirs(id int32) []string { return []string{s.Nodes[id].Dir, s.Nodes[id].SecondDir()} }

func (s *site) lose(paths ...string) {
	for _, path := range paths {
		broker.Must(s.t, os.RemoveAll(path))
	}
}

func (s *site) moveMetadataAway(ids ...int32) {
	for _, id := range ids {
		broker.Must(s.t, os.Rename(filepath.Join(s.Nodes[id].Dir, "metadata"), filepath.Join(s.t.TempDir(), "metadata")))
	}
}

// copyNode archives a stopped node, and returns what puts that in the place of its directories.
func (s *site) copyNode(id int32) (restore func()) {
	file, parent := filepath.Join(s.t.TempDir(), "node.tar"), filepath.Dir(s.Nodes[id].Dir)
	offline(s.t, append([]string{"log", "verify"}, s.dirs(id)...)...)
	broker.Command{Args: []string{"tar", "-cf", file, "--exclude", "tier.cache", "-C", parent, "."}}.Run(s.t)
	return func() {
		s.lose(s.dirs(id)...)
		broker.Command{Args: []string{"tar", "-xf", file, "-C", parent}}.Run(s.t)
	}
}

func (s *site) backUpMetadata() string {
	file := filepath.Join(s.t.TempDir(), "cluster.backup")
	offline(s.t, "metadata", "backup", file, "--bootstrap-controller", s.Controllers[1]+","+s.Controllers[2])
	broker.Contains(s.t, offline(s.t, "metadata", "dump", file), orders)
	return file
}

func (s *site) recoverQuorum(id int32, flags ...string) {
	command := append([]string{"quorum", "recover", "-c", s.properties(id)}, flags...)
	broker.Contains(s.t, offline(s.t, command...), "Nothing has been changed")
	broker.Contains(s.t, offline(s.t, append(command, "--execute")...), "Recovered")
}

func TestALostDisk(t *testing.T) {
	s := startSite(t)
	for _, dir := range s.dirs(2) { // the first has the metadata too
		s.Nodes[2].Kill()
		s.lose(dir)
		s.work()
		broker.Contains(t, offline(t, "format", "-c", s.properties(2)), "Formatted "+dir)
		s.start(2)
		s.check()
	}
}

func TestALostNode(t *testing.T) {
	s := startSite(t)
	s.stopSafely(2)
	restore := s.copyNode(2)
	s.start(2)
	for _, fromCopy := range []bool{false, true} {
		s.work()
		s.Nodes[2].Kill()
		if s.lose(s.dirs(2)...); fromCopy {
			restore()
			s.moveMetadataAway(2)
		}
		s.start(2)
		s.check()
	}
}

func TestALostQuorumWithASurvivor(t *testing.T) {
	s := startSite(t)
	s.AwaitFullReplicas()
	for _, id := range []int32{1, 2} {
		s.Nodes[id].Kill()
	}
	s.lose(append(s.dirs(1), s.dirs(2)...)...)
	s.Nodes[3].Stop()
	broker.Contains(t, offline(t, "metadata", "dump", s.Nodes[3].Dir), orders)
	s.recoverQuorum(3)
	s.start(everyNode...)
	s.check()
}

func TestALostQuorumWithABackup(t *testing.T) {
	s := startSite(t)
	backup := s.backUpMetadata()
	s.work()
	s.klamm("topic create later")
	late := s.command("produce later -p 0")
	late.Stdin = "after the backup"
	late.Run(t)
	s.stopAll()
	s.moveMetadataAway(everyNode...)
	old := s.folders()
	s.recoverQuorum(2, "--from", backup)
	s.start(everyNode...)
	s.check()
	if aside, err := filepath.Glob(filepath.Dir(s.Nodes[2].Dir) + "/*/*.stray/*.log"); len(aside) != 1 {
		t.Errorf("of the topic that the backup lacks, %q is set aside: %v", aside, err)
	} else {
		broker.Contains(t, offline(t, "log", "dump", filepath.Dir(aside[0]), "--records"), "after the backup")
	}
	s.dropOldFolders(old)
}

// The nodes are copied one at a time while the cluster works, so no two copies agree.
func TestALostCluster(t *testing.T) {
	s := startSite(t)
	var restores []func()
	for _, id := range everyNode {
		s.work()
		s.stopSafely(id)
		restores = append(restores, s.copyNode(id))
		s.start(id)
	}
	kept, committed := s.written[orders], s.committed
	s.work()
	for id, restore := range restores {
		s.Nodes[everyNode[id]].Kill()
		restore()
	}
	s.written[orders], s.committed = kept, committed // the store still has all of the tiered topic
	s.recoverQuorum(3)
	s.moveMetadataAway(1, 2)
	s.start(everyNode...)
	s.check()
}

func TestOnlyTheObjectStoreIsLeft(t *testing.T) {
	lost := startSite(t)
	for _, node := range lost.Nodes {
		node.Kill()
	}
	old := lost.folders()
	s := newSite(t, lost.bucket)
	s.written[archive], s.rounds = lost.written[archive], lost.rounds
	s.klamm("topic restore", archive, "-r 3 -c retention.ms=-1")
	s.expectLines(archive, 0)
	s.dropOldFolders(old)
}

func (s *site) folders() []string {
	folders, err := filepath.Glob(s.bucket + "/*/*." + archive)
	if len(folders) != 1 {
		s.t.Fatalf("the store has the folders %q: %v", folders, err)
	}
	return folders
}

// dropOldFolders trims the tiered topic in the place of its retention, and deletes what it had before its recovery.
func (s *site) dropOldFolders(old []string) {
	s.t.Helper()
	seam := len(s.written[archive])
	s.write(archive)
	s.klamm("topic trim", archive, "--yes --before", seam)
	s.lose(old...)
	s.stopAll() // so that no cache hides a loss
	s.start(everyNode...)
	s.write(archive)
	s.expectLines(archive, seam)
}
