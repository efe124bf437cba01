package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

// ClusterDescribe needs Describe on the cluster.
func ClusterDescribe[Request kmsg.Request, Response any](c Call, r Request, next Next[Request, Response]) Response {
	return unless(c.needCluster(describe), c, r, next)
}

// ClusterAlter needs Alter on the cluster.
func ClusterAlter[Request kmsg.Request, Response any](c Call, r Request, next Next[Request, Response]) Response {
	return unless(c.needCluster(alter), c, r, next)
}

// ClusterDescribeConfigs needs DescribeConfigs on the cluster.
func ClusterDescribeConfigs[Request kmsg.Request, Response any](c Call, r Request, next Next[Request, Response]) Response {
	return unless(c.needCluster(describeConfigs), c, r, next)
}

// ClusterAlterConfigs needs AlterConfigs on the cluster.
func ClusterAlterConfigs[Request kmsg.Request, Response any](c Call, r Request, next Next[Request, Response]) Response {
	return unless(c.needCluster(alterConfigs), c, r, next)
}

// DescribeCluster needs nothing of a broker's client. A controller tells only those who may alter the cluster.
func DescribeCluster(
	c Call, r *kmsg.DescribeClusterRequest, next Next[*kmsg.DescribeClusterRequest, *kmsg.DescribeClusterResponse],
) *kmsg.DescribeClusterResponse {
	if c.Caller.OnController {
		return ClusterAlter(c, r, next)
	}
	return next(c, r)
}

// configured returns the resource that guards some settings. Any but a topic's or a group's are the cluster's.
func configured(kind kmsg.ConfigResourceType, name string) (kmsg.ACLResourceType, string) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return onTopic, name
	case kmsg.ConfigResourceTypeGroupConfig:
		return onGroup, name
	default:
		return onCluster, auth.ClusterName
	}
}

func (c Call) needConfig(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) *refusal {
	on, name := configured(kind, name)
	return c.need(operation, on, name)
}

// DescribeConfigs needs DescribeConfigs on each resource.
func DescribeConfigs(
	c Call, r *kmsg.DescribeConfigsRequest, next Next[*kmsg.DescribeConfigsRequest, *kmsg.DescribeConfigsResponse],
) *kmsg.DescribeConfigsResponse {
	refused := sift(&r.Resources, func(item kmsg.DescribeConfigsRequestResource) *refusal {
		return c.needConfig(describeConfigs, item.ResourceType, item.ResourceName)
	}, refuseDescribedConfig)
	response := next(c, r)
	response.Resources = append(response.Resources, refused...)
	return response
}

// AlterConfigs needs AlterConfigs on each resource.
func AlterConfigs(
	c Call, r *kmsg.AlterConfigsRequest, next Next[*kmsg.AlterConfigsRequest, *kmsg.AlterConfigsResponse],
) *kmsg.AlterConfigsResponse {
	refused := sift(&r.Resources, func(item kmsg.AlterConfigsRequestResource) *refusal {
		return c.needConfig(alterConfigs, item.ResourceType, item.ResourceName)
	}, refuseReplacedConfig)
	response := next(c, r)
	response.Resources = append(response.Resources, refused...)
	return response
}

// IncrementalAlterConfigs needs AlterConfigs on each resource.
func IncrementalAlterConfigs(
	c Call, r *kmsg.IncrementalAlterConfigsRequest,
	next Next[*kmsg.IncrementalAlterConfigsRequest, *kmsg.IncrementalAlterConfigsResponse],
) *kmsg.IncrementalAlterConfigsResponse {
	refused := sift(&r.Resources, func(item kmsg.IncrementalAlterConfigsRequestResource) *refusal {
		return c.needConfig(alterConfigs, item.ResourceType, item.ResourceName)
	}, refuseEditedConfig)
	response := next(c, r)
	response.Resources = append(response.Resources, refused...)
	return response
}
