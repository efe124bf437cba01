package regex_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord/internal/regex"
)

func TestAnExpressionMatchesWholeNames(t *testing.T) {
	for text, want := range map[string]bool{"a|a.b": true, `\Qa.b`: true, "a.*?": true, "a": false, `\.b`: false, "x*": false} {
		if e, err := regex.Parse(text); err != nil || e.Matches("a.b") != want {
			t.Errorf("%s on a.b: want %t, and got the error %v", text, want, err)
		}
	}
}

func TestAnExpressionIsRefusedForItsCostAndNotItsLength(t *testing.T) {
	var names []string
	for i := range 100_000 {
		names = append(names, fmt.Sprintf("team.orders-%d.events", i))
	}
	var refused error = kerr.InvalidRegularExpression
	for text, want := range map[string]error{
		strings.Join(names[500:1500], "|"): nil,
		`(team|x)\..*-[0-9]{1,200}\.\w+`:   nil,
		"(.?){1000}":                       refused,
		strings.Repeat("(|.)", 1000):       refused,
		strings.Repeat("a{1000}", 41):      refused,
		strings.Repeat("a", 1<<15):         refused,
		"(?=a)":                            refused,
	} {
		e, err := regex.Parse(text)
		if err == nil {
			err = e.CheckCost(slices.Values(names))
		}
		if !errors.Is(err, want) {
			t.Errorf("%.40s: got %v, want %v", text, err, want)
		}
	}
}
