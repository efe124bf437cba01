package differential_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// sharedPrefix names what the harness makes for itself, which transcripts leave out like any other run's.
	sharedPrefix = "d00000000-"
	barrierTopic = sharedPrefix + "barrier"
	barrierKey   = "delete.retention.ms"
)

// The kinds of coordinator.
const (
	groupKey int8 = iota
	transactionKey
)

// changesMetadata are the APIs that Kafka answers before its brokers know of the change.
var changesMetadata = []kmsg.Key{
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
	kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.UpdateFeatures, kmsg.UnregisterBroker,
	kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
	kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken,
}

func mayChangeMetadata(request kmsg.Request) bool {
	dryRun := reflect.ValueOf(request).Elem().FieldByName("ValidateOnly")
	return slices.Contains(changesMetadata, kmsg.Key(request.Key())) && (!dryRun.IsValid() || !dryRun.Bool())
}

// await polls for a state, with peek.
func (s *session) await(what string, reached func() bool) {
	for deadline := time.Now().Add(broker.Patience); !reached(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			panic(fmt.Sprintf("waited %v for %s", broker.Patience, what))
		}
	}
}

// settle returns once every broker has acted on all changes of the metadata so far. It waits for a later change, and
// not for an expected answer, so it hides no wrong one. A single Klamm gets no such grace.
func (s *session) settle() {
	if s.cluster.program == broker.OurBroker && s.cluster.setup.nodes == 1 {
		return
	}
	// Kafka shows a change before it acts on it, but shows the next one only afterwards.
	for range 2 {
		mark := fmt.Sprint(rand.Int32())
		s.await("the controller", func() bool {
			request := alterIncrementally(kmsg.ConfigResourceTypeTopic, barrierTopic, set(barrierKey, mark))
			return peek[kmsg.IncrementalAlterConfigsResponse](s.own[1], 1, request).Resources[0].ErrorCode == 0
		})
		for id, node := range s.own {
			s.await(fmt.Sprint("the metadata of node ", id), func() bool {
				reply := peek[kmsg.DescribeConfigsResponse](node, 4, describeConfigs(kmsg.ConfigResourceTypeTopic, barrierTopic, barrierKey))
				configs := reply.Resources[0].Configs
				return len(configs) == 1 && *configs[0].Value == mark
			})
		}
	}
}

// sendPast repeats a request while its reply has one of the passing errors anywhere, and records the last reply.
func (c *client) sendPast(label string, version int16, request kmsg.Request, passing ...*kerr.Error) kmsg.Response {
	var response kmsg.Response
	c.await(label, func() bool {
		var rendered *node
		sent := c.start(label, version, request)
		response, rendered = sent.read()
		if slices.ContainsFunc(passing, func(e *kerr.Error) bool { return rendered.holds(e.Message) }) {
			return false
		}
		sent.record(rendered)
		return true
	})
	return response
}

// coordinator returns a new connection to the coordinator of a group or a transactional id.
func (s *session) coordinator(kind int8, key string) *client {
	var found *kmsg.FindCoordinatorResponse
	s.await("the coordinator of "+key, func() bool {
		found = peek[kmsg.FindCoordinatorResponse](s.own[1], 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: key, CoordinatorType: kind})
		return found.ErrorCode == 0
	})
	return s.dial(found.NodeID, plaintext)
}
