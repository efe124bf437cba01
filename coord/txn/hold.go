package txn

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
)

const (
	// maxHold is how long a request waits for a transaction to complete before its client is told to try again.
	maxHold = 3 * time.Second
	// maxHeld is for each id. A producer has one request waiting for each broker that it writes to.
	maxHeld = 256
	// Requests are released in the step that completes the transaction until its record has grown to this size, and
	// then in a step each, since each may write the whole record again.
	sharedStepBytes = 4 << 10
)

// errNeedsID asks for a request to be made again with an unused producer id, which a machine cannot fetch.
var errNeedsID = errors.New("a new producer id is needed")

// A request is decided within one step. It answers kerr.ConcurrentTransactions if it meets a transaction that is
// completing, and is then made again when that is over.
type request func(*machine, *coord.Step) answer

type answer struct {
	producer batch.Producer
	enlisted []bool
	err      error
}

// blames reports whether the answer tells a producer that it is wrong, which a later state might not.
func (a answer) blames() bool {
	return errors.Is(a.err, kerr.ProducerFenced) || errors.Is(a.err, kerr.InvalidProducerIDMapping) ||
		errors.Is(a.err, kerr.InvalidTxnState) || slices.Contains(a.enlisted, false)
}

type heldRequest struct {
	request
	reply *coord.Reply[answer]
	until time.Time
	timer coord.Timer
}

// serve answers a request about an id, now or within a time.
func (m *machine) serve(s *coord.Step, id string, r request, within time.Duration, reply *coord.Reply[answer]) {
	m.try(s, id, &heldRequest{request: r, reply: reply, until: s.Now.Add(within)})
}

func (m *machine) try(s *coord.Step, id string, h *heldRequest) {
	a := h.request(m, s)
	if s.InDoubt && a.blames() {
		a = answer{err: kerr.NotCoordinator}
	}
	t := m.transactions[id]
	if !errors.Is(a.err, kerr.ConcurrentTransactions) || !s.Now.Before(h.until) || len(t.held) >= maxHeld {
		s.Cancel(&h.timer)
		h.reply.Resolve(s, a)
		return
	}
	t.held = append(t.held, h)
	s.Schedule(&h.timer, h.until.Sub(s.Now), func(s *coord.Step) {
		t.held = slices.DeleteFunc(t.held, func(other *heldRequest) bool { return other == h })
		m.resume(s, id, h)
	})
}

// resume does not carry out a request that is overdue, since its client may have sent a newer one.
func (m *machine) resume(s *coord.Step, id string, h *heldRequest) {
	if s.Now.Before(h.until) {
		m.try(s, id, h)
		return
	}
	s.Cancel(&h.timer)
	h.reply.Resolve(s, answer{err: kerr.ConcurrentTransactions})
}

// release resumes the held requests in their order.
func (m *machine) release(s *coord.Step, t *transaction) {
	held := t.held
	t.held = nil
	for _, h := range held {
		if partitionSet(t.Topics).bytes() < sharedStepBytes {
			m.resume(s, t.id, h)
		} else {
			s.Schedule(&h.timer, 0, func(s *coord.Step) { m.resume(s, t.id, h) })
		}
	}
}
