package access

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/uuid"
)

// AuditChanges records each item of an admin request that a handler has answered, and what it came to. A dry run is
// left out, and so is every value of a setting or a credential.
func AuditChanges(c Call, request kmsg.Request, response kmsg.Response) {
	if c.Caller.Pass.Audits(auth.Changed) {
		c.auditTopics(request, response)
		c.auditSettings(request, response)
		c.auditGroups(request, response)
		c.auditCluster(request, response)
		c.auditSecurity(request, response)
	}
}

// changed gives as the reason the detail, if there is one, and then "done" or the name of the error.
func (c Call) changed(operation kmsg.ACLOperation, on kmsg.ACLResourceType, name string, code int16, detail string) {
	reason := "done"
	if code != 0 {
		reason = kerr.TypedErrorForCode(code).Message
	}
	if detail != "" {
		reason = detail + ": " + reason
	}
	action := auth.Action{Operation: operation, Resource: on, Name: name}
	c.Caller.Pass.Record(c.Caller.Request(), auth.Event{Kind: auth.Changed, Action: action, Reason: reason})
}

func (c Call) clusterChanged(code int16, format string, args ...any) {
	c.changed(alter, onCluster, auth.ClusterName, code, fmt.Sprintf(format, args...))
}

func (c Call) auditTopics(request kmsg.Request, response kmsg.Response) {
	switch reply := response.(type) {
	case *kmsg.CreateTopicsResponse:
		for i := 0; !request.(*kmsg.CreateTopicsRequest).ValidateOnly && i < len(reply.Topics); i++ {
			c.changed(create, onTopic, reply.Topics[i].Topic, reply.Topics[i].ErrorCode, "")
		}
	case *kmsg.CreatePartitionsResponse:
		for i := 0; !request.(*kmsg.CreatePartitionsRequest).ValidateOnly && i < len(reply.Topics); i++ {
			c.changed(alter, onTopic, reply.Topics[i].Topic, reply.Topics[i].ErrorCode, "")
		}
	case *kmsg.DeleteTopicsResponse:
		for _, t := range reply.Topics {
			c.changed(remove, onTopic, orElse(t.Topic, uuid.UUID(t.TopicID).String()), t.ErrorCode, "")
		}
	case *kmsg.DeleteRecordsResponse:
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				c.changed(remove, onTopic, t.Topic, p.ErrorCode, fmt.Sprintf("partition %d before %d", p.Partition, p.LowWatermark))
			}
		}
	}
}

func (c Call) auditSettings(request kmsg.Request, response kmsg.Response) {
	type resource struct {
		kind kmsg.ConfigResourceType
		name string
	}
	keys := map[resource][]string{}
	changed := func(r resource, code int16) {
		on, name := configured(r.kind, r.name)
		c.changed(alterConfigs, on, name, code, fmt.Sprintf("%s %q %v", r.kind, r.name, keys[r]))
		delete(keys, r) // a resource that is repeated would repeat them
	}
	switch r := request.(type) {
	case *kmsg.AlterConfigsRequest:
		for _, item := range r.Resources {
			keys[resource{item.ResourceType, item.ResourceName}] = each(item.Configs,
				func(setting kmsg.AlterConfigsRequestResourceConfig) string { return setting.Name })
		}
		for _, item := range response.(*kmsg.AlterConfigsResponse).Resources {
			if !r.ValidateOnly {
				changed(resource{item.ResourceType, item.ResourceName}, item.ErrorCode)
			}
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, item := range r.Resources {
			keys[resource{item.ResourceType, item.ResourceName}] = each(item.Configs,
				func(setting kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return setting.Name })
		}
		for _, item := range response.(*kmsg.IncrementalAlterConfigsResponse).Resources {
			if !r.ValidateOnly {
				changed(resource{item.ResourceType, item.ResourceName}, item.ErrorCode)
			}
		}
	}
}

func (c Call) auditGroups(request kmsg.Request, response kmsg.Response) {
	switch reply := response.(type) {
	case *kmsg.DeleteGroupsResponse:
		for _, g := range reply.Groups {
			c.changed(remove, onGroup, g.Group, g.ErrorCode, "")
		}
	case *kmsg.OffsetDeleteResponse:
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				c.changed(remove, onGroup, request.(*kmsg.OffsetDeleteRequest).Group, p.ErrorCode,
					fmt.Sprintf("offset of %.255s-%d", t.Topic, p.Partition))
			}
		}
	case *kmsg.WriteTxnMarkersResponse:
		for _, marker := range reply.Markers {
			for _, t := range marker.Topics {
				for _, p := range t.Partitions {
					c.clusterChanged(p.ErrorCode, "producer %d in %.255s-%d", marker.ProducerID, t.Topic, p.Partition)
				}
			}
		}
	}
}

