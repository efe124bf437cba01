package apis

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/netio"
)

// maxClaimRunes is how much of a stranger's words reaches the log and the audit trail.
const maxClaimRunes = 256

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

// entrance is a door in use.
type entrance struct {
	*Door
	offered            []string // the mechanisms' names
	first, again       loginCounts
	expiredConnections *metrics.Counter
}

type loginCounts struct {
	successful, failed *metrics.Counter
}

// newEntrances leaves plaintext listeners out.
func newEntrances(doors map[string]*Door, set *metrics.Set) map[string]*entrance {
	entrances := map[string]*entrance{}
	for listener, door := range doors {
		if door == nil || door.Protocol == config.Plaintext && len(door.Mechanisms) == 0 {
			continue
		}
		counter := func(name string) *metrics.Counter {
			return set.GetOrCreateCounter(fmt.Sprintf("kafka_server_socket_server_metrics_%s{listener=%q}", name, listener))
		}
		counts := func(of string) loginCounts {
			return loginCounts{counter("successful_" + of + "_total"), counter("failed_" + of + "_total")}
		}
		entrances[listener] = &entrance{
			Door:               door,
			offered:            slices.Sorted(maps.Keys(door.Mechanisms)),
			first:              counts("authentication"),
			again:              counts("reauthentication"),
			expiredConnections: counter("expired_connections_killed_count"),
		}
	}
	return entrances
}

func (d *Door) demandsLogin() bool {
	return len(d.Mechanisms) > 0 || strings.HasPrefix(d.Protocol, "SASL")
}

// anonymous is a client that has proved nothing, or nothing yet.
func (s *Server) anonymous(conn *netio.Conn) *auth.Identity {
	who := &auth.Identity{
		Principal: auth.Anonymous(), Address: conn.Remote().Addr().Unmap(),
		Listener: conn.Listener(), Protocol: config.Plaintext,
	}
	if door := s.entrances[who.Listener]; door != nil {
		who.Protocol = door.Protocol
	}
	return who
}

// HandshakeFailed is for netio, which logs the failure itself.
func (s *Server) HandshakeFailed(conn *netio.Conn, reason error) {
	if door := s.entrances[conn.Listener()]; door != nil {
		s.recordFailure(door.first, auth.Event{Who: s.anonymous(conn), Reason: clip(reason.Error())})
	}
}

func (s *Server) recordFailure(counts loginCounts, event auth.Event) {
	counts.failed.Inc()
	if event.Kind = auth.LoginFailed; s.guard.Auditor().Wants(event.Kind) {
		s.guard.Auditor().Record(event)
	}
}

// reportFailure counts, logs and audits a failed login. The logger holds repeats back.
func (s *session) reportFailure(api, clientID string, reason error) {
	who := s.server.anonymous(s.conn)
	who.Mechanism = s.login.mechanism
	if failure, ok := errors.AsType[*sasl.Failure](reason); ok && failure.Claimed != "" {
		who.Principal = auth.User(clip(failure.Claimed))
	}
	event := auth.Event{Who: who, API: api, ClientID: clip(clientID), Reason: clip(reason.Error())}
	s.server.recordFailure(s.login.counts(), event)
	s.login.door.Logger.Warn("A login failed", "listener", who.Listener, "client", s.conn.Remote(),
		"mechanism", who.Mechanism, "claimed", who.Principal.String(), "reason", event.Reason)
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxClaimRunes, text) }
