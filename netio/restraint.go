package netio

import (
	"fmt"
	"sync/atomic"
	"time"
)

// restraint is what a session holds against its client: small frames and a deadline until it has logged in, and
// silence while it is over a quota.
type restraint struct {
	maxFrameBytes int // 0 if there is no limit of its own
	deadline      *time.Timer

	muted      atomic.Bool
	mutedUntil time.Time
	unmute     *time.Timer
}

// Restrict limits the size of frames, and closes the connection unless Unrestrict is called in time.
func (c *Conn) Restrict(maxFrameBytes int, patience time.Duration) {
	c.Unrestrict()
	c.restraint.maxFrameBytes = maxFrameBytes
	c.restraint.deadline = time.AfterFunc(patience, func() { c.evict(fmt.Errorf("it has not logged in within %v", patience)) })
}

// Unrestrict undoes Restrict.
func (c *Conn) Unrestrict() {
	if r := &c.restraint; r.deadline != nil {
		r.deadline.Stop()
		r.maxFrameBytes, r.deadline = 0, nil
	}
}

// Mute reads and offers no frames for a time, unless the connection is muted for longer already. Replies still leave.
func (c *Conn) Mute(now time.Time, silence time.Duration) {
	r, until := &c.restraint, now.Add(silence)
	if !until.After(r.mutedUntil) {
		return
	}
	r.mutedUntil = until
	if r.muted.Store(true); r.unmute == nil {
		r.unmute = time.AfterFunc(silence, c.Wake)
	} else {
		r.unmute.Reset(silence)
	}
}

// review ends a silence that is over. It reads the clock only while the connection is muted.
func (r *restraint) review() {
	if r.muted.Load() && !time.Now().Before(r.mutedUntil) {
		r.muted.Store(false)
	}
}

func (c *Conn) dropRestraint() {
	if c.Unrestrict(); c.restraint.unmute != nil {
		c.restraint.unmute.Stop()
	}
}
