package auth

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Authorizer decides what a principal may do. It is never asked about a super user. Any goroutine may call it.
type Authorizer interface {
	// Try answers if it can without blocking or allocating. The action's name may lie in a frame.
	Try(*Identity, Action) (allowed, known bool)
	// Ask may block. It denies if the context ends first.
	Ask(context.Context, *Identity, Action) bool
	// AllowsAny reports whether the operation is allowed on at least one resource of a type. It may block.
	AllowsAny(context.Context, *Identity, kmsg.ACLOperation, kmsg.ACLResourceType) bool
	// Version changes whenever an answer may have, and only after Try gives the new one. It is read for every topic
	// of every produce, so it takes no lock.
	Version() uint64
}
