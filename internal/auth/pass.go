package auth

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// memoBytes bounds what a connection remembers, at several hundred topics. Any more cost a lookup each time.
	memoBytes = 64 << 10
	// answerBytes is about the memory of an answer without its name.
	answerBytes = 64
	// maxWait is how long one request may wait for the authorizer in all. It may name a million things, and holds a
	// turn meanwhile. By then its client has given up, so what is still not known is denied.
	maxWait = 30 * time.Second
)

// Request names a request in the audit trail. The client id may lie in a frame.
type Request struct {
	API, ClientID string
}

// Pass answers for one identity. Only one goroutine at a time may call Try; any may call the other methods.
type Pass struct {
	guard *Guard
	who   *Identity
	// authorizer is nil if the identity may do everything.
	authorizer    Authorizer
	auditsAllowed bool
	waited        atomic.Int64 // by the latest request

	// memo is what one version of the authorizer has said.
	memo      map[Action]bool
	version   uint64
	memoTaken int
}

// Identity returns whose pass this is.
func (p *Pass) Identity() *Identity { return p.who }

// BeginRequest gives the next request its own time to wait for the authorizer.
func (p *Pass) BeginRequest() {
	if p.waited.Load() != 0 { // a store would cost every produce a locked instruction
		p.waited.Store(0)
	}
}

// Open reports whether Try and Allows would allow everything and record nothing.
func (p *Pass) Open() bool { return p.authorizer == nil && !p.auditsAllowed }

// Version changes whenever an answer may have. It is the same for every pass of a guard.
func (p *Pass) Version() uint64 {
	if p.guard.authorizer == nil {
		return 0
	}
	return p.guard.authorizer.Version()
}

// Audits reports whether events of a kind are recorded.
func (p *Pass) Audits(kind EventKind) bool { return p.guard.auditor.Wants(kind) }

// Try is Allows for an event loop. If the answer is not known without waiting, nothing is recorded and Allows must
// decide. The action's name may lie in a frame. Only an event, or an answer that is newly remembered, allocates.
func (p *Pass) Try(request Request, action Action) (allowed, known bool) {
	if allowed, known = p.recall(action); known && (!allowed || p.auditsAllowed) {
		p.decided(request, action, allowed)
	}
	return allowed, known
}

func (p *Pass) recall(action Action) (allowed, known bool) {
	if p.authorizer == nil {
		return true, true
	}
	if version := p.authorizer.Version(); version != p.version || p.memo == nil {
		p.memo, p.version, p.memoTaken = map[Action]bool{}, version, 0
	}
	if allowed, known = p.memo[action]; known {
		return allowed, true
	}
	allowed, known = p.authorizer.Try(p.who, action)
	// A version can come back, so an answer that may be another's is not kept.
	if taken := p.memoTaken + answerBytes + len(action.Name); known && taken <= memoBytes && p.authorizer.Version() == p.version {
		action.Name = strings.Clone(action.Name)
		p.memo[action], p.memoTaken = allowed, taken
	}
	return allowed, known
}

// Allows decides on an action that a request needs, and records the decision. It may block.
func (p *Pass) Allows(ctx context.Context, request Request, action Action) bool {
	return p.decided(request, action, p.Could(ctx, action))
}

// AllowsAny is Allows for an operation that is needed on any one resource of a type.
func (p *Pass) AllowsAny(ctx context.Context, request Request, operation kmsg.ACLOperation, on kmsg.ACLResourceType) bool {
	allowed := p.authorizer == nil || p.authorizer.AllowsAny(ctx, p.who, operation, on)
	return p.decided(request, Action{operation, on, "*"}, allowed)
}

// Could is Allows without a record, for what the client did not ask for by name. It may block.
func (p *Pass) Could(ctx context.Context, action Action) bool {
	if p.authorizer == nil {
		return true
	}
	if allowed, known := p.authorizer.Try(p.who, action); known {
		return allowed
	}
	if ctx.Err() != nil || time.Duration(p.waited.Load()) >= maxWait {
		return false
	}
	began := time.Now()
	defer func() { p.waited.Add(int64(time.Since(began))) }()
	return p.authorizer.Ask(ctx, p.who, action)
}

func (p *Pass) decided(request Request, action Action, allowed bool) bool {
	kind := Denied
	if allowed {
		kind = Allowed
	}
	p.Record(request, Event{Kind: kind, Action: action})
	return allowed
}

// Record adds who asked, and in which request, to an event and records it if its kind is wanted. The action's name
// may lie in a frame.
func (p *Pass) Record(request Request, event Event) {
	if auditor := p.guard.auditor; auditor.Wants(event.Kind) {
		event.Who, event.API, event.ClientID = p.who, request.API, strings.Clone(request.ClientID)
		event.Action.Name = strings.Clone(event.Action.Name)
		auditor.Record(event)
	}
}
