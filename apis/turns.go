package apis

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

// Turns bound the memory of calls in progress, which the budget sees only once their replies are built. A call may need
// up to three, always in this order: to be decoded, to build its reply, and to encode that.

// A turn is a call's share of a semaphore. The zero value is no share.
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

const (
	// Requests above this size take turns, so that together they are never more than one of the largest.
	largeRequestBytes = 16 << 10
	// Smaller ones with more than freeItems take turns of their own, so that a commit waits behind no large request.
	// Together they have a denseShare of the items that one request may have.
	freeItems  = 256
	denseShare = 8
)

// requestTurns bounds the requests that have been decoded.
type requestTurns struct {
	itemLimit int
	// Clients need Metadata most in a failover, when commits hold their turns for seconds. So it has its own.
	large, dense, denseMetadata *semaphore.Weighted
}

func newRequestTurns(memoryLimit int64) requestTurns {
	items := itemLimit(memoryLimit)
	dense := int64(items / denseShare)
	return requestTurns{items, semaphore.NewWeighted(bulkRequestBytes), semaphore.NewWeighted(dense), semaphore.NewWeighted(dense)}
}

// toDecode returns the turn that a request needs before it is decoded, or why it must not be.
func (t *requestTurns) toDecode(r *request) (turn, error) {
	size := len(r.rest)
	if size <= freeItems { // an item takes a byte at least
		return turn{}, nil
	}
	switch items, err := r.countItems(t.itemLimit); {
	case errors.Is(err, errTooManyItems):
		return turn{}, fmt.Errorf("%w; up to %d, that limit follows the node's memory", err, usualItemLimit)
	case err != nil:
		return turn{}, err
	case size > largeRequestBytes:
		return turn{t.large, int64(min(max(size, bulkRequestBytes/t.itemLimit*items), bulkRequestBytes))}, nil
	case items <= freeItems:
		return turn{}, nil
	case r.route.key == kmsg.Metadata:
		return turn{t.denseMetadata, int64(items)}, nil
	default:
		return turn{t.dense, int64(items)}, nil
	}
}
