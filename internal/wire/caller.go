package wire

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

// MaxReplyBytes is about the most memory that a reply may take, where a request can ask for the same many times over.
const MaxReplyBytes = 128 << 20

// Caller is who sent a request.
type Caller struct {
	Listener     string
	OnController bool // the listener is a controller's
	ClientID     string
	Host         string // as Kafka shows it: "/127.0.0.1"
	API          string
	// Pass is nil only where the node itself asks, which may do everything.
	Pass *auth.Pass
	// Mutations charges the caller's quota for partitions that are created or deleted; it is nil if there is none.
	// If strict, a caller who is already in debt is refused and not charged.
	Mutations func(partitions int, strict bool) (wait time.Duration, ok bool)
	// ReplyBytes, if set, replaces MaxReplyBytes.
	ReplyBytes int
}

// ReplyLimit is about the most memory that a reply to the caller may take.
func (c Caller) ReplyLimit() int { return cmp.Or(c.ReplyBytes, MaxReplyBytes) }

// Request names the request in the audit trail.
func (c Caller) Request() auth.Request { return auth.Request{API: c.API, ClientID: c.ClientID} }

// Allows decides on what the request needs, and audits the decision. It may block.
func (c Caller) Allows(ctx context.Context, operation kmsg.ACLOperation, on kmsg.ACLResourceType, name string) bool {
	return c.Pass == nil || c.Pass.Allows(ctx, c.Request(), auth.Action{Operation: operation, Resource: on, Name: name})
}

// Could is Allows without the audit, for what the request does not name or can do without.
func (c Caller) Could(ctx context.Context, operation kmsg.ACLOperation, on kmsg.ACLResourceType, name string) bool {
	return c.Pass == nil || c.Pass.Could(ctx, auth.Action{Operation: operation, Resource: on, Name: name})
}

// Holds is Allows for a right on the cluster that stands in for others, so that to lack it is no denial.
func (c Caller) Holds(ctx context.Context, operation kmsg.ACLOperation) bool {
	return c.Could(ctx, operation, kmsg.ACLResourceTypeCluster, auth.ClusterName) &&
		c.Allows(ctx, operation, kmsg.ACLResourceTypeCluster, auth.ClusterName)
}

// Operations returns those of a set of operations that the caller may do to a resource. Each is a bit (KIP-430).
func (c Caller) Operations(ctx context.Context, operations int32, on kmsg.ACLResourceType, name string) int32 {
	for operation := kmsg.ACLOperation(0); operations>>operation != 0; operation++ {
		if operations>>operation&1 != 0 && !c.Could(ctx, operation, on, name) {
			operations &^= 1 << operation
		}
	}
	return operations
}

// Record audits an event of the request.
func (c Caller) Record(event auth.Event) {
	if c.Pass != nil {
		c.Pass.Record(c.Request(), event)
	}
}

// Changed audits a change that was allowed: its detail, if there is one, and then "done" or the name of the error.
func (c Caller) Changed(operation kmsg.ACLOperation, on kmsg.ACLResourceType, name string, code int16, detail string) {
	reason := "done"
	if code != 0 {
		reason = kerr.TypedErrorForCode(code).Message
	}
	if detail != "" {
		reason = detail + ": " + reason
	}
	action := auth.Action{Operation: operation, Resource: on, Name: name}
	c.Record(auth.Event{Kind: auth.Changed, Action: action, Reason: reason})
}
