package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	franzsasl "github.com/twmb/franz-go/pkg/sasl"
	franzoauth "github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/config"
)

// Client logs a node or a command in. Any goroutine may call it.
type Client struct {
	franzsasl.Mechanism
	source *endpoint.Endpoint
	grant  clientcredentials.Config
	logger *slog.Logger

	// turn is held while the fields below are used, so that many logins at once ask for one token.
	turn             chan struct{}
	token            string
	renewAt, expires time.Time
}

// NewClient asks for no token until the first login.
func NewClient(settings config.OAuth, logger *slog.Logger) (*Client, error) {
	source, err := endpoint.Open(settings.TokenURL, settings.TLS, issuerTimeout, logger)
	if err != nil {
		return nil, fmt.Errorf("sasl.oauthbearer.token.endpoint.url: %w", err)
	}
	return newClient(source, settings, logger), nil
}

func newClient(source *endpoint.Endpoint, settings config.OAuth, logger *slog.Logger) *Client {
	c := &Client{source: source, logger: logger, turn: make(chan struct{}, 1)}
	c.grant = clientcredentials.Config{
		ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, Scopes: strings.Fields(settings.Scope),
		TokenURL: settings.TokenURL,
	}
	c.Mechanism = franzoauth.Oauth(func(ctx context.Context) (franzoauth.Auth, error) {
		token, err := c.currentToken(ctx)
		if err != nil {
			return franzoauth.Auth{}, fmt.Errorf("getting an OAuth token from %s: %w", source, err)
		}
		return franzoauth.Auth{Token: token, Extensions: settings.Extensions}, nil
	})
	return c
}

// Stop is for after the last login. It is not named Close, or each kgo client that shares the mechanism would call it.
func (c *Client) Stop() { c.source.Close() }

func (c *Client) currentToken(ctx context.Context) (string, error) {
	if c.source.IsFile() {
		token, err := c.source.Get(ctx) // each time, because another program renews it
		return strings.TrimSpace(string(token)), err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if time.Now().Before(c.renewAt) {
		return c.token, nil
	}
	if err := c.renew(ctx); err != nil {
		if !time.Now().Before(c.expires) {
			return "", err
		}
		c.logger.Warn("Cannot renew the OAuth token; the old one is still valid", "url", c.source.String(), "error", err)
		c.renewAt = time.Now().Add(time.Until(c.expires) / 2)
	}
	return c.token, nil
}

// renew keeps a token for four fifths of its life, as Kafka does. One of unknown life serves one login.
func (c *Client) renew(ctx context.Context) error {
	token, err := c.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, c.source.Client()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer is left out, since an issuer may echo the request.
		return fmt.Errorf("%w, with error %.40q", endpoint.StatusError(refusal.Response.StatusCode), refusal.ErrorCode)
	} else if err != nil {
		return endpoint.Cause(err)
	}
	c.token, c.expires = token.AccessToken, token.Expiry
	c.renewAt = time.Now().Add(time.Until(token.Expiry) / 5 * 4)
	return nil
}
