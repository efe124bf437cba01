package await

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// throttleBurst is how much unused time a throttle remembers.
	throttleBurst = 250 * time.Millisecond
	// throttlePoll is short enough that a changed rate is soon felt.
	throttlePoll = 50 * time.Millisecond
)

// Throttle holds traffic to a rate that may change at any time. Bytes are paid for after they have moved, so that no
// batch is too large to pass.
type Throttle struct {
	mu     sync.Mutex
	credit float64
	at     time.Time
}

// Open reports whether earlier bytes have been paid off.
func (t *Throttle) Open(bytesPerSecond int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, rate := time.Now(), float64(bytesPerSecond)
	if t.at.IsZero() || bytesPerSecond == math.MaxInt64 {
		t.credit, t.at = 0, now
	}
	t.credit, t.at = min(t.credit+now.Sub(t.at).Seconds()*rate, throttleBurst.Seconds()*rate), now
	return t.credit >= 0
}

// Spend counts bytes that have moved.
func (t *Throttle) Spend(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.credit -= float64(bytes)
}

// Pay spends the bytes, and waits until they are paid off.
func (t *Throttle) Pay(ctx context.Context, bytes int64, bytesPerSecond func() int64) error {
	t.Open(bytesPerSecond())
	for t.Spend(bytes); !t.Open(bytesPerSecond()); {
		if !Sleep(ctx, throttlePoll) {
			break
		}
	}
	return ctx.Err()
}
