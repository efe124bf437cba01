package consumer

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

func TestAMatcherAgreesWithPackageRegexp(t *testing.T) {
	parts := rapid.SampledFrom([]string{
		"a", "b", "A", "-", ".", ".*", "[ab]", "[^a]", `\w`, `\b`, `\B`, "^", "$", "|", "*", "+", "?", "{2}", "{0,2}",
		"(a|b-)", "(a*)", "(|b)", "(?i)", "(?s)", "(?m)", `\Q.`, `[^\x00-\x{10FFFF}]`,
	})
	expressions := rapid.Map(rapid.SliceOfN(parts, 1, 5), func(all []string) string { return strings.Join(all, "") }).
		Filter(func(expression string) bool { return checkPattern(expression) == nil })
	names := []string{""}
	for i := 0; len(names[i]) < 4; i++ {
		for _, next := range "abA-." {
			names = append(names, names[i]+string(next))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		expression := expressions.Draw(t, "expression")
		m, reference := newMatcher(expression), regexp.MustCompile(expression)
		reference.Longest()
		for _, name := range names[1:] {
			if want := reference.FindString(name) == name; m.matches(name) != want {
				t.Fatalf("on %q: want %t", name, want)
			}
		}
	})
}

func TestAnExpressionIsRefusedForItsCostAndNotItsLength(t *testing.T) {
	h := newHarness(t, quiet())
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprintf("%d-%s", i, strings.Repeat("x", 100)))
		h.AddTopic(names[i], 1)
	}
	req := newHeartbeat("m", joinEpoch)
	req.SubscribedTopicRegex = new(strings.Repeat("(.?){1000}", 9)) // within maxPatternSize
	if resp := h.beat(req); resp.ErrorCode != kerr.InvalidRegularExpression.Code || h.Machine.Exists() {
		t.Fatalf("a costly expression got code %d", resp.ErrorCode)
	}
	req.SubscribedTopicRegex = new(strings.Join(names, "|"))
	if resp := h.beat(req); resp.ErrorCode != 0 || len(assignedBy(resp)) != len(names) {
		t.Fatalf("a list of names got %+v", resp)
	}
}
