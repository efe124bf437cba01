// Package acl decides by the cluster's ACLs, as Kafka's StandardAuthorizer does. It keeps no state: the image holds
// the ACLs in order of resource and principal, so a decision is a few seeks, and a change rebuilds nothing.
package acl

import (
	"context"
	"math"
	"sync"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
)

// notLoaded is the version until there is metadata.
const notLoaded = math.MaxUint64

// Authorizer is an auth.Authorizer whose answers are always known.
type Authorizer struct {
	image        func() *meta.Image
	allowIfNoACL bool
	// principals are buffers in which a principal is spelled as ACLs do.
	principals sync.Pool
}

// New returns an authorizer that denies everything while image returns nil or a cluster that is not founded. The
// function must not block. With allowIfNoACL, anyone may use a resource that no ACL covers.
func New(image func() *meta.Image, allowIfNoACL bool) *Authorizer {
	return &Authorizer{image, allowIfNoACL, sync.Pool{New: func() any { return new([]byte) }}}
}

func (a *Authorizer) loaded() *meta.Image {
	if image := a.image(); image != nil && image.Level > 0 {
		return image
	}
	return nil
}

// Version implements auth.Authorizer.
func (a *Authorizer) Version() uint64 {
	if image := a.loaded(); image != nil {
		return image.ACLsVersion()
	}
	return notLoaded
}

// Try implements auth.Authorizer.
func (a *Authorizer) Try(who *auth.Identity, action auth.Action) (allowed, known bool) {
	image := a.loaded()
	if image == nil {
		return false, true
	}
	buffer := a.principals.Get().(*[]byte)
	defer a.principals.Put(buffer)
	*buffer = append(append(append((*buffer)[:0], who.Principal.Type...), ':'), who.Principal.Name...)
	principal := unsafe.String(unsafe.SliceData(*buffer), len(*buffer))

	q := question{image: image, principal: principal, address: who.Address, Action: action}
	q.consultLiteral(action.Name)
	q.consultLiteral(meta.Wildcard)
	q.consultPrefixes(action.Name)
	return !q.denied && (q.allowed || !q.covered && a.allowIfNoACL), true
}

// Ask implements auth.Authorizer.
func (a *Authorizer) Ask(_ context.Context, who *auth.Identity, action auth.Action) bool {
	allowed, _ := a.Try(who, action)
	return allowed
}

// AllowsAny implements auth.Authorizer. As in Kafka, an allowed prefix counts unless all of it is denied.
func (a *Authorizer) AllowsAny(
	ctx context.Context, who *auth.Identity, operation kmsg.ACLOperation, on kmsg.ACLResourceType,
) bool {
	// No resource has an empty name, so this finds the wildcard, or that there are resources without an ACL.
	action := auth.Action{Operation: operation, Resource: on}
	if a.Ask(ctx, who, action) {
		return true
	}
	image := a.loaded()
	if image == nil {
		return false
	}
	blank := question{image: image, principal: who.Principal.String(), address: who.Address, Action: action}
	for acl := range image.ACLsFrom(meta.ACL{Resource: on}) {
		if acl.Resource != on {
			break
		}
		if acl.Permission == kmsg.ACLPermissionTypeAllow && (acl.Principal == blank.principal || acl.Principal == everyone) &&
			blank.fits(acl) && !blank.deniesAll(acl) {
			return true
		}
	}
	return false
}
