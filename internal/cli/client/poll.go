package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrIdle marks a poll that got no record in time.
var ErrIdle = errors.New("no record arrived")

// Poll returns at least one record and at most limit, or all that are ready if limit is 0.
// It fails with ErrIdle when none comes within wait. A member that blocks rebalances does so until its next Poll.
func (c *Client) Poll(ctx context.Context, limit int, wait time.Duration) (kgo.Fetches, error) {
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		c.AllowRebalance()
		fetches := c.PollRecords(bounded, limit)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		for _, failure := range fetches.Errors() {
			var session *kgo.ErrGroupSession
			switch {
			case errors.As(failure.Err, &session): // The client joins again by itself.
				if barsFromGroup(session.Err) {
					return nil, fmt.Errorf("the group refuses this member: %w", session.Err)
				}
			case bounded.Err() != nil && errors.Is(failure.Err, context.DeadlineExceeded):
				return nil, c.Explain(fmt.Errorf("%w within %s", ErrIdle, wait))
			default:
				return nil, c.Explain(fmt.Errorf("reading topic %q, partition %d: %w",
					failure.Topic, failure.Partition, failure.Err))
			}
		}
		if !fetches.Empty() {
			return fetches, nil
		}
	}
}

// barsFromGroup reports whether joining again would be in vain.
func barsFromGroup(err error) bool {
	return slices.ContainsFunc([]error{
		kerr.InconsistentGroupProtocol, kerr.InvalidGroupID, kerr.InvalidSessionTimeout, kerr.GroupMaxSizeReached,
		kerr.GroupAuthorizationFailed, kerr.FencedInstanceID, kerr.UnsupportedAssignor, kerr.UnsupportedVersion,
		kerr.InvalidRequest,
	}, func(final error) bool { return errors.Is(err, final) })
}
