package consumer

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// Classic consumers embed subscriptions and assignments, which name topics, in bytes of their requests and replies.

const latestEmbeddedVersion = 3

// errTooManyTopics comes before decoding, for which kmsg would allocate 40 times the bytes that a list claims.
var errTooManyTopics = invalid("A subscription or an assignment may list %d topics.", maxSubscribedNames)

func readSubscription(src []byte) (kmsg.ConsumerMemberMetadata, error) {
	var metadata kmsg.ConsumerMemberMetadata
	r := kbin.Reader{Src: src}
	version, names := r.Int16(), r.ArrayLen()
	for range min(names, maxSubscribedNames) {
		_ = r.UnsafeString()
	}
	if r.NullableBytes(); names > maxSubscribedNames || version >= 1 && r.ArrayLen() > maxSubscribedNames {
		return metadata, errTooManyTopics
	}
	if err := metadata.ReadFrom(src); err != nil || metadata.Version < 0 {
		return metadata, wire.Errorf(kerr.InconsistentGroupProtocol, "The subscription is malformed.")
	}
	return metadata, checkNames(metadata.Topics)
}

// readAssignment takes no bytes for no partitions, as a member has before its first sync.
func readAssignment(src []byte) (assignment kmsg.ConsumerMemberAssignment, err error) {
	r := kbin.Reader{Src: src}
	if r.Int16(); r.ArrayLen() > maxSubscribedNames {
		return assignment, errTooManyTopics
	}
	if len(src) > 0 {
		err = assignment.ReadFrom(src)
	}
	return assignment, err
}

// encodeAssignment answers in the version of the member's subscription.
func encodeAssignment(image *meta.Image, assigned claims, subscription []byte) []byte {
	r := kbin.Reader{Src: subscription}
	assignment := kmsg.ConsumerMemberAssignment{Version: min(r.Int16(), latestEmbeddedVersion)}
	for _, topic := range assigned.describe(image).TopicPartitions {
		assignment.Topics = append(assignment.Topics,
			kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return assignment.AppendTo(nil)
}

func ownedIn(image *meta.Image, metadata kmsg.ConsumerMemberMetadata) claims {
	var owned claims
	for _, topic := range metadata.OwnedPartitions {
		owned = owned.withNamed(image, topic.Topic, topic.Partitions)
	}
	return owned.sorted()
}

func assignedIn(image *meta.Image, assignment kmsg.ConsumerMemberAssignment) claims {
	var assigned claims
	for _, topic := range assignment.Topics {
		assigned = assigned.withNamed(image, topic.Topic, topic.Partitions)
	}
	return assigned.sorted()
}

// withNamed is like with, and passes over a topic that does not exist.
func (c claims) withNamed(image *meta.Image, name string, indexes []int32) claims {
	if topic := image.Topic(name); topic != nil {
		return c.with(topic.ID, indexes)
	}
	return c
}
