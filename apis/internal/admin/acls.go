package admin

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// lastOperation is TWO_PHASE_COMMIT, which Kafka's tools may grant though nothing here asks for it.
const lastOperation = kmsg.ACLOperationDescribeTokens + 1

// requireAuthorizer keeps anyone from relying on ACLs that this node would not enforce.
func (h *Handlers) requireAuthorizer() error {
	if h.View.Settings().Broker.Security.Authorizer == config.StandardAuthorizer {
		return nil
	}
	return wire.Errorf(kerr.SecurityDisabled, "No authorizer that uses ACLs is configured; see authorizer.class.name.")
}

func (h *Handlers) mayChangeACLs(ctx context.Context) error {
	if err := h.requireAuthorizer(); err != nil {
		return err
	}
	return h.requireSecurityLevel(ctx, "ACLs")
}

// CreateACLs serves versions 1 to 3. Version 3 adds users as resources.
func (h *Handlers) CreateACLs(ctx context.Context, _ Caller, request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	var creations change[meta.ACL]
	refusal := h.mayChangeACLs(ctx)
	if refusal == nil && slices.ContainsFunc(request.Creations, isFilter) { // for which Kafka fails the whole request
		refusal = wire.Errorf(kerr.UnknownServerError, "An ACL of the request has ANY or MATCH, which only a filter may.")
	}
	for _, c := range request.Creations {
		acl := meta.ACL{
			Resource: c.ResourceType, Pattern: c.ResourcePatternType, Name: c.ResourceName,
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		}
		creations.add(acl, cmp.Or(refusal, checkResource(acl), checkEntry(acl)))
	}
	response := &kmsg.CreateACLsResponse{Version: request.Version}
	for _, result := range creations.submit(ctx, h, 0, h.Controller.CreateACLs) {
		code, message := wire.Status(result.Err)
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: message})
	}
	return response
}

func isFilter(c kmsg.CreateACLsRequestCreation) bool {
	return c.ResourceType == kmsg.ACLResourceTypeAny || c.Operation == kmsg.ACLOperationAny ||
		c.PermissionType == kmsg.ACLPermissionTypeAny ||
		c.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || c.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch
}

func checkResource(acl meta.ACL) error {
	switch {
	case acl.Resource < kmsg.ACLResourceTypeTopic || acl.Resource > kmsg.ACLResourceTypeUser:
		return wire.Errorf(kerr.InvalidRequest, "An ACL cannot be for resource type %v.", acl.Resource)
	case acl.Pattern != kmsg.ACLResourcePatternTypeLiteral && acl.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return wire.Errorf(kerr.InvalidRequest, "An ACL's pattern is LITERAL or PREFIXED, not %v.", acl.Pattern)
	case acl.Resource == kmsg.ACLResourceTypeCluster && acl.Name != auth.ClusterName:
		return wire.Errorf(kerr.InvalidRequest, "The name of the cluster resource is always %s.", auth.ClusterName)
	case acl.Name == "":
		return wire.Errorf(kerr.InvalidRequest, "The resource's name is empty.")
	}
	return meta.CheckText(kerr.InvalidRequest, "The resource's name", acl.Name)
}

func checkEntry(acl meta.ACL) error {
	switch _, typed := auth.ParsePrincipal(acl.Principal); {
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > lastOperation:
		return wire.Errorf(kerr.InvalidRequest, "An ACL cannot be for operation %v.", acl.Operation)
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		return wire.Errorf(kerr.InvalidRequest, "An ACL's permission is ALLOW or DENY, not %v.", acl.Permission)
	case !typed:
		return wire.Errorf(kerr.InvalidRequest, "Principal %q has no type; write it as User:name.", acl.Principal)
	case acl.Host == "":
		return wire.Errorf(kerr.InvalidRequest, "The host is empty; %s stands for every host.", meta.Wildcard)
	case strings.Contains(acl.Host, "/"):
		if hosts, err := netip.ParsePrefix(acl.Host); err != nil || hosts.Addr().Is4In6() {
			return wire.Errorf(kerr.InvalidRequest, "Host %q is not a range such as 10.0.0.0/8 or fd00::/8.", acl.Host)
		}
	}
	return meta.CheckText(kerr.InvalidRequest, "The principal or the host", acl.Principal, acl.Host)
}

// DescribeACLs serves versions 1 to 3. As in Kafka, a filter with a value that is not known selects nothing.
func (h *Handlers) DescribeACLs(
	ctx context.Context, _ Caller, request *kmsg.DescribeACLsRequest,
) *kmsg.DescribeACLsResponse {
	response := &kmsg.DescribeACLsResponse{Version: request.Version}
	if response.ErrorCode, response.ErrorMessage = wire.Status(h.requireAuthorizer()); response.ErrorCode != 0 {
		return response
	}
	h.refresh(ctx)
	acls, _ := h.View.Image().FindACLs(meta.ACLFilter{
		Resource: request.ResourceType, Pattern: request.ResourcePatternType, Name: request.ResourceName,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, Permission: request.PermissionType,
	})
	var last *kmsg.DescribeACLsResponseResource
	for _, acl := range acls {
		if last == nil || last.ResourceType != acl.Resource || last.ResourcePatternType != acl.Pattern ||
			last.ResourceName != acl.Name {
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: acl.Name,
			})
			last = &response.Resources[len(response.Resources)-1]
		}
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	return response
}

// DeleteACLs serves versions 1 to 3. An ACL that several filters select is listed under each.
func (h *Handlers) DeleteACLs(ctx context.Context, _ Caller, request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	var deletions change[meta.ACLFilter]
	refusal := h.mayChangeACLs(ctx)
	for _, f := range request.Filters {
		filter := meta.ACLFilter{
			Resource: f.ResourceType, Pattern: f.ResourcePatternType, Name: f.ResourceName,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		}
		deletions.add(filter, cmp.Or(refusal, checkFilter(filter)))
	}
	response := &kmsg.DeleteACLsResponse{Version: request.Version}
	for _, result := range deletions.submit(ctx, h, 0, h.Controller.DeleteACLs) {
		var deleted kmsg.DeleteACLsResponseResult
		deleted.ErrorCode, deleted.ErrorMessage = wire.Status(result.Err)
		for _, acl := range result.ACLs {
			deleted.MatchingACLs = append(deleted.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: acl.Name,
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
		response.Results = append(response.Results, deleted)
	}
	return response
}

func checkFilter(f meta.ACLFilter) error {
	if f.Resource < kmsg.ACLResourceTypeAny || f.Resource > kmsg.ACLResourceTypeUser ||
		f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > lastOperation ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return wire.Errorf(kerr.InvalidRequest,
			"The filter has resource type %d, pattern type %d, operation %d and permission %d, of which one is not known.",
			f.Resource, f.Pattern, f.Operation, f.Permission)
	}
	for _, text := range []*string{f.Name, f.Principal, f.Host} {
		if text != nil {
			if err := meta.CheckText(kerr.InvalidRequest, "A name in the filter", *text); err != nil {
				return err
			}
		}
	}
	return nil
}
