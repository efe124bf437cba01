// Package dial secures the connections that a node or a command opens: first TLS, then a SASL login.
package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/auth/kerberos"
	"github.com/klamm-io/klamm/internal/auth/oauth"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// patience bounds each wait for the other end, so that a frozen node is noticed as soon as without security.
	patience = 3 * time.Second
	// securingTime bounds the whole, which may include a visit to an issuer of tokens or tickets.
	securingTime = 20 * time.Second
)

// A Dialer holds one set of credentials. Any goroutine may use it.
type Dialer struct {
	certs     *certs.Source  // nil without TLS
	mechanism sasl.Mechanism // nil without SASL
}

// New reads the stores, and makes no connection. The caller closes the dialer.
func New(settings config.PeerSecurity, logger *slog.Logger) (d *Dialer, err error) {
	d = &Dialer{}
	if settings.TLS != nil {
		if d.certs, err = certs.Open(settings.TLS, logger); err != nil {
			return nil, err
		}
	}
	if settings.Mechanism != "" {
		mechanism, err := newMechanism(settings, logger)
		if err != nil {
			d.Close()
			return nil, err
		}
		d.mechanism = mechanism
	}
	return d, nil
}

func newMechanism(settings config.PeerSecurity, logger *slog.Logger) (sasl.Mechanism, error) {
	options := settings.Login.Options
	login := scram.Auth{
		User: options["username"], Pass: options["password"], IsToken: strings.EqualFold(options["tokenauth"], "true"),
	}
	switch settings.Mechanism {
	case config.OAuthBearer:
		return oauth.NewClient(settings.OAuth, logger)
	case config.GSSAPI:
		return kerberos.NewClient(settings.Kerberos, settings.Login)
	case config.ScramSHA256:
		return login.AsSha256Mechanism(), nil
	case config.ScramSHA512:
		return login.AsSha512Mechanism(), nil
	default:
		return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism(), nil
	}
}

// Certificates returns the source of the dialer's stores, or nil without TLS.
func (d *Dialer) Certificates() *certs.Source { return d.certs }

// SASL returns the mechanisms for kgo.SASL: one, or none.
func (d *Dialer) SASL() []sasl.Mechanism {
	if d.mechanism == nil {
		return nil
	}
	return []sasl.Mechanism{d.mechanism}
}

// Encrypt puts TLS on a connection, if the dialer has it. The handshake comes with the first use.
func (d *Dialer) Encrypt(socket net.Conn, address string) net.Conn {
	if d.certs == nil {
		return socket
	}
	host, _, _ := net.SplitHostPort(address) // it has been dialled, and no certificate is valid for an empty host
	return &secureSocket{tls.Client(newReadAhead(socket), d.certs.Client(host))}
}

// Secure returns a connection that is past its handshake and its login. After an error the caller closes the socket.
func (d *Dialer) Secure(ctx context.Context, socket net.Conn, address string) (net.Conn, error) {
	if d.certs == nil && d.mechanism == nil {
		return socket, nil
	}
	ctx, cancel := context.WithTimeout(ctx, securingTime)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() }) // the context's error says more
	secured := d.Encrypt(socket, address)
	err := d.negotiate(ctx, secured, address)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	return secured, err
}

func (d *Dialer) negotiate(ctx context.Context, socket net.Conn, address string) error {
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if secure, ok := socket.(*secureSocket); ok {
		if err := secure.Handshake(); err != nil {
			return explain(err)
		}
	}
	if d.mechanism != nil {
		if err := logIn(ctx, socket, d.mechanism, address); err != nil {
			return fmt.Errorf("logging in by %s: %w", d.mechanism.Name(), err)
		}
	}
	return socket.SetDeadline(time.Time{})
}

// Close is for when no more connections will be opened. Those that are open stay so.
func (d *Dialer) Close() {
	if d.certs != nil {
		d.certs.Close()
	}
	if client, ok := d.mechanism.(*oauth.Client); ok {
		client.Stop()
	}
}
