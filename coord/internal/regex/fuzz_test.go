package regex_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord/internal/regex"
)

func FuzzParse(f *testing.F) {
	f.Add(`orders-(eu|us)\.[0-9]{1,3}`, "orders-eu.12")
	f.Add(`(?i)a|ab.*?`, "ABC")
	f.Fuzz(func(t *testing.T, text, name string) {
		parsed, err := regex.Parse(text)
		if err != nil {
			if !errors.Is(err, kerr.InvalidRegularExpression) {
				t.Fatal(err)
			}
			return
		}
		got := parsed.Matches(name)
		anchored, err := regexp.Compile(`\A(?:` + text + `)\z`)
		// No topic has an empty name, and \Q would quote the anchor.
		if err == nil && name != "" && !strings.Contains(text, `\Q`) && got != anchored.MatchString(name) {
			t.Fatalf("%q matches %q: %v", text, name, got)
		}
	})
}
