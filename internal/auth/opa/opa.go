// Package opa is an authorizer that asks Open Policy Agent.
package opa

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// retryAfter is how long a failure denies before the agent is asked again.
	retryAfter = time.Second
	// versionLife is how long a connection may go on using an answer that has expired here.
	versionLife = 250 * time.Millisecond
	// maxNameBytes is the longest name that the agent is asked about. No resource has a longer one.
	maxNameBytes = math.MaxInt16
)

// Authorizer is an auth.Authorizer. Whatever the agent has not allowed is denied.
type Authorizer struct {
	agent    *endpoint.Endpoint
	settings config.OPA
	logger   *slog.Logger
	started  time.Time
	answers  cache
	asking   singleflight.Group
	calls    chan struct{} // holds a token for each call in flight
	// downUntil is a time since the start. Without it, a request for many topics would wait out a timeout for each.
	downUntil atomic.Int64
	lifetime  context.Context
	stop      context.CancelFunc
}

// New does not need the agent to be up.
func New(settings config.OPA, logger *slog.Logger) (*Authorizer, error) {
	agent, err := endpoint.Open(settings.URL, settings.TLS, settings.Timeout, logger)
	if err != nil {
		return nil, fmt.Errorf("opa.authorizer.url: %w", err)
	}
	return newAuthorizer(agent, settings, logger.With("url", agent.String())), nil
}

func newAuthorizer(agent *endpoint.Endpoint, settings config.OPA, logger *slog.Logger) *Authorizer {
	a := &Authorizer{
		agent: agent, settings: settings, logger: logger, started: time.Now(),
		answers: cache{limit: settings.CacheSize, entries: map[question]answer{}},
		calls:   make(chan struct{}, endpoint.MaxCalls),
	}
	a.lifetime, a.stop = context.WithCancel(context.Background())
	return a
}

// Close ends the calls in flight, which are denied.
func (a *Authorizer) Close() {
	a.stop()
	a.agent.Close()
}

// Version follows the clock, because the policy may change at any time and answers expire one by one.
func (a *Authorizer) Version() uint64 { return uint64(a.now()/versionLife) + 1 }

func (a *Authorizer) now() time.Duration { return time.Since(a.started) }

// Try answers from the cache.
func (a *Authorizer) Try(who *auth.Identity, action auth.Action) (allowed, known bool) {
	return a.recall(newQuestion(who, action))
}

// Ask calls the agent unless the cache has the answer.
func (a *Authorizer) Ask(ctx context.Context, who *auth.Identity, action auth.Action) bool {
	return a.ask(ctx, newQuestion(who, action))
}

// AllowsAny asks about the empty prefix.
func (a *Authorizer) AllowsAny(
	ctx context.Context, who *auth.Identity, operation kmsg.ACLOperation, resource kmsg.ACLResourceType,
) bool {
	q := newQuestion(who, auth.Action{Operation: operation, Resource: resource})
	q.pattern = kmsg.ACLResourcePatternTypePrefixed
	return a.ask(ctx, q)
}

func (a *Authorizer) recall(q question) (allowed, known bool) {
	now := a.now()
	if allowed, known = a.answers.get(q, now); known {
		return allowed, true
	}
	return false, len(q.action.Name) > maxNameBytes || now < time.Duration(a.downUntil.Load())
}

func (a *Authorizer) ask(ctx context.Context, q question) bool {
	if allowed, known := a.recall(q); known {
		return allowed
	}
	q = q.owned()
	input := q.input()
	// The call is not tied to this caller's context, for others may be waiting for it.
	decided := a.asking.DoChan(string(input), func() (any, error) { return a.decide(q, input), nil })
	select {
	case result := <-decided:
		return result.Val == true
	case <-ctx.Done():
		return false
	}
}

func (a *Authorizer) decide(q question, input []byte) bool {
	select {
	case a.calls <- struct{}{}:
		defer func() { <-a.calls }()
	case <-time.After(a.settings.Timeout):
		a.logger.Warn("denying, because too many calls to OPA are in flight", "limit", cap(a.calls))
		return false
	}
	if allowed, known := a.recall(q); known {
		return allowed
	}
	body, err := a.agent.Post(a.lifetime, input)
	if _, refused := errors.AsType[endpoint.StatusError](err); err != nil && !refused {
		a.downUntil.Store(int64(a.now() + retryAfter))
		a.logger.Error("denying all that is not cached, because OPA does not answer", "error", err)
		return false
	}
	// A policy that fails on one input denies that one alone.
	allowed, life := false, a.settings.CacheExpiry
	if err == nil {
		allowed, err = parseDecision(body)
	}
	if err != nil {
		life = min(life, retryAfter)
		a.logger.Error("denying, because OPA gave no decision", "error", err)
	}
	a.answers.put(q, answer{allowed, a.now() + life})
	return allowed
}

func parseDecision(body []byte) (bool, error) {
	var fields map[string]json.RawMessage // a struct would take "Result" too
	err := json.Unmarshal(body, &fields)
	switch result := string(fields["result"]); {
	case err == nil && (result == "true" || result == "false"):
		return result == "true", nil
	case err == nil && (result == "" || result == "null"):
		return false, errors.New("the result is undefined: the policy is not loaded, or its rule has no default")
	}
	return false, errors.New("the result is neither true nor false")
}
