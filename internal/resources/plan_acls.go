package resources

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

const aclsField = "spec.authorization"

func (u *User) planACLs(ctx context.Context, p *Plan, cluster kmsg.Requestor) error {
	current, err := u.currentACLs(ctx, cluster)
	if err != nil {
		return err
	}
	p.Exists = len(current) > 0
	added, removed := missingFrom(current, u.acls), missingFrom(u.acls, current)
	if len(added)+len(removed) == 0 {
		return nil
	}
	for _, acl := range added {
		p.Changes = append(p.Changes, Change{Action: Add, Field: "acl", To: describeACL(acl)})
	}
	for _, acl := range removed {
		p.Changes = append(p.Changes, Change{Action: Remove, Field: "acl", From: describeACL(acl)})
	}
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		if validateOnly {
			return u.mayAlter(ctx, cluster, aclsField)
		}
		// The new come first, so that a right or a denial that is only reworded holds throughout.
		if err := u.createACLs(ctx, cluster, added); err != nil {
			return err
		}
		return u.deleteACLs(ctx, cluster, removed)
	})
	return nil
}

// missingFrom returns, once each, the wanted ACLs that are not among those had.
func missingFrom(had, wanted []meta.ACL) (missing []meta.ACL) {
	seen := map[meta.ACL]bool{}
	for _, acl := range had {
		seen[acl] = true
	}
	for _, acl := range wanted {
		if !seen[acl] {
			seen[acl], missing = true, append(missing, acl)
		}
	}
	return missing
}

func describeACL(acl meta.ACL) string {
	text := strings.ToLower(fmt.Sprintf("%v %v on %v", acl.Permission, acl.Operation, acl.Resource))
	if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		text += " prefix"
	}
	if acl.Resource != kmsg.ACLResourceTypeCluster {
		text += " " + acl.Name
	}
	if acl.Host != meta.Wildcard {
		text += " from " + acl.Host
	}
	return text
}

func (u *User) currentACLs(ctx context.Context, cluster kmsg.Requestor) (acls []meta.ACL, err error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new(principal(u.Name)), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil || response.ErrorCode == kerr.SecurityDisabled.Code && len(u.acls) == 0 {
		return nil, err
	}
	for _, r := range response.Resources {
		for _, acl := range r.ACLs {
			acls = append(acls, meta.ACL{
				Resource: r.ResourceType, Pattern: r.ResourcePatternType, Name: r.ResourceName,
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, Permission: acl.PermissionType,
			})
		}
	}
	return acls, u.refusal(aclsField, response.ErrorCode, response.ErrorMessage)
}

func (u *User) createACLs(ctx context.Context, cluster kmsg.Requestor, acls []meta.ACL) error {
	if len(acls) == 0 {
		return nil
	}
	var request kmsg.CreateACLsRequest
	for _, acl := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: acl.Name,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, u.refusal(aclsField, result.ErrorCode, result.ErrorMessage))
	}
	return err
}

func (u *User) deleteACLs(ctx context.Context, cluster kmsg.Requestor, acls []meta.ACL) error {
	if len(acls) == 0 {
		return nil
	}
	var request kmsg.DeleteACLsRequest
	for _, acl := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: &acl.Name,
			Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, u.refusal(aclsField, result.ErrorCode, result.ErrorMessage))
	}
	return err
}
