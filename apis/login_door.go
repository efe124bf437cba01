package apis

import (
	"crypto/x509"
	"log/slog"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
)

// Door is how the clients of one listener say who they are. A listener without one is plaintext.
type Door struct {
	Protocol string // PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL
	// Certificate gives the principal of a verified client certificate. It is nil without TLS.
	Certificate func(*x509.Certificate) (auth.Principal, error)

	// Mechanisms is empty unless clients must log in, and the rest is then unused.
	Mechanisms map[string]sasl.Mechanism
	// MaxSession is how long a login lasts, by mechanism. Without an entry, or with 0, it has no bound.
	MaxSession map[string]time.Duration
	// MaxFrameBytes and Deadline hold until a connection's first login.
	MaxFrameBytes int
	Deadline      time.Duration
	// FailureDelay is how long the news of a failed login is held back.
	FailureDelay time.Duration

	// Logger hears of failed logins, also those by certificate.
	Logger *slog.Logger
}
