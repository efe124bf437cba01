package client

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

// AskEach puts a question to several brokers at once, and returns the answers of those that gave one in time.
func AskEach[Answer any](
	ctx context.Context, c *Client, brokers []int32,
	question func(context.Context, int32, kmsg.Requestor) (Answer, error),
) map[int32]Answer {
	ctx, cancel := c.Briefly(ctx)
	defer cancel()
	answers, _ := survey.AskEach(ctx, c.Client, brokers, question)
	return answers
}

// Briefly bounds a question to brokers of which some may be down.
func (c *Client) Briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(c.timeout, probeTimeout))
}
