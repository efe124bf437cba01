package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// ListenerName stands for the HTTP listener in the audit trail and in metrics.
	ListenerName = "klamm.http"
	// maxClaimBytes is how much of a user name or a reason is recorded.
	maxClaimBytes = 256
	failureDelay  = 100 * time.Millisecond
)

var (
	errNoLogin   = errors.New("log in with a password, a bearer token or a client certificate")
	errInvalid   = errors.New("the credentials are invalid")
	errExposed   = errors.New("credentials from other hosts are taken only over TLS; see klamm.http.tls")
	errForbidden = errors.New("this needs Describe on the cluster")
)

// Access is who may read what. Its logins are those of the listeners for Kafka's protocol.
type Access struct {
	config.HTTP
	Guard     *auth.Guard
	Passwords []sasl.PasswordChecker
	Tokens    []func(ctx context.Context, token string) (*sasl.Login, error)
	// Certificate gives the principal of a verified client certificate.
	Certificate func(*x509.Certificate) (auth.Principal, error)
	// Failed is called for each failed login.
	Failed func()
}

// Visible reports whether the reader may learn of a topic, a group or a transactional id.
type Visible func(resource kmsg.ACLResourceType, name string) bool

type doorman struct {
	Access
	logger *slog.Logger
}

func (d doorman) isOpen() bool { return d.Open || !d.NeedsLogin && !d.Guard.Authorizes() }

func onCluster(operation kmsg.ACLOperation) auth.Action {
	return auth.Action{Operation: operation, Resource: kmsg.ACLResourceTypeCluster, Name: auth.ClusterName}
}

// admit lets in those who may describe the cluster, and shows them the topics and groups that they may describe.
func (d doorman) admit(r *http.Request) (Visible, error) {
	if d.isOpen() {
		return func(kmsg.ACLResourceType, string) bool { return true }, nil
	}
	pass, err := d.logIn(r)
	if err != nil {
		return nil, err
	}
	if !pass.Allows(r.Context(), auth.Request{API: r.Pattern}, onCluster(kmsg.ACLOperationDescribe)) {
		return nil, errForbidden
	}
	return func(resource kmsg.ACLResourceType, name string) bool {
		return pass.Could(r.Context(), auth.Action{Operation: kmsg.ACLOperationDescribe, Resource: resource, Name: name})
	}, nil
}

// seesAll reports whether the caller may have all the metadata, as a node may.
func (d doorman) seesAll(r *http.Request) bool {
	if d.isOpen() {
		return true
	}
	pass, err := d.logIn(r)
	return err == nil && pass.Could(r.Context(), onCluster(kmsg.ACLOperationClusterAction))
}

func stranger(address string, encrypted bool) *auth.Identity {
	remote, _ := netip.ParseAddrPort(address) // one that is no IP address counts as another host
	who := &auth.Identity{
		Principal: auth.Anonymous(), Address: remote.Addr().Unmap(), Listener: ListenerName, Protocol: config.Plaintext,
	}
	if encrypted {
		who.Protocol = config.SSL
	}
	return who
}

// watchHandshake reports a certificate that was refused, of which no handler hears.
func (d doorman) watchHandshake(socket net.Conn, state http.ConnState) {
	if encrypted, ok := socket.(*tls.Conn); ok && state == http.StateClosed {
		// The handshake is over, so this only repeats its result.
		if refusal, ok := errors.AsType[*tls.CertificateVerificationError](encrypted.Handshake()); ok {
			d.report("", stranger(socket.RemoteAddr().String(), true), refusal)
		}
	}
}

func (d doorman) logIn(r *http.Request) (*auth.Pass, error) {
	who := stranger(r.RemoteAddr, r.TLS != nil)
	var err error
	switch header := r.Header.Get("Authorization"); {
	case header != "" && r.TLS == nil && !who.Address.IsLoopback():
		d.report(r.Pattern, who, errExposed)
		return nil, errExposed
	case header != "":
		who.Protocol = "SASL_" + who.Protocol
		err = d.checkHeader(r, header, who)
	case r.TLS != nil && len(r.TLS.VerifiedChains) > 0:
		var principal auth.Principal
		if principal, err = d.Certificate(r.TLS.PeerCertificates[0]); err == nil {
			who.Principal, who.Proved = principal, true
		}
	case d.NeedsLogin:
		return nil, errNoLogin
	}
	if err != nil {
		d.report(r.Pattern, who, err)
		return nil, errInvalid
	}
	return d.Guard.Pass(who), nil
}

// checkHeader fills in who the caller is or, after an error, claimed to be.
func (d doorman) checkHeader(r *http.Request, header string, who *auth.Identity) error {
	var checks []func() (*sasl.Login, error)
	if user, password, ok := r.BasicAuth(); ok {
		who.Principal, who.Mechanism = auth.User(clip(user)), config.Plain
		for _, checker := range d.Passwords {
			checks = append(checks, func() (*sasl.Login, error) { return checker.CheckPassword(r.Context(), user, password) })
		}
	} else if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		who.Mechanism = config.OAuthBearer
		for _, verify := range d.Tokens {
			checks = append(checks, func() (*sasl.Login, error) { return verify(r.Context(), strings.TrimSpace(token)) })
		}
	}
	var reasons []string
	for _, check := range checks {
		login, err := check()
		if err == nil {
			who.Principal, who.Proved = login.Principal, true
			return nil
		}
		reasons = append(reasons, err.Error())
	}
	if len(reasons) == 0 {
		return errors.New("no listener takes credentials of this kind")
	}
	return errors.New(strings.Join(reasons, "; "))
}

// report counts, logs and audits a failed login, and then holds its answer back.
func (d doorman) report(route string, who *auth.Identity, reason error) {
	event := auth.Event{Kind: auth.LoginFailed, Reason: clip(reason.Error())}
	d.Failed()
	d.Guard.Pass(who).Record(auth.Request{API: route}, event)
	d.logger.Warn("A login failed", "listener", ListenerName, "client", who.Address,
		"mechanism", who.Mechanism, "claimed", who.Principal.String(), "reason", event.Reason)
	time.Sleep(failureDelay)
}

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxClaimBytes)], "\uFFFD")
}

func refuse(w http.ResponseWriter, reason error) {
	status := http.StatusForbidden
	if errors.Is(reason, errNoLogin) || errors.Is(reason, errInvalid) {
		status = http.StatusUnauthorized
		w.Header()["Www-Authenticate"] = []string{`Basic realm="Klamm", charset="UTF-8"`, `Bearer realm="Klamm"`}
	}
	http.Error(w, reason.Error(), status)
}
