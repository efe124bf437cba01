package client

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// AskEach puts a question to several brokers at once, and returns the answers of those that gave one in time.
func AskEach[Answer any](
	ctx context.Context, c *Client, brokers []int32,
	question func(context.Context, int32, kmsg.Requestor) (Answer, error),
) map[int32]Answer {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, probeTimeout))
	defer cancel()
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		answers = map[int32]Answer{}
	)
	for _, id := range brokers {
		asking.Go(func() {
			if answer, err := question(ctx, id, c.Broker(int(id))); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = answer
			}
		})
	}
	asking.Wait()
	return answers
}
