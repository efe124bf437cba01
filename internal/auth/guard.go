package auth

import "slices"

// Guard is a node's authorizer, super users and audit trail. It never changes.
type Guard struct {
	authorizer Authorizer
	superUsers []Principal
	auditor    Auditor
}

// NewGuard returns a guard. Without an authorizer everyone may do everything; without an auditor nothing is recorded.
func NewGuard(authorizer Authorizer, superUsers []Principal, auditor Auditor) *Guard {
	if auditor == nil {
		auditor = noAudit{}
	}
	return &Guard{authorizer, superUsers, auditor}
}

// Authorizes reports whether there is an authorizer.
func (g *Guard) Authorizes() bool { return g.authorizer != nil }

// Auditor is never nil.
func (g *Guard) Auditor() Auditor { return g.auditor }

// Pass returns the pass of one connection.
func (g *Guard) Pass(who *Identity) *Pass {
	pass := &Pass{guard: g, who: who, auditsAllowed: g.auditor.Wants(Allowed)}
	if !slices.Contains(g.superUsers, who.Principal) {
		pass.authorizer = g.authorizer
	}
	return pass
}

type noAudit struct{}

func (noAudit) Wants(EventKind) bool { return false }
func (noAudit) Record(Event)         {}
