package config

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metricsKey, intervalKey, matchKey = "metrics", "interval.ms", "match"

	// DefaultPushInterval is also the longest that a client is told to wait, whatever its subscriptions say.
	DefaultPushInterval = 5 * time.Minute

	// The limits on all of one subscription's match. Steps are its characters and operators, with counted repetitions
	// written out.
	maxMatchBytes, maxMatchSteps = 4096, 5000
)

// Selector is a fact about a client that a subscription can match.
type Selector int

// The selectors.
const (
	ByInstanceID Selector = iota
	ByClientID
	BySoftwareName
	BySoftwareVersion
	BySourceAddress
	BySourcePort
)

var selectorNames = [...]string{
	"client_instance_id", "client_id", "client_software_name", "client_software_version",
	"client_source_address", "client_source_port",
}

func (s Selector) String() string { return selectorNames[s] }

// ClientFacts has a value for each Selector.
type ClientFacts [len(selectorNames)]string

// listOfAny takes any text for an item.
func listOfAny(item string) kind {
	return listOf(kind{allowed: item, clean: func(s string) (string, bool) { return s, true }})
}

var subscriptionSettings = catalog{
	{name: intervalKey, kind: intBetween(100, 3_600_000), initial: fmt.Sprint(DefaultPushInterval.Milliseconds()),
		combined: true,
		doc:      "How often a client pushes. The shortest of its subscriptions counts, and none longer than the default."},
	{name: matchKey, kind: listOfAny("a selector, = and an RE2 expression"), combined: true,
		doc: "Which clients are asked: those whose values all match in whole. The selectors are " +
			strings.Join(selectorNames[:], ", ") + "."},
	{name: metricsKey, kind: listOfAny("the start of a name, or *"), combined: true,
		doc: "Which metrics are asked for. * stands for all."},
}

// Subscription says which clients are to push which of their metrics (KIP-714). It is immutable.
type Subscription struct {
	Metrics  []string
	Interval time.Duration
	patterns patterns
}

// patterns has one for each Selector. A nil one matches anything.
type patterns [len(selectorNames)]*regexp.Regexp

// ReadSubscription reads stored settings. It fails for those that Alter would refuse, as another release's may be.
func ReadSubscription(values map[string]string) (Subscription, error) {
	subscription := Subscription{Metrics: value(values[metricsKey]).list(), Interval: DefaultPushInterval}
	if interval, ok := subscriptionSettings.find(intervalKey).override(values); ok {
		subscription.Interval = interval.millis()
	}
	var err error
	subscription.patterns, err = compileMatch(value(values[matchKey]))
	return subscription, err
}

// Matches reports whether the subscription is for a client.
func (s *Subscription) Matches(facts *ClientFacts) bool {
	for selector, pattern := range s.patterns {
		if pattern == nil {
			continue
		}
		// Wrapping the expression in anchors would not do: \Q quotes to its end.
		if span := pattern.FindStringIndex(facts[selector]); span == nil || span[1]-span[0] < len(facts[selector]) {
			return false
		}
	}
	return true
}

// compileMatch keeps the last pattern of a selector and ignores = at the end of one, as Kafka does.
func compileMatch(match value) (compiled patterns, err error) {
	if len(match) > maxMatchBytes {
		return compiled, fmt.Errorf("want at most %d bytes", maxMatchBytes)
	}
	steps := 0
	for _, item := range match.list() {
		parts := strings.Split(strings.TrimRight(item, "="), "=")
		selector := slices.Index(selectorNames[:], strings.TrimSpace(parts[0]))
		if len(parts) != 2 || selector < 0 {
			return compiled, fmt.Errorf("%s is not a selector, = and an expression without = or a comma; the selectors are %s",
				quote(item), strings.Join(selectorNames[:], ", "))
		}
		expression := strings.TrimSpace(parts[1])
		parsed, err := syntax.Parse(expression, syntax.Perl)
		if problem, failed := errors.AsType[*syntax.Error](err); failed {
			return compiled, fmt.Errorf("%s is not an RE2 regular expression: %s", quote(expression), problem.Code)
		}
		if steps += countSteps(parsed); steps > maxMatchSteps {
			return compiled, fmt.Errorf("want at most %d characters and operators, with repetitions written out", maxMatchSteps)
		}
		compiled[selector] = regexp.MustCompile(expression)
		compiled[selector].Longest()
	}
	return compiled, nil
}

func countSteps(re *syntax.Regexp) int {
	steps := 1
	if re.Op == syntax.OpLiteral {
		steps = len(re.Rune)
	}
	for _, sub := range re.Sub {
		steps += countSteps(sub)
	}
	return steps * max(1, re.Min, re.Max)
}

// setInSubscription applies a change that has a value. The codes are Kafka's, which cannot edit these lists either.
func setInSubscription(values map[string]string, change Change) error {
	key, raw := change.Key, *change.Value
	d := subscriptionSettings.find(key)
	switch {
	case change.Op != Set:
		return clientErrorf(kerr.InvalidConfig, "%s of a subscription can only be set or deleted", quote(key))
	case d == nil:
		return clientErrorf(kerr.InvalidRequest, "unknown client metrics config name: %s; want %s, %s or %s",
			quote(key), metricsKey, intervalKey, matchKey)
	case strings.Contains(raw, ",") && len(value(raw).list()) <= strings.Count(raw, ","):
		return clientErrorf(kerr.InvalidConfig, "%v", badValue(key, raw, "want no empty item"))
	}
	cleaned, err := d.parse(key, raw)
	if err != nil {
		if _, isNumber := anyInt.clean(strings.TrimSpace(raw)); isNumber {
			return clientErrorf(kerr.InvalidRequest, "%v", err)
		}
		return clientErrorf(kerr.InvalidConfig, "%v", err)
	}
	if key == matchKey {
		if _, err := compileMatch(value(cleaned)); err != nil {
			return clientErrorf(kerr.InvalidConfig, "%v", badValue(key, raw, "%v", err))
		}
	}
	values[key] = cleaned
	return nil
}

// DescribeSubscription lists the settings of a subscription, sorted by name. One that does not exist has the defaults.
func DescribeSubscription(values map[string]string) []Entry {
	entries := make([]Entry, len(subscriptionSettings))
	for i, d := range subscriptionSettings {
		entry := Entry{Name: d.name, Value: &d.initial, Source: kmsg.ConfigSourceDefaultConfig, Type: d.kind.wire, Doc: d.doc}
		if v, ok := values[d.name]; ok {
			entry.Value, entry.Source = &v, kmsg.ConfigSourceClientMetricsConfig
			entry.Synonyms = []Synonym{{d.name, entry.Value, entry.Source}}
		}
		entries[i] = entry
	}
	return entries
}
