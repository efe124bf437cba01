package acl

import (
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
)

// everyone stands for every principal, of whatever type.
const everyone = auth.UserType + ":" + meta.Wildcard

// A question gathers what the ACLs say of one action.
type question struct {
	image     *meta.Image
	principal string
	address   netip.Addr
	auth.Action

	covered         bool // the resource has an ACL, for whomever
	allowed, denied bool
}

// firstName returns the least name that is not before from, among those of the ACLs with one kind of pattern.
func (q *question) firstName(pattern kmsg.ACLResourcePatternType, from string) (name string, found bool) {
	for acl := range q.image.ACLsFrom(meta.ACL{Resource: q.Resource, Pattern: pattern, Name: from}) {
		return acl.Name, acl.Resource == q.Resource && acl.Pattern == pattern
	}
	return "", false
}

func (q *question) consultLiteral(name string) {
	if first, found := q.firstName(kmsg.ACLResourcePatternTypeLiteral, name); found && first == name {
		q.consult(kmsg.ACLResourcePatternTypeLiteral, name)
	}
}

// consultPrefixes goes from short prefixes to long ones. Each seek passes over all that cannot begin the name.
func (q *question) consultPrefixes(name string) {
	for length := 1; length <= len(name); length++ {
		first, found := q.firstName(kmsg.ACLResourcePatternTypePrefixed, name[:length])
		if !found || first > name {
			return
		}
		for length < len(first) && first[length] == name[length] {
			length++
		}
		if length == len(first) {
			q.consult(kmsg.ACLResourcePatternTypePrefixed, first)
		}
	}
}

// consult reads the ACLs of one pattern, which has some.
func (q *question) consult(pattern kmsg.ACLResourcePatternType, name string) {
	q.covered = true
	for _, principal := range [...]string{q.principal, everyone} {
		for acl := range q.image.ACLsFrom(meta.ACL{Resource: q.Resource, Pattern: pattern, Name: name, Principal: principal}) {
			if acl.Principal != principal || acl.Name != name || acl.Pattern != pattern || acl.Resource != q.Resource {
				break
			}
			if q.fits(acl) {
				q.allowed = q.allowed || acl.Permission == kmsg.ACLPermissionTypeAllow
				q.denied = q.denied || acl.Permission == kmsg.ACLPermissionTypeDeny
			}
		}
	}
}

// deniesAll reports whether every name that an ACL covers is denied. It leaves the question as it was.
func (q *question) deniesAll(acl meta.ACL) bool {
	within := *q
	within.consultLiteral(meta.Wildcard)
	switch {
	case acl.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		within.consultPrefixes(acl.Name)
	case acl.Name != meta.Wildcard:
		within.consultPrefixes(acl.Name)
		within.consultLiteral(acl.Name)
	}
	return within.denied
}

// fits reports whether an ACL is about the question's operation and address. Only an ACL that allows implies more.
func (q *question) fits(acl meta.ACL) bool {
	return (acl.Operation == q.Operation || acl.Operation == kmsg.ACLOperationAll ||
		acl.Permission == kmsg.ACLPermissionTypeAllow && implies(acl.Operation, q.Operation)) && includes(acl.Host, q.address)
}

func implies(held, wanted kmsg.ACLOperation) bool {
	switch held {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return wanted == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return wanted == kmsg.ACLOperationDescribeConfigs
	default:
		return false
	}
}

func includes(host string, address netip.Addr) bool {
	if host == meta.Wildcard {
		return true
	}
	if address = address.Unmap().WithZone(""); strings.Contains(host, "/") {
		network, err := netip.ParsePrefix(host)
		return err == nil && network.Contains(address)
	}
	named, err := netip.ParseAddr(host)
	return err == nil && named.Unmap().WithZone("") == address
}
