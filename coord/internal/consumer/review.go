package consumer

import (
	"slices"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/config"
)

// A Review asks which of a pattern's matches a member may describe. An authorizer may block, so the answer is found
// outside the step, by the heartbeat that finds the review due. As in Kafka, that member's rights then hold for all
// who use the same expression. Reviews are not stored: a new coordinator makes its own.
type Review struct {
	// Topics never changes, and may be read outside the step.
	Topics []string

	expression string
	version    uint64 // the authorizer's
	reviewer   string // the member that has settled it, if one has
}

func needsReviews(s *coord.Step) bool {
	return s.Settings.Broker.Security.Authorizer != config.NoAuthorizer
}

// DueReview returns the review that a member's pattern awaits, or nil.
func (g *Group) DueReview(s *coord.Step, memberID string, authorizerVersion uint64) *Review {
	m := g.members[memberID]
	if m == nil || !needsReviews(s) {
		return nil
	}
	p := g.patterns[m.subscription.pattern]
	if p == nil {
		return nil
	}
	switch last := p.review; {
	case last == nil:
		p.review = &Review{Topics: p.matches(s.Image), expression: p.String(), version: authorizerVersion}
	case last.reviewer == "":
	case last.version == authorizerVersion, last.reviewer != memberID && g.uses(last.reviewer, p):
		// A version may change all the time, and members whose rights differ would then never stop rebalancing.
		return nil
	default:
		p.review = &Review{Topics: last.Topics, expression: last.expression, version: authorizerVersion}
	}
	return p.review
}

func (g *Group) uses(memberID string, p *pattern) bool {
	m := g.members[memberID]
	return m != nil && m.subscription.pattern == p.String()
}

// Settle gives a pattern those of a review's topics that a member is allowed, unless another review has overtaken it.
func (g *Group) Settle(s *coord.Step, review *Review, memberID string, allowed []string) {
	p := g.patterns[review.expression]
	if p == nil || p.review != review || review.reviewer != "" {
		return
	}
	review.reviewer = memberID
	allowed = slices.DeleteFunc(allowed, func(name string) bool { return s.Image.Topic(name) == nil })
	if !slices.Equal(allowed, p.topics) {
		g.storePattern(s, review.expression, allowed)
		g.rebalance(s, "a regular expression matches other topics that its member may describe")
	}
}
