package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrIdle marks a poll that got no record in time.
var ErrIdle = errors.New("no record arrived")

// Poll returns at least one record and at most limit, or all that are ready if limit is 0.
// It fails with ErrIdle when none comes within wait.
func (c *Client) Poll(ctx context.Context, limit int, wait time.Duration) (kgo.Fetches, error) {
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		fetches := c.PollRecords(bounded, limit)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		for _, failure := range fetches.Errors() {
			var session *kgo.ErrGroupSession
			switch {
			case errors.As(failure.Err, &session): // The client joins again by itself.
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
