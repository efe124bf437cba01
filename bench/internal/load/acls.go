package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// aclsPerRequest is well below the 10,000 records that Kafka's controller takes in one operation.
const aclsPerRequest = 2000

// acls returns the case's ACLs. The first opens the run's topics to everyone, so that an ACL decides each request.
// The others are those of other tenants, on names that begin as the run's own do.
func (r *Run) acls() []kmsg.CreateACLsRequestCreation {
	acls := make([]kmsg.CreateACLsRequestCreation, r.c.ACLs)
	for i := range acls {
		acls[i] = kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: fmt.Sprintf("%s.%d.", r.name, i),
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: r.tenant(i / aclsPerRequest), Host: "*",
			Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if i%4 == 0 {
			acls[i].ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		if i%10 == 9 {
			acls[i].PermissionType = kmsg.ACLPermissionTypeDeny
		}
	}
	if len(acls) > 0 {
		acls[0].ResourceName, acls[0].Principal = r.name+"-", "User:*"
	}
	return acls
}

func (r *Run) tenant(n int) string { return fmt.Sprintf("User:%s-%d", r.name, n) }

func (r *Run) createACLs(ctx context.Context) error {
	for some := range slices.Chunk(r.acls(), aclsPerRequest) {
		if err := within(ctx, r.target.timeout(), "creating ACLs", func(ctx context.Context) error {
			response, err := (&kmsg.CreateACLsRequest{Creations: some}).RequestWith(ctx, r.client)
			for i := 0; err == nil && i < len(response.Results); i++ {
				err = kerr.ErrorForCode(response.Results[i].ErrorCode)
			}
			return err
		}); err != nil {
			return err
		}
		r.tenants++
	}
	return nil
}

func (r *Run) deleteACLs(ctx context.Context) error {
	every := kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	for ; r.tenants > 0; r.tenants-- {
		filters := []kmsg.DeleteACLsRequestFilter{every, every}
		filters[0].Principal, filters[1].ResourceName = new(r.tenant(r.tenants-1)), new(r.name+"-")
		if err := within(ctx, r.target.timeout(), "deleting ACLs", func(ctx context.Context) error {
			response, err := (&kmsg.DeleteACLsRequest{Filters: filters}).RequestWith(ctx, r.client)
			for i := 0; err == nil && i < len(response.Results); i++ {
				err = kerr.ErrorForCode(response.Results[i].ErrorCode)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
