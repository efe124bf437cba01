package meta

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An ACLFilter selects ACLs as Kafka's admin requests do. A nil text, and ANY, fit everything.
type ACLFilter struct {
	Resource kmsg.ACLResourceType
	// Pattern may be MATCH, which selects the ACLs that apply to the resource of that Name.
	Pattern               kmsg.ACLResourcePatternType
	Name, Principal, Host *string
	Operation             kmsg.ACLOperation
	Permission            kmsg.ACLPermissionType
}

// FindACLs returns the ACLs that a filter selects, in order, and how many it had to look at.
func (m *Image) FindACLs(f ACLFilter) (found []ACL, examined int) {
	exact := f.Name != nil && f.Pattern != kmsg.ACLResourcePatternTypeMatch
	for _, first := range f.ranges() {
		if exact {
			first.Name = *f.Name
		}
		for acl := range m.ACLsFrom(first) {
			if acl.Resource != first.Resource || acl.Pattern != first.Pattern || exact && acl.Name != first.Name {
				break
			}
			if examined++; f.fitsEntry(acl) && (f.Name == nil || exact || acl.covers(*f.Name)) {
				found = append(found, acl)
			}
		}
	}
	return found, examined
}

// ranges returns the lowest ACL for each type of resource and of pattern that the filter admits.
func (f ACLFilter) ranges() (firsts []ACL) {
	anyPattern := f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == kmsg.ACLResourcePatternTypeMatch
	for resource := kmsg.ACLResourceTypeTopic; resource <= kmsg.ACLResourceTypeUser; resource++ {
		for pattern := kmsg.ACLResourcePatternTypeLiteral; pattern <= kmsg.ACLResourcePatternTypePrefixed; pattern++ {
			if (f.Resource == kmsg.ACLResourceTypeAny || f.Resource == resource) && (anyPattern || f.Pattern == pattern) {
				firsts = append(firsts, ACL{Resource: resource, Pattern: pattern})
			}
		}
	}
	return firsts
}

// fitsEntry compares text: a wildcard or a range of hosts is selected only by itself.
func (f ACLFilter) fitsEntry(acl ACL) bool {
	return (f.Principal == nil || *f.Principal == acl.Principal) && (f.Host == nil || *f.Host == acl.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == acl.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == acl.Permission)
}

func (a ACL) covers(name string) bool {
	if a.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, a.Name)
	}
	return a.Name == name || a.Name == Wildcard
}
