package node

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/apis"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/auth/kerberos"
	"github.com/klamm-io/klamm/internal/auth/oauth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/auth/token"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/web"
)

func (n *Node) openDoors() error {
	settings, s := n.settings.Broker, &n.security
	for i, listener := range allListeners(settings) {
		users := func() *meta.Image { return cmp.Or(s.brokerImage.Load(), &meta.Image{}) }
		if i >= len(settings.Listeners) {
			users = n.controllerUsers
		}
		pick := func(b *config.Broker) *config.TLS { return allListeners(b)[i].TLS }
		if err := n.openDoor(listener, pick, users); err != nil {
			return fmt.Errorf("listener %s: %w", listener.Name, err)
		}
	}
	return n.openHTTPDoor()
}

func allListeners(b *config.Broker) []config.Listener {
	return slices.Concat(b.Listeners, b.ControllerListeners)
}

func (n *Node) openDoor(
	listener config.Listener, pick func(*config.Broker) *config.TLS, users func() *meta.Image,
) (err error) {
	if listener.Protocol == config.Plaintext {
		return nil
	}
	door := &apis.Door{Protocol: listener.Protocol, Logger: n.loggerOf(logging.Security), Mechanisms: map[string]sasl.Mechanism{}}
	n.security.doors[listener.Name] = door
	if door.Certificate, err = n.openTLS(listener.Name, pick); err != nil || listener.SASL == nil {
		return err
	}
	logins := listener.SASL
	door.MaxSession, door.MaxFrameBytes = logins.MaxReauth, logins.MaxFrameBytes
	door.Deadline, door.FailureDelay = logins.Deadline, logins.FailureDelay
	for _, name := range logins.Mechanisms {
		if door.Mechanisms[name], err = n.openMechanism(name, logins, users); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// openTLS returns how a listener names the holder of a certificate, or nil if it has no TLS.
func (n *Node) openTLS(
	name string, pick func(*config.Broker) *config.TLS,
) (principal func(*x509.Certificate) (auth.Principal, error), _ error) {
	settings := pick(n.settings.Broker)
	if settings == nil {
		return principal, nil
	}
	rules, err := certs.ParseRules(settings.PrincipalRules)
	if err != nil {
		return nil, err
	}
	source, err := certs.OpenServer(settings, n.loggerOf(logging.Security).With("listener", name))
	if err != nil {
		return nil, err
	}
	n.onStop(source.Close)
	n.follow(name, source, pick)
	n.security.servers[name] = source.Server()
	return rules.Principal, nil
}

func (n *Node) openMechanism(name string, logins *config.SASL, users func() *meta.Image) (sasl.Mechanism, error) {
	switch name {
	case config.Plain:
		return sasl.NewPlain(logins.JAAS[name].Options), nil
	case config.GSSAPI:
		return kerberos.NewServer(logins.Kerberos, logins.JAAS[name], &n.security.replays)
	case config.OAuthBearer:
		server, err := oauth.NewServer(logins.OAuth, n.loggerOf(logging.Security))
		if err == nil {
			n.onStop(server.Close)
		}
		return server, err
	}
	scram, _ := meta.ParseMechanism(name) // the setting allows no other
	return sasl.NewSCRAM(scram, users, token.NewSigner(n.settings.Broker.Security.Tokens.Secret)), nil
}

// openHTTPDoor lets the users of the other listeners log in, but for those whose password is not enough there.
func (n *Node) openHTTPDoor() (err error) {
	settings, s := n.settings.Broker, &n.security
	s.http = web.Access{HTTP: settings.Security.HTTP, Guard: s.brokerGuard, Failed: func() {
		n.metrics.GetOrCreateCounter(
			`kafka_server_socket_server_metrics_failed_authentication_total{listener="` + web.ListenerName + `"}`).Inc()
	}}
	if !settings.IsBroker {
		s.http.Guard = s.controllerGuard
	}
	for _, listener := range settings.LoginListeners() {
		if listener.SASL == nil || listener.NeedsCertificate() {
			continue
		}
		for _, name := range listener.SASL.Mechanisms {
			switch mechanism := s.doors[listener.Name].Mechanisms[name].(type) {
			case sasl.PasswordChecker:
				s.http.Passwords = append(s.http.Passwords, mechanism)
			case *oauth.Server:
				s.http.Tokens = append(s.http.Tokens, mechanism.Verify)
			}
		}
	}
	s.http.Certificate, err = n.openHTTPTLS()
	return err
}

func (n *Node) openHTTPTLS() (func(*x509.Certificate) (auth.Principal, error), error) {
	principal, err := n.openTLS(web.ListenerName, func(b *config.Broker) *config.TLS { return b.Security.HTTP.TLS })
	if err != nil {
		return nil, fmt.Errorf("klamm.http.tls: %w", err)
	}
	return principal, nil
}
