package consumer

import (
	"errors"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAListThatClaimsTooManyTopicsIsRefusedUnread(t *testing.T) {
	claiming := func(before string) []byte {
		return append(kbin.AppendArrayLen([]byte(before), maxSubscribedNames+1), make([]byte, maxSubscribedNames+1)...)
	}
	_, names := readSubscription(claiming("\x00\x00"))
	_, owned := readSubscription(claiming("\x00\x01" + "\x00\x00\x00\x01\x00\x01t" + "\xff\xff\xff\xff"))
	_, assigned := readAssignment(claiming("\x00\x00"))
	for _, err := range []error{names, owned, assigned} {
		if !errors.Is(err, errTooManyTopics) {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzEmbeddedListsAreReadAsKmsgReadsThem(f *testing.F) {
	f.Add((&kmsg.ConsumerMemberMetadata{
		Version: 3, Topics: []string{"t"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{1}}},
	}).AppendTo(nil))
	f.Add((&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{1}}}}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, src []byte) {
		src = src[:min(len(src), maxSubscribedNames)]
		var subscription kmsg.ConsumerMemberMetadata
		sound := subscription.ReadFrom(src) == nil && subscription.Version >= 0
		if got, err := readSubscription(src); sound != (err == nil) || sound && !reflect.DeepEqual(got, subscription) {
			t.Fatalf("got the subscription %+v and %v, want %+v", got, err, subscription)
		}
		var assignment kmsg.ConsumerMemberAssignment
		sound = len(src) == 0 || assignment.ReadFrom(src) == nil
		if _, err := readAssignment(src); sound != (err == nil) {
			t.Fatalf("got %v for the assignment %+v", err, assignment)
		}
	})
}
