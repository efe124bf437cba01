package netio

import "errors"

// freeSessionBytes is how much a session may keep without being charged for it.
const freeSessionBytes = 16 << 10

var errOverdraw = errors.New("its request or its unread reply needs more memory, and klamm.memory.budget.bytes is overdrawn")

// MemoryShort reports whether the budget is used up, so that replies should not be copied into memory.
func (c *Conn) MemoryShort() bool { return c.server.budget.exhausted() }

// Grow charges for memory that the session is about to take, unless that is little, and fails if the budget is
// overdrawn. Frames that were let in before it ran out can each become a session thirty times their size.
func (c *Conn) Grow(bytes int) error {
	if bytes <= largeHoldingBytes {
		return nil
	}
	c.sessionBytes, c.charged = c.sessionBytes+bytes, c.charged+bytes
	budget, own := &c.server.budget, int64(c.charged)
	if budget.overdrawn(budget.used.Add(int64(bytes))-own-c.claim.bytes, own) {
		return errOverdraw
	}
	return nil
}

// Afford fails if the reply to a frame could not be kept, so that offloaded work need not make it.
func (c *Conn) Afford(frameBytes, replyBytes int) error {
	budget, own := &c.server.budget, bufferSize(max(frameBytes, scratchBytes))
	if budget.overdrawn(budget.used.Load()-int64(own), int64(replyBytes)) {
		return errOverdraw
	}
	return nil
}

// account charges the budget for what the connection holds while it waits.
func (c *Conn) account() error {
	if !c.working {
		c.sessionBytes = max(0, c.session.Memory()-freeSessionBytes)
	}
	held := c.sessionBytes
	if c.in.own != nil && !c.in.reserved && c.hijacked.Load() == nil {
		held += len(*c.in.own)
	}
	if c.out != nil {
		held += c.out.memory()
	}
	holds := holdsNothing
	switch waitsForClient := c.out != nil || !c.working && !c.in.starved; {
	case waitsForClient && c.in.reserved:
		holds = holdsReservation
	case waitsForClient && held > 0, c.out != nil:
		holds = holdsMemory
	}
	if holds != c.holding.Load() {
		c.holding.Store(holds)
	}
	if held == c.charged {
		return nil
	}
	budget, growth := &c.server.budget, held-c.charged
	budget.charge(int64(growth))
	if c.charged = held; growth > 0 && c.out != nil && budget.overdrawn(budget.used.Load()-int64(held), int64(held)) {
		return errOverdraw
	}
	return nil
}
