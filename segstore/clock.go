package segstore

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// A step of the wall clock that puts it more than toleratedStep ahead counts only once it has lasted for stepProbation.
	toleratedStep = time.Minute
	stepProbation = time.Hour
)

// expiryClock is the time by which things are deleted for their age. It is the wall clock, but after that has jumped
// ahead it runs on as it did before for a while, so that a wrong step which is put right again deletes nothing.
type expiryClock struct {
	wall   func() time.Time
	logger *slog.Logger

	mu sync.Mutex
	// trusted is the last reading of the wall clock that was believed, and trustedAt the monotonic one beside it.
	trusted, trustedAt time.Time
	// step is how far ahead of that the wall clock has been since steppedAt, or 0.
	step      time.Duration
	steppedAt time.Time
}

func (c *expiryClock) start(wall func() time.Time, logger *slog.Logger) {
	if wall == nil {
		wall = time.Now
	}
	c.wall, c.logger, c.trusted, c.trustedAt = wall, logger, wall().Round(0), time.Now()
}

func (c *expiryClock) now() time.Time {
	now, newStep := c.read()
	if newStep > 0 {
		c.logger.Warn("The clock has jumped ahead; retention and expiry follow it only if that lasts",
			"by", newStep.Round(time.Second), "after", stepProbation)
	}
	return now
}

func (c *expiryClock) read() (now time.Time, newStep time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, monotonic := c.wall().Round(0), time.Now()
	steady := c.trusted.Add(monotonic.Sub(c.trustedAt))
	switch ahead := wall.Sub(steady); {
	case ahead <= toleratedStep:
	case (ahead - c.step).Abs() > toleratedStep:
		c.step, c.steppedAt = ahead, monotonic
		return steady, ahead
	case monotonic.Sub(c.steppedAt) < stepProbation:
		return steady, 0
	}
	c.trusted, c.trustedAt, c.step = wall, monotonic, 0
	return wall, 0
}

// ExpiryTime is the time by which anything on this node may be deleted for its age. It lags the wall clock for an
// hour after that has jumped ahead.
func (l *Log) ExpiryTime() time.Time { return l.dir.store.clock.now() }
