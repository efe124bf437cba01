package apis

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDenseMetadataWaitsBehindNoCommit(t *testing.T) {
	routes, all := decodedRoutes(), newTurns(0, 0)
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
	all := newTurns(0, 0)
	for _, held := range []turn{
		all.toAnswer(&kmsg.DescribeConfigsRequest{}), all.toAnswer(&kmsg.DescribeProducersRequest{}),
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
