package apis

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDenseMetadataWaitsBehindNoCommit(t *testing.T) {
	routes, all := decodedRoutes(), newRequestTurns(0)
	commit, err := all.toDecode(routes[kmsg.OffsetCommit].requestOf(&kmsg.OffsetCommitRequest{Version: 8,
		Topics: []kmsg.OffsetCommitRequestTopic{{Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 500)}}}))
	if err != nil {
		t.Fatal(err)
	}
	for commit.of.TryAcquire(commit.weight) {
	}
	refresh, err := all.toDecode(routes[kmsg.Metadata].requestOf(
		&kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, 1000)}))
	if err != nil || !refresh.of.TryAcquire(refresh.weight) {
		t.Errorf("Metadata gets no turn while commits wait for their replicas: %v", err)
	}
}

func TestWideMetadataOfNamedTopicsWaitsBehindNoTool(t *testing.T) {
	all := newReplyTurns(0, 0)
	for _, held := range []turn{
		all.toBuild(&kmsg.DescribeConfigsRequest{}), all.toBuild(&kmsg.DescribeProducersRequest{}),
		all.toBuildMetadata(&kmsg.MetadataRequest{Version: 9}, 0),
	} {
		for held.of.TryAcquire(held.weight) {
		}
	}
	refresh := all.toBuildMetadata(&kmsg.MetadataRequest{Topics: make([]kmsg.MetadataRequestTopic, 1)}, widePartitions+1)
	if !refresh.of.TryAcquire(refresh.weight) {
		t.Error("Metadata gets no turn while tools wait for the controller")
	}
}

func TestScarceMemoryHalvesTheWideReplies(t *testing.T) {
	for memory, wide := range map[int64]int{scarceMemoryBytes - 1: 1, scarceMemoryBytes: 2} {
		for i, want := range []int{wide, wide, wide, 4} {
			all, atOnce := newReplyTurns(0, memory), 0
			for kind := []turn{all.listing, all.refresh, all.wideReport, all.narrowReport}[i]; kind.of.TryAcquire(kind.weight); {
				atOnce++
			}
			if atOnce != want || all.wideBytes != wide*64<<20 {
				t.Errorf("kind %d in %d bytes: %d at once of %d bytes, want %d", i, memory, atOnce, all.wideBytes, want)
			}
		}
	}
}
