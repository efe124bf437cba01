package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

// These are all that applies to a kind of resource (KIP-430).
const (
	sharedOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = sharedOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = sharedOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

// mayDescribe is for a topic that the request names.
func mayDescribe(ctx context.Context, caller Caller, topic string) bool {
	return caller.Allows(ctx, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
}

// seesTopic is for a listing, from which a hidden topic is left out with no denial.
func seesTopic(ctx context.Context, caller Caller, topic string) bool {
	return caller.Could(ctx, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
}

func operationsOnTopic(ctx context.Context, caller Caller, topic string) int32 {
	return caller.Operations(ctx, topicOperations, kmsg.ACLResourceTypeTopic, topic)
}

func operationsOnCluster(ctx context.Context, caller Caller) int32 {
	if !caller.Allows(ctx, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, auth.ClusterName) {
		return 0
	}
	return caller.Operations(ctx, clusterOperations, kmsg.ACLResourceTypeCluster, auth.ClusterName)
}

// split returns the items that pass a test, in the memory of all, and those that do not.
func split[Item any](all []Item, test func(Item) bool) (passed, failed []Item) {
	passed = all[:0]
	for _, item := range all {
		if test(item) {
			passed = append(passed, item)
		} else {
			failed = append(failed, item)
		}
	}
	return passed, failed
}
