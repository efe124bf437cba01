package consumer

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/regex"
	"github.com/klamm-io/klamm/internal/meta"
)

// A pattern is a regular expression that members subscribe with.
type pattern struct {
	*regex.Expression
	topics []string // that it matches, sorted
	// review is the latest check of its matches against an authorizer, or nil if it needs a new one.
	review *Review
}

func newPattern(text string) (*pattern, error) {
	expression, err := regex.Parse(text)
	return &pattern{Expression: expression}, err
}

// resolve lists the topics that the pattern should have. With an authorizer only a review adds any.
func (p *pattern) resolve(s *coord.Step) []string {
	names := p.matches(s.Image)
	if needsReviews(s) {
		p.review = nil
		names = slices.DeleteFunc(names, func(name string) bool { return !inSorted(p.topics, name) })
	}
	return names
}

func (p *pattern) matches(image *meta.Image) []string {
	var names []string
	for topic := range image.Topics() {
		if p.Matches(topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// changes lists, in order, those of the topics that enter or leave the pattern's list.
func (p *pattern) changes(s *coord.Step, topics map[string]bool) []string {
	var changed []string
	for name := range topics {
		switch had, has := inSorted(p.topics, name), p.Matches(name) && s.Image.Topic(name) != nil; {
		case has && !had && needsReviews(s):
			p.review = nil
		case has != had:
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// toggle returns the names that are in just one of two sorted lists.
func toggle(a, b []string) []string {
	inBoth := func(name string) bool { return inSorted(a, name) && inSorted(b, name) }
	names := slices.DeleteFunc(slices.Concat(a, b), inBoth)
	slices.Sort(names)
	return names
}

// rematchAll resolves every pattern again, and reports whether any has come out differently.
func (g *Group) rematchAll(s *coord.Step) (changed bool) {
	for _, p := range g.sortedPatterns() {
		if topics := p.resolve(s); !slices.Equal(topics, p.topics) {
			g.storePattern(s, p.String(), topics)
			changed = true
		}
	}
	return changed
}

// syncPatterns resolves the patterns that are new, and deletes those that no member uses any more.
func (g *Group) syncPatterns(s *coord.Step) {
	for _, p := range g.sortedPatterns() {
		if g.patternUsers[p.String()] == 0 {
			s.Write(g.namedKey(patternKey, p.String()), nil)
		}
	}
	for expression := range g.patternUsers {
		if g.patterns[expression] == nil {
			p, _ := newPattern(expression) // the member's record has been replayed, so it parses
			g.storePattern(s, expression, p.resolve(s))
		}
	}
}

func (g *Group) storePattern(s *coord.Step, expression string, topics []string) {
	s.Write(g.namedKey(patternKey, expression), resolution{topics, int64(s.Image.Index), s.Now.UnixMilli()}.encode())
}

func (g *Group) sortedPatterns() []*pattern {
	var patterns []*pattern
	for _, expression := range slices.Sorted(maps.Keys(g.patterns)) {
		patterns = append(patterns, g.patterns[expression])
	}
	return patterns
}
