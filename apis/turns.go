package apis

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// Requests above this size take turns, so that together they are never more than one of the largest.
	largeRequestBytes = 16 << 10
	// Smaller ones with more than freeItems take turns of their own, so that a commit waits behind no large request.
	// Together they have a denseShare of the items that one request may have.
	freeItems  = 256
	denseShare = 8
	// scarceMemoryBytes is the limit on memory under which the default budget is less than usual.
	scarceMemoryBytes = 768 << 20
	// Replies above this size take turns to be encoded.
	largeReplyBytes = 1 << 20
	// smallBudgetsReplyBytes bounds a listing, which cannot be cut short, where wide replies are halved.
	smallBudgetsReplyBytes = 112 << 20
	// widePartitions is how many partitions make a Metadata reply wide.
	widePartitions = 10_000
	// wideReplyTurns is how many wide replies are built at a time, and narrowReportTurns how many reports on one subject.
	wideReplyTurns    = 2
	narrowReportTurns = 2 * wideReplyTurns
)

// turns bounds the memory of calls in progress, which the budget sees only once their replies are built.
type turns struct {
	large, dense *semaphore.Weighted
	itemLimit    int
	// Clients need Metadata most in a failover, when commits and tools hold their turns for seconds. So it has its own
	// for dense requests, and for wide replies on named topics.
	denseMetadata, refreshes *semaphore.Weighted
	// A report may wait for a coordinator or a disk, so it holds up no listing of the metadata.
	listings, reports *semaphore.Weighted
	// encoding counts the bytes of large replies, whose parts often share their memory until they are encoded.
	encoding *semaphore.Weighted
	// wide is the weight of a wide reply in either, and replyBytes the most that one may take.
	wide       int64
	replyBytes int
}

// newTurns allows one wide reply at a time, of half the size, if memory is scarce and the budget has no room for two
// whole ones.
func newTurns(budget, memoryLimit int64) turns {
	items := itemLimit(memoryLimit)
	dense := int64(items / denseShare)
	t := turns{
		large: semaphore.NewWeighted(bulkRequestBytes), dense: semaphore.NewWeighted(dense), itemLimit: items,
		denseMetadata: semaphore.NewWeighted(dense), refreshes: semaphore.NewWeighted(narrowReportTurns),
		listings: semaphore.NewWeighted(narrowReportTurns), reports: semaphore.NewWeighted(narrowReportTurns),
		wide: narrowReportTurns / wideReplyTurns, replyBytes: wire.MaxReplyBytes,
	}
	if memoryLimit < scarceMemoryBytes && budget < wideReplyTurns*wire.MaxReplyBytes {
		t.wide, t.replyBytes = narrowReportTurns, wire.MaxReplyBytes/2
	}
	t.encoding = semaphore.NewWeighted(int64(t.replyBytes))
	return t
}

// A turn is a call's share of one of the semaphores. The zero value is no share.
type turn struct {
	of     *semaphore.Weighted
	weight int64
}

func (t turn) take(ctx context.Context) error {
	if t.of == nil {
		return nil
	}
	return t.of.Acquire(ctx, t.weight)
}

func (t turn) end() {
	if t.of != nil {
		t.of.Release(t.weight)
	}
}

// toDecode returns the turn that a request needs before it is decoded, or why it must not be.
func (t *turns) toDecode(r *request) (turn, error) {
	size := len(r.rest)
	if size <= freeItems {
		return turn{}, nil
	}
	switch items, err := r.countItems(t.itemLimit); {
	case errors.Is(err, errTooManyItems):
		return turn{}, fmt.Errorf("%w; up to %d, that limit follows the node's memory", err, usualItemLimit)
	case err != nil:
		return turn{}, err
	case size > largeRequestBytes:
		return turn{t.large, int64(min(max(size, bulkRequestBytes/t.itemLimit*items), bulkRequestBytes))}, nil
	case items > freeItems && r.route.key == kmsg.Metadata:
		return turn{t.denseMetadata, int64(items)}, nil
	case items > freeItems:
		return turn{t.dense, int64(items)}, nil
	default:
		return turn{}, nil
	}
}

// toAnswer returns the turn of a request that may be small and yet have a reply as large as the cluster. None of these
// waits for a client.
func (t *turns) toAnswer(message kmsg.Request) turn {
	switch message := message.(type) {
	case *kmsg.DescribeConfigsRequest, *kmsg.ListConfigResourcesRequest, *kmsg.DescribeACLsRequest,
		*kmsg.DescribeClientQuotasRequest, *kmsg.DescribeUserSCRAMCredentialsRequest, *kmsg.DescribeDelegationTokenRequest:
		return turn{t.listings, t.wide}
	case *kmsg.ListGroupsRequest, *kmsg.ListTransactionsRequest, *kmsg.DescribeLogDirsRequest,
		*kmsg.ListPartitionReassignmentsRequest, *kmsg.DescribeShareGroupOffsetsRequest:
		return t.report(1)
	case *kmsg.DescribeProducersRequest:
		return turn{t.reports, t.wide}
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

// encode measures a reply that may be large, and has it wait for room.
func (t *turns) encode(r *request, response kmsg.Response, mayBeLarge bool) ([]byte, error) {
	bytes := smallReplyBytes
	if mayBeLarge {
		bytes = replyBytes(r.route.key, response)
	}
	if t.replyBytes < wire.MaxReplyBytes && bytes > smallBudgetsReplyBytes {
		return nil, fmt.Errorf("a %s reply would take about %d MiB; one over %d MiB needs a klamm.memory.budget.bytes of %d MiB",
			r.route.name, bytes>>20, smallBudgetsReplyBytes>>20, wideReplyTurns*wire.MaxReplyBytes>>20)
	}
	if bytes > largeReplyBytes {
		room := turn{t.encoding, int64(min(bytes, t.replyBytes))}
		_ = room.take(context.Background()) // it fails only with its context
		defer room.end()
		if err := r.from.conn.Afford(len(r.rest), bytes); err != nil {
			return nil, err
		}
	}
	return encode(r, response, bytes)
}

func (t *turns) report(subjects int) turn {
	if subjects > 1 {
		return turn{t.reports, t.wide}
	}
	return turn{t.reports, 1}
}

func fetchesAllOffsets(request *kmsg.OffsetFetchRequest) bool {
	if len(request.Groups) > 0 {
		return request.Groups[0].Topics == nil
	}
	return request.Topics == nil
}

// toBuildMetadata is toAnswer for Metadata, which takes its turn once it has done with the controller.
func (t *turns) toBuildMetadata(request *kmsg.MetadataRequest, partitions int) turn {
	switch {
	case request.Topics == nil, request.Version == 0 && len(request.Topics) == 0:
		return turn{t.listings, t.wide}
	case partitions <= widePartitions:
		return turn{}
	case request.IncludeTopicAuthorizedOperations: // a tool's, which may wait for the authorizer
		return turn{t.listings, t.wide}
	default:
		return turn{t.refreshes, t.wide}
	}
}

func namedPartitions(request *kmsg.MetadataRequest, image *meta.Image) int {
	partitions := 0
	for _, asked := range request.Topics {
		topic := image.TopicByID(asked.TopicID)
		if topic == nil && asked.Topic != nil {
			topic = image.Topic(*asked.Topic)
		}
		if topic != nil {
			partitions += len(topic.Partitions)
		}
	}
	return partitions
}
