package local

import (
	"context"
	"fmt"
	"time"
)

const readyPoll = 5 * time.Millisecond

// Started is a node that has started, and may still have to catch up.
type Started interface {
	Ready() error
	Failed() <-chan error
}

// AwaitReady returns once a node has caught up. If it fails instead, the failure is taken from it and returned.
func AwaitReady(ctx context.Context, node Started) error {
	for hindrance := node.Ready(); hindrance != nil; hindrance = node.Ready() {
		select {
		case failure := <-node.Failed():
			return failure
		case <-ctx.Done():
			return fmt.Errorf("not ready: %w: %w", hindrance, ctx.Err())
		case <-time.After(readyPoll):
		}
	}
	return nil
}
