package admin_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
)

// lagging returns a node that has yet to apply topic "a", and does so when the channel is closed.
func lagging(t *testing.T) (*node, chan struct{}) {
	n, gate := newNode(t), make(chan struct{})
	n.apply.Store(new(func() { <-gate }))
	_, err := n.Controller.CreateTopics(t.Context(),
		[]peer.NewTopic{{Name: "a", Partitions: 1, ReplicationFactor: 1}}, false)
	n.check(err)
	return n, gate
}

func (n *node) lookUp(topic string) []kmsg.MetadataResponseTopic {
	return call(n, 12, n.Metadata, &kmsg.MetadataRequest{Topics: named(topic)}).Topics
}

func TestReadsWaitForWhatIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, gate := lagging(t)
		replies := make(chan []kmsg.MetadataResponseTopic, 5)
		for range cap(replies) {
			go func() { replies <- n.lookUp("a") }()
		}
		synctest.Wait()
		close(gate)
		for range cap(replies) {
			n.codes(<-replies, nil)
		}
	})
}

func TestALaggingBrokerAnswersReadsButIsNoBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, gate := lagging(t)
		defer close(gate)
		start := time.Now()
		n.codes(n.lookUp("a"), kerr.UnknownTopicOrPartition)
		n.codes(n.lookUp("a"), kerr.UnknownTopicOrPartition)
		n.equal("only the first read waits", time.Since(start), time.Second)
		n.equal("DescribeQuorum", call(n, 2, n.DescribeQuorum, quorumRequest("__cluster_metadata")).ErrorCode,
			kerr.RequestTimedOut.Code)
	})
}

// A wide reply is built in a turn, which others wait for.
func TestMetadataWaitsOnlyWhileItIsPrepared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, gate := lagging(t)
		defer close(gate)
		start := time.Now()
		build := n.PrepareMetadata(t.Context(), n.caller, &kmsg.MetadataRequest{Version: 12, Topics: named("a")})
		n.equal("the wait to prepare", time.Since(start), time.Second)
		n.codes(build().Topics, kerr.UnknownTopicOrPartition)
		n.equal("the whole wait", time.Since(start), time.Second)
	})
}
