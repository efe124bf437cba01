package consumer

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/coord"
)

func TestAVersionThatKeepsChangingNeitherStarvesNorUnsettlesAPattern(t *testing.T) {
	h := newHarness(t, quiet(), "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")
	h.AddTopic("open", 1)
	h.AddTopic("secret", 1)
	for _, id := range []string{"first", "second"} {
		join := newHeartbeat(id, joinEpoch)
		join.SubscribedTopicRegex = new(".*")
		h.beat(join)
	}
	var version uint64
	due := func(id string) (review *Review) {
		version++
		h.Do(func(s *coord.Step) { review = h.Machine.DueReview(s, id, version) })
		return review
	}
	settle := func(review *Review, id string, allowed ...string) {
		t.Helper()
		h.Do(func(s *coord.Step) { h.Machine.Settle(s, review, id, slices.Clone(allowed)) })
		if got := h.Machine.patterns[".*"].topics; !slices.Equal(got, allowed) {
			t.Fatalf("the pattern has %v, want %v", got, allowed)
		}
	}
	slow := due("first")
	due("second")
	settle(slow, "first", "open")
	if due("second") != nil {
		t.Fatal("another member's rights took over")
	}
	settle(due("first"), "first", "open", "secret")
	h.beat(newHeartbeat("first", -1))
	settle(due("second"), "second", "secret")
}
