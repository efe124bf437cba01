// Package regex bounds the cost of the regular expressions with which clients select topics and transactional ids.
package regex

import (
	"errors"
	"iter"
	"math"
	"regexp"
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

const (
	maxBytes = math.MaxInt16 // what a record can hold
	maxParts = 40_000        // characters and operators, with counted repetitions written out
	// maxWork bounds an expression's optional parts times the bytes that it is matched against: a few seconds at most.
	maxWork = 100_000_000
)

// Expression is an RE2 expression for whole names. It is for one goroutine.
type Expression struct {
	text            string
	parts, optional int
	compiled        *regexp.Regexp // at the first match
}

// Parse refuses with INVALID_REGULAR_EXPRESSION what is not RE2, or is too large.
func Parse(text string) (*Expression, error) {
	if len(text) > maxBytes {
		return nil, refuse("The regular expression has %d bytes; the limit is %d.", len(text), maxBytes)
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if problem, failed := errors.AsType[*syntax.Error](err); failed {
		return nil, refuse("%.255q is not a valid RE2 regular expression: %s.", text, problem.Code)
	}
	parts, optional := measure(parsed)
	if parts > maxParts {
		return nil, refuse("The regular expression has %d parts with its repetitions written out; the limit is %d.",
			parts, maxParts)
	}
	return &Expression{text: text, parts: parts, optional: optional}, nil
}

func refuse(format string, args ...any) error {
	return wire.Errorf(kerr.InvalidRegularExpression, format, args...)
}

// measure counts the parts that can be left out apart, since each adds a path that a match must follow. So a list of a
// thousand names is cheap, and (.?){1000} is not.
func measure(re *syntax.Regexp) (parts, optional int) {
	if parts = 1; re.Op == syntax.OpLiteral {
		parts = len(re.Rune)
	}
	for _, sub := range re.Sub {
		subParts, subOptional := measure(sub)
		parts, optional = parts+subParts, optional+subOptional
	}
	times := max(1, re.Min, re.Max)
	switch parts, optional = parts*times, optional*times; re.Op {
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat, syntax.OpEmptyMatch:
		optional++
	}
	return parts, optional
}

// CheckCost refuses an expression that would take too long to match against some names.
func (e *Expression) CheckCost(names iter.Seq[string]) error {
	work := 0
	for name := range names {
		if work += e.optional * len(name); work > maxWork {
			return refuse("The regular expression has %d optional or repeated parts, too many for so many names. "+
				"Simplify it.", e.optional)
		}
	}
	return nil
}

// Matches asks for the whole name. Wrapping the expression in anchors would not do: \Q quotes to its end.
func (e *Expression) Matches(name string) bool {
	if e.compiled == nil {
		e.compiled = regexp.MustCompile(e.text)
		e.compiled.Longest()
	}
	return len(e.compiled.FindString(name)) == len(name)
}

// Footprint is about what the expression takes in memory once it is compiled.
func (e *Expression) Footprint() int { return 1024 + len(e.text) + 48*(e.parts+e.optional) }

func (e *Expression) String() string { return e.text }
