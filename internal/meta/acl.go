package meta

import (
	"cmp"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta/record"
)

// Wildcard is the literal name of every resource, the name of every user, and every host.
const Wildcard = "*"

// An ACL allows or denies an operation on the resources that fit a pattern. ACLs sort by their fields, in this order.
type ACL struct {
	Resource   kmsg.ACLResourceType
	Pattern    kmsg.ACLResourcePatternType // literal or prefixed
	Name       string
	Principal  string // Type:name
	Host       string // as it was given: Wildcard, an address or a CIDR range; any other text matches nobody
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

func (a ACL) compare(b ACL) int {
	order := cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Pattern, b.Pattern),
		strings.Compare(a.Name, b.Name))
	if order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host),
		cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

func (a ACL) size() int { return len(a.Name) + len(a.Principal) + len(a.Host) }

// ACLs yields every ACL, in order.
func (m *Image) ACLs() iter.Seq[ACL] { return m.acls.all }

// ACLsFrom yields the ACLs that are first or later, in order. It finds the first in logarithmic time.
func (m *Image) ACLsFrom(first ACL) iter.Seq[ACL] {
	return func(yield func(ACL) bool) { m.acls.ascend(first, yield) }
}

// HasACL reports whether exactly this ACL exists.
func (m *Image) HasACL(acl ACL) bool {
	_, found := m.acls.get(acl)
	return found
}

// ACLUsage measures the ACLs.
func (m *Image) ACLUsage() Usage { return m.acls.usage() }

// ACLsVersion is equal for images with the same ACLs, and 0 for none. It does not rise: it is a digest.
func (m *Image) ACLsVersion() uint64 { return m.aclsVersion }

func (m *Image) addACL(acl ACL) {
	if _, existed := m.acls.set(acl); !existed {
		m.aclsVersion += digest(acl)
	}
}

func (m *Image) removeACL(acl ACL) {
	if _, existed := m.acls.remove(acl); existed {
		m.aclsVersion -= digest(acl)
	}
}

// AddACL is the record that creates an ACL.
func AddACL(acl ACL) *record.Record {
	return &record.Record{Type: &record.Record_Acl{Acl: acl.record()}}
}

// RemoveACL is the record that deletes an ACL.
func RemoveACL(acl ACL) *record.Record {
	return &record.Record{Type: &record.Record_RemoveAcl{RemoveAcl: acl.record()}}
}

func (a ACL) record() *record.Acl {
	return &record.Acl{
		ResourceType: int32(a.Resource), PatternType: int32(a.Pattern), Name: a.Name,
		Principal: a.Principal, Host: a.Host, Operation: int32(a.Operation), Permission: int32(a.Permission),
	}
}

func aclOf(r *record.Acl) ACL {
	return ACL{
		Resource: kmsg.ACLResourceType(r.GetResourceType()), Pattern: kmsg.ACLResourcePatternType(r.GetPatternType()),
		Name: r.GetName(), Principal: r.GetPrincipal(), Host: r.GetHost(),
		Operation: kmsg.ACLOperation(r.GetOperation()), Permission: kmsg.ACLPermissionType(r.GetPermission()),
	}
}