func (c Call) auditCluster(request kmsg.Request, response kmsg.Response) {
	const partition = "%.255s-%d"
	switch reply := response.(type) {
	case *kmsg.AlterReplicaLogDirsResponse:
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				c.clusterChanged(p.ErrorCode, partition, t.Topic, p.Partition)
			}
		}
	case *kmsg.ElectLeadersResponse:
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				c.clusterChanged(p.ErrorCode, partition, t.Topic, p.Partition)
			}
		}
	case *kmsg.AlterPartitionAssignmentsResponse:
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				c.clusterChanged(p.ErrorCode, partition, t.Topic, p.Partition)
			}
		}
	case *kmsg.UpdateFeaturesResponse:
		r := request.(*kmsg.UpdateFeaturesRequest)
		for i := 0; !r.ValidateOnly && i < len(r.FeatureUpdates); i++ {
			c.clusterChanged(reply.ErrorCode, "%s=%d", r.FeatureUpdates[i].Feature, r.FeatureUpdates[i].MaxVersionLevel)
		}
	case *kmsg.UnregisterBrokerResponse:
		c.clusterChanged(reply.ErrorCode, "node %d", request.(*kmsg.UnregisterBrokerRequest).BrokerID)
	case *kmsg.UnregisterControllerResponse:
		c.clusterChanged(reply.ErrorCode, "node %d", request.(*kmsg.UnregisterControllerRequest).ControllerID)
	case *kmsg.AddRaftVoterResponse:
		c.clusterChanged(reply.ErrorCode, "node %d", request.(*kmsg.AddRaftVoterRequest).VoterID)
	case *kmsg.RemoveRaftVoterResponse:
		c.clusterChanged(reply.ErrorCode, "node %d", request.(*kmsg.RemoveRaftVoterRequest).VoterID)
	}
}

func (c Call) auditSecurity(request kmsg.Request, response kmsg.Response) {
	const acl, onToken = "%s %s from %s %s on %s %s %q", kmsg.ACLResourceTypeDelegationToken
	switch reply := response.(type) {
	case *kmsg.CreateACLsResponse:
		for i, a := range request.(*kmsg.CreateACLsRequest).Creations {
			c.clusterChanged(reply.Results[i].ErrorCode, acl,
				a.PermissionType, a.Principal, a.Host, a.Operation, a.ResourcePatternType, a.ResourceType, a.ResourceName)
		}
	case *kmsg.DeleteACLsResponse:
		for _, result := range reply.Results {
			for _, a := range result.MatchingACLs {
				c.clusterChanged(a.ErrorCode, acl,
					a.PermissionType, a.Principal, a.Host, a.Operation, a.ResourcePatternType, a.ResourceType, a.ResourceName)
			}
		}
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		for _, result := range reply.Results {
			c.clusterChanged(result.ErrorCode, "user %q", result.User)
		}
	case *kmsg.AlterClientQuotasResponse:
		for i := 0; !request.(*kmsg.AlterClientQuotasRequest).ValidateOnly && i < len(reply.Entries); i++ {
			entity := each(reply.Entries[i].Entity, func(part kmsg.AlterClientQuotasResponseEntryEntity) string {
				return part.Type + "=" + orElse(part.Name, "<default>")
			})
			c.changed(alterConfigs, onCluster, auth.ClusterName, reply.Entries[i].ErrorCode, strings.Join(entity, ","))
		}
	case *kmsg.CreateDelegationTokenResponse:
		c.changed(create, onToken, reply.TokenID, reply.ErrorCode, "owner "+reply.PrincipalType+":"+reply.PrincipalName)
	case *kmsg.RenewDelegationTokenResponse: // a token is named only by its secret
		c.changed(alter, onToken, "", reply.ErrorCode, "")
	case *kmsg.ExpireDelegationTokenResponse:
		c.changed(remove, onToken, "", reply.ErrorCode, "")
	}
}

func orElse(text *string, otherwise string) string {
	if text == nil {
		return otherwise
	}
	return *text
}
