//go:build !linux

package load

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/await"
)

// alarm is Go's timer, which kqueue makes fine enough.
type alarm struct{ ctx context.Context }

func newAlarm(ctx context.Context) (*alarm, error) { return &alarm{ctx}, nil }

func (a *alarm) sleep(duration time.Duration) error {
	await.Sleep(a.ctx, duration)
	return a.ctx.Err()
}

func (a *alarm) close() {}
