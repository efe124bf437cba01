package oauth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
)

const (
	maxTokenBytes     = 64 << 10
	maxPrincipalBytes = 4096
)

// claims is the part of a token that is checked.
type claims struct {
	Issuer    string           `json:"iss"`
	Audience  jwt.Audience     `json:"aud"`
	Expiry    *jwt.NumericDate `json:"exp"`
	NotBefore *jwt.NumericDate `json:"nbf"`
}

func (s *Server) verify(ctx context.Context, token string) (*sasl.Login, *sasl.Failure) {
	payload, err := s.signedPayload(ctx, token)
	if err != nil {
		return nil, &sasl.Failure{Reason: err}
	}
	var standard claims
	var all map[string]any
	if json.Unmarshal(payload, &standard) != nil || json.Unmarshal(payload, &all) != nil {
		return nil, &sasl.Failure{Reason: errors.New("the token's claims are malformed")}
	}
	name, err := s.principalName(all)
	if err != nil {
		return nil, &sasl.Failure{Reason: err}
	}
	now := time.Now()
	if err := s.checkClaims(standard, now); err != nil {
		return nil, &sasl.Failure{Claimed: name, Reason: err}
	}
	expires := standard.Expiry.Time()
	if !expires.After(now) {
		// Only the skew let it in, and its session would be over before it began.
		expires = expires.Add(s.settings.ClockSkew)
	}
	return &sasl.Login{Principal: auth.User(name), Expires: expires}, nil
}

// signedPayload takes nothing from the token's header but the algorithm and the id of a key of the issuer.
func (s *Server) signedPayload(ctx context.Context, token string) ([]byte, error) {
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("the token is over %d bytes", maxTokenBytes)
	}
	algorithms := []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if other, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, fmt.Errorf("the token's algorithm is %.20q, not RS256, RS384, RS512 or ES256", other.Got)
	} else if err != nil {
		return nil, errors.New("the token is not a signed JWT") // the cause may quote it
	}
	header := signed.Signatures[0].Header
	keys, err := s.keys.find(ctx, header.KeyID)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	return nil, fmt.Errorf("the token's %s signature is not by the issuer's key %.100q", header.Algorithm, header.KeyID)
}

func (s *Server) principalName(all map[string]any) (string, error) {
	claim := s.settings.PrincipalClaim
	if value := all[claim]; (value == nil || value == "") && s.settings.FallbackClaim != "" {
		claim = s.settings.FallbackClaim
	}
	name, _ := all[claim].(string)
	if strings.TrimSpace(name) == "" || len(name) > maxPrincipalBytes {
		return "", fmt.Errorf("the token's claim %q is not a name of 1 to %d bytes", claim, maxPrincipalBytes)
	}
	return name, nil
}

func (s *Server) checkClaims(c claims, now time.Time) error {
	switch want := s.settings; {
	case c.Issuer != want.Issuer:
		return fmt.Errorf("the token's issuer is %.200q, not %q", c.Issuer, want.Issuer)
	case len(want.Audiences) > 0 && !slices.ContainsFunc(want.Audiences, c.Audience.Contains):
		return fmt.Errorf("the token's audience %.200q is none of %q", strings.Join(c.Audience, ","), want.Audiences)
	case c.Expiry == nil:
		return errors.New("the token has no expiry")
	case !now.Add(-want.ClockSkew).Before(c.Expiry.Time()):
		return fmt.Errorf("the token expired at %s", c.Expiry.Time().UTC().Format(time.RFC3339))
	case c.NotBefore != nil && now.Add(want.ClockSkew).Before(c.NotBefore.Time()):
		return fmt.Errorf("the token is not valid before %s", c.NotBefore.Time().UTC().Format(time.RFC3339))
	}
	return nil
}
