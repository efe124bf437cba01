// Package await is how the broker's goroutines pause, and wake each other.
package await

import (
	"context"
	"time"
)

// Sleep reports whether the time has passed before the context ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal leaves a token in a channel that holds one. It never blocks.
func Signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
