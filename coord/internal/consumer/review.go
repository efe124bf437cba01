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
	settled    bool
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
	switch {
	case p == nil:
		return nil
	case p.review == nil || p.review.version != authorizerVersion:
		p.review = &Review{Topics: p.matches(s.Image), expression: p.String(), version: authorizerVersion}
	case p.review.settled:
		return nil
	}
	return p.review
}

// Settle gives a pattern those of a review's topics that are allowed, unless another review has overtaken it.
func (g *Group) Settle(s *coord.Step, review *Review, allowed []string) {
	p := g.patterns[review.expression]
	if p == nil || p.review != review || review.settled {
		return
	}
	review.settled = true
	allowed = slices.DeleteFunc(allowed, func(name string) bool { return s.Image.Topic(name) == nil })
	if !slices.Equal(allowed, p.topics) {
		g.storePattern(s, review.expression, allowed)
		g.rebalance(s, "a regular expression matches other topics that its member may describe")
	}
}
