// Package oauth is SASL OAUTHBEARER (RFC 7628). A listener checks signed JWTs against the keys that their issuer
// publishes, and a client gets them with the client credentials grant.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

// invalidToken is all that a client hears of why its token was refused.
const invalidToken = `{"status":"invalid_token"}`

// Server is the mechanism of one listener.
type Server struct {
	settings config.OAuth
	keys     *keyring
}

// NewServer starts to fetch the issuer's keys. It neither waits for them nor fails without them.
func NewServer(settings config.OAuth, logger *slog.Logger) (*Server, error) {
	source, err := endpoint.Open(settings.KeysURL, settings.TLS, issuerTimeout, logger)
	if err != nil {
		return nil, fmt.Errorf("sasl.oauthbearer.jwks.endpoint.url: %w", err)
	}
	return &Server{settings, startKeyring(source, settings, logger)}, nil
}

// Close stops fetching keys.
func (s *Server) Close() { s.keys.close() }

// Begin returns the server itself, because a login takes one step.
func (s *Server) Begin() sasl.Exchange { return s }

// Step answers a token that it refuses with both a failure and the challenge that RFC 7628 sends ahead of one.
func (s *Server) Step(ctx context.Context, fromClient []byte) ([]byte, *sasl.Login, error) {
	message, err := parseMessage(string(fromClient))
	if err != nil {
		return nil, nil, &sasl.Failure{Reason: err}
	}
	login, failure := s.verify(ctx, message.token)
	if failure == nil && message.authorizationID != "" && message.authorizationID != login.Principal.Name {
		failure = &sasl.Failure{
			Claimed: login.Principal.Name,
			Reason:  errors.New("the authorization id is not the token's principal"),
		}
	}
	if failure != nil {
		failure.Told = invalidToken
		return []byte(invalidToken), nil, failure
	}
	return []byte{}, login, nil
}

// Verify checks a bearer token. Its error is a *sasl.Failure. It waits for new keys if the token's is unknown.
func (s *Server) Verify(ctx context.Context, token string) (*sasl.Login, error) {
	login, failure := s.verify(ctx, token)
	if failure != nil {
		return nil, failure
	}
	return login, nil
}
