package consumer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestACostlyExpressionNeverReachesTheGroup(t *testing.T) {
	h := newHarness(t, quiet())
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprintf("%d-%s", i, strings.Repeat("x", 100)))
		h.AddTopic(names[i], 1)
	}
	req := newHeartbeat("m", joinEpoch)
	req.SubscribedTopicRegex = new(strings.Repeat("(.?){1000}", 9))
	if resp := h.beat(req); resp.ErrorCode != kerr.InvalidRegularExpression.Code || h.Machine.Exists() {
		t.Fatalf("a costly expression got code %d", resp.ErrorCode)
	}
	req.SubscribedTopicRegex = new(strings.Join(names, "|"))
	if resp := h.beat(req); resp.ErrorCode != 0 || len(assignedBy(resp)) != len(names) {
		t.Fatalf("a list of names got %+v", resp)
	}
}
