package apis

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// wideReplies is how many wide replies of one kind are built at a time, and narrowReports how many reports on one subject.
	wideReplies   = 2
	narrowReports = 2 * wideReplies
	// scarceMemoryBytes is the limit on memory under which the default budget is less than usual.
	scarceMemoryBytes = 768 << 20
	// Replies above this size take turns to be encoded.
	largeReplyBytes = 1 << 20
	// smallBudgetsReplyBytes bounds a listing, which cannot be cut short, where wide replies are halved.
	smallBudgetsReplyBytes = 112 << 20
)

// replyTurns bounds the replies that may be as large as the cluster, however small their requests.
type replyTurns struct {
	// A listing is made from the metadata. A refresh is a wide Metadata reply on named topics, and waits behind no tool.
	listing, refresh turn
	// A report may wait for a coordinator or a disk, so it holds up neither. Both sizes share a semaphore.
	wideReport, narrowReport turn
	// encoding counts the bytes of large replies, whose parts often share their memory until they are encoded.
	encoding *semaphore.Weighted
	// wideBytes is the most that a wide reply may take.
	wideBytes int
}

// newReplyTurns allows one wide reply at a time, of half the size, if memory is scarce and the budget has no room for
// two whole ones.
func newReplyTurns(budget, memoryLimit int64) replyTurns {
	wide, bytes := int64(wideReplies), wire.MaxReplyBytes
	if memoryLimit < scarceMemoryBytes && budget < wideReplies*wire.MaxReplyBytes {
		wide, bytes = 1, bytes/2
	}
	reports := semaphore.NewWeighted(narrowReports)
	return replyTurns{
		listing: turn{semaphore.NewWeighted(wide), 1}, refresh: turn{semaphore.NewWeighted(wide), 1},
		wideReport: turn{reports, narrowReports / wide}, narrowReport: turn{reports, 1},
		encoding: semaphore.NewWeighted(int64(bytes)), wideBytes: bytes,
	}
}

// toBuild returns the turn that a request needs before it is answered. None that has one waits for a client.
func (t *replyTurns) toBuild(message kmsg.Request) turn {
	switch message := message.(type) {
	case *kmsg.DescribeConfigsRequest, *kmsg.ListConfigResourcesRequest, *kmsg.DescribeACLsRequest,
		*kmsg.DescribeClientQuotasRequest, *kmsg.DescribeUserSCRAMCredentialsRequest, *kmsg.DescribeDelegationTokenRequest:
		return t.listing
	case *kmsg.ListGroupsRequest, *kmsg.ListTransactionsRequest, *kmsg.DescribeLogDirsRequest,
		*kmsg.ListPartitionReassignmentsRequest, *kmsg.DescribeShareGroupOffsetsRequest:
		return t.narrowReport
	case *kmsg.DescribeProducersRequest:
		return t.wideReport
	case *kmsg.DescribeGroupsRequest:
		return t.report(len(message.Groups))
	case *kmsg.ConsumerGroupDescribeRequest:
		return t.report(len(message.Groups))
	case *kmsg.ShareGroupDescribeRequest:
		return t.report(len(message.GroupIDs))
	case *kmsg.StreamsGroupDescribeRequest:
		return t.report(len(message.Groups))
	case *kmsg.DescribeTransactionsRequest:
		return t.report(len(message.TransactionalIDs))
	case *kmsg.OffsetFetchRequest:
		// A consumer names its partitions, and must not wait behind tools.
		if len(message.Groups) > 1 || fetchesAllOffsets(message) {
			return t.report(len(message.Groups))
		}
	}
	return turn{}
}

func (t *replyTurns) report(subjects int) turn {
	if subjects > 1 {
		return t.wideReport
	}
	return t.narrowReport
}

func fetchesAllOffsets(request *kmsg.OffsetFetchRequest) bool {
	if len(request.Groups) > 0 {
		return request.Groups[0].Topics == nil
	}
	return request.Topics == nil
}

// encode measures a reply that may be large, and has it wait for room.
func (t *replyTurns) encode(r *request, response kmsg.Response) ([]byte, error) {
	bytes := replyBytes(r.route.key, response)
	if t.wideBytes < wire.MaxReplyBytes && bytes > smallBudgetsReplyBytes {
		return nil, fmt.Errorf("a %s reply would take about %d MiB; one over %d MiB needs a klamm.memory.budget.bytes of %d MiB",
			r.route.name, bytes>>20, smallBudgetsReplyBytes>>20, wideReplies*wire.MaxReplyBytes>>20)
	}
	if bytes > largeReplyBytes {
		room := turn{t.encoding, int64(min(bytes, t.wideBytes))}
		_ = room.take(context.Background()) // it fails only with its context
		defer room.end()
		if err := r.from.conn.Afford(len(r.rest), bytes); err != nil {
			return nil, err
		}
	}
	return encode(r, response, bytes)
}
