package config

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// resolveSecurity reads what the listeners' protocols and the authorizer call for. The cluster is resolved by now.
func (l *loader) resolveSecurity() {
	b, r := l.Broker, newReader(l.Settings)
	all := newLogins(r, l.providers.input, "KafkaServer")
	for i := range b.Listeners {
		all.secure(&b.Listeners[i], l.get("klamm.require.sasl").bool())
	}
	for i := range b.ControllerListeners {
		all.secure(&b.ControllerListeners[i], false)
	}
	// A node that nobody can join never dials.
	if !b.Quorum.Alone || len(b.ControllerListeners) > 0 {
		l.resolvePeers(all)
	}
	r.authorizer(&b.Security)
	if s := b.Security; s.Authorizer == StandardAuthorizer && len(s.SuperUsers) == 0 &&
		l.hasRole("controller") && len(b.Quorum.Voters) > 1 {
		r.refuse("super.users", "want the principals of the controllers, User:ANONYMOUS if they do not log in: until they "+
			"have a quorum, neither an ACL nor allow.everyone.if.no.acl.found lets them in to each other")
	}
	r.http(b)
	if l.hasSecurity() {
		r.tokens(&b.Security.Tokens)
	} else { // the listeners of other nodes may be secured, but nothing here is worth refusing the start for
		lenient := newReader(l.Settings)
		lenient.tokens(&b.Security.Tokens)
	}
	l.problems = append(l.problems, r.problems...)
	for _, remark := range r.remarks {
		l.note("%s", remark)
	}
	l.noteUnread(r.used)
}

func (l *loader) hasSecurity() bool {
	b := l.Broker
	return b.Security.Authorizer != NoAuthorizer || slices.ContainsFunc(slices.Concat(b.Listeners, b.ControllerListeners),
		func(listener Listener) bool { return listener.Protocol != Plaintext })
}

func (l *loader) noteUnread(used map[string]bool) {
	for _, key := range slices.Sorted(maps.Keys(l.providers.given)) {
		switch d := findBrokerKey(key); {
		case d == nil || !d.onDemand || used[key]:
		case l.faults[key] != nil:
			l.noteIdle(key, "nothing in use reads it, or it would be refused: %v", l.Conceal(l.faults[key]))
		case d.broker == nil && !strings.HasPrefix(key, "delegation.token."):
			l.noteIdle(key, "no listener, mechanism or authorizer in use reads it")
		}
	}
}

func (l logins) secure(listener *Listener, requireSASL bool) {
	l = l.onListener(listener.Name)
	switch listener.Protocol {
	case SSL:
		listener.TLS = l.serverTLS(l.get(clientAuthKey))
	case SASLSSL:
		listener.TLS = l.serverTLS(l.own(clientAuthKey))
	}
	if requireSASL && !usesSASL(listener.Protocol) && !listener.NeedsCertificate() {
		listener.Protocol = "SASL_" + listener.Protocol
		l.remark("klamm.require.sasl makes the listener %s %s", listener.Name, listener.Protocol)
	}
	if usesSASL(listener.Protocol) {
		listener.SASL = l.server(listener.Name, listener.Protocol)
	}
}

// NeedsCertificate reports whether a client without a certificate is refused.
func (l Listener) NeedsCertificate() bool { return l.TLS != nil && l.TLS.ClientAuth == "required" }

// Offers reports whether clients may log in by a SASL mechanism.
func (l Listener) Offers(mechanism string) bool {
	return l.SASL != nil && slices.Contains(l.SASL.Mechanisms, mechanism)
}

func (l *loader) resolvePeers(all logins) {
	b := l.Broker
	if i := listenerIndex(b.Listeners, b.InterBrokerListener); i >= 0 {
		b.Security.InterBroker = all.peer(b.Listeners[i], brokerMechanismKey)
	}
	controllers := Listener{Name: b.Quorum.Listener, Protocol: l.controllerProtocol}
	if i := listenerIndex(b.ControllerListeners, b.Quorum.Listener); i >= 0 {
		controllers = b.ControllerListeners[i]
	}
	b.Security.Controller = all.peer(controllers, quorumMechanismKey)
}

// ListenerToDial returns the listener on which to reach a broker that names one for its peers. This broker has
// credentials only for its own, so where security is involved it keeps to that: the two differ while a rolling restart
// moves the cluster from one to the other.
func (b *Broker) ListenerToDial(theirs string) string {
	i := listenerIndex(b.Listeners, theirs)
	if i >= 0 && (isSecured(b.Listeners[i].Protocol) || isSecured(b.Security.InterBroker.Protocol)) {
		return b.InterBrokerListener
	}
	return theirs
}

func listenerIndex(listeners []Listener, name string) int {
	return slices.IndexFunc(listeners, func(listener Listener) bool { return listener.Name == name })
}

// peer reads how to dial the listener of other nodes that has the name and protocol of the given one.
func (l logins) peer(listener Listener, mechanismKey string) PeerSecurity {
	l = l.onListener(listener.Name)
	p := PeerSecurity{Protocol: listener.Protocol}
	if usesTLS(p.Protocol) {
		p.TLS = l.tls()
	}
	if !usesSASL(p.Protocol) {
		return p
	}
	switch p.Mechanism = l.text(mechanismKey); {
	case !l.isSound(mechanismKey) || listener.SASL != nil && len(listener.SASL.Mechanisms) == 0:
	case listener.SASL != nil && !slices.Contains(listener.SASL.Mechanisms, p.Mechanism):
		l.refuse(mechanismKey, "nodes would log in to the listener %s by %s, which it does not offer; want one of %s",
			listener.Name, p.Mechanism, strings.Join(listener.SASL.Mechanisms, ", "))
	default:
		l.checkSecrecy(listener.Name, p.Protocol, p.Mechanism)
		l.client(&p)
	}
	return p
}

func (r reader) authorizer(s *Security) {
	switch r.get(authorizerKey) {
	case "":
		return
	case standardClass:
		s.Authorizer, s.AllowEveryoneIfNoACL = StandardAuthorizer, r.get("allow.everyone.if.no.acl.found").bool()
	default:
		s.Authorizer, s.OPA = OPAAuthorizer, r.opa()
	}
	s.SuperUsers = r.get("super.users").split(";")
}

func (r reader) opa() OPA {
	const prefix = "opa.authorizer."
	o := OPA{
		URL: r.text(prefix + "url"), CacheSize: r.get(prefix + "cache.maximum.size").int(),
		CacheExpiry: r.get(prefix + "cache.expire.after.seconds").seconds(math.MaxInt32),
		Timeout:     r.get("klamm.opa.timeout.ms").millis(),
	}
	if o.URL == "" {
		r.refuse(prefix+"url", "want the URL of the rule to ask")
	}
	if path := r.text(prefix + "truststore.path"); path != "" {
		o.TLS = newReader(&Settings{}).tls()
		o.TLS.Trust = Store{Location: path, Password: r.text(prefix + "truststore.password")}
		r.check(prefix + "truststore.type")
	}
	return o
}

func (r reader) tokens(t *Tokens) {
	const prefix = "delegation.token."
	*t = Tokens{
		Secret: r.text(prefix + "secret.key"), MaxLifetime: r.get(prefix + "max.lifetime.ms").millis(),
		Expiry:        r.get(prefix + "expiry.time.ms").millis(),
		CheckInterval: r.get(prefix + "expiry.check.interval.ms").millis(),
	}
}

// LoginListeners are the listeners whose users may log in over HTTP too.
func (b *Broker) LoginListeners() []Listener {
	if len(b.Listeners) > 0 {
		return b.Listeners
	}
	return b.ControllerListeners
}

func (r reader) http(b *Broker) {
	b.Security.HTTP.NeedsLogin = slices.ContainsFunc(b.LoginListeners(),
		func(listener Listener) bool { return listener.SASL != nil || listener.NeedsCertificate() })
	if !r.get("klamm.http.tls").bool() {
		host, _, listens := splitAddress(r.text("klamm.http.listener"))
		if listens && b.Security.HTTP.NeedsLogin && !r.get("klamm.http.metrics.open").bool() && !sameHost(host, "localhost") {
			r.remark("/metrics needs a login, which other hosts can give only over TLS; " +
				"set klamm.http.tls or klamm.http.metrics.open")
		}
		return
	}
	r = r.under(httpPrefix)
	b.Security.HTTP.TLS = r.serverTLS(r.own(clientAuthKey))
	switch t := b.Security.HTTP.TLS; {
	case t.ClientAuth == "required":
		r.refuse(clientAuthKey, "want requested or none, since health and readiness need no login")
	case t.ClientAuth != noClientAuth && !t.Trust.IsSet():
		r.refuse(clientAuthKey, "want a trust store too, or the certificate of any public authority would log in")
	}
}
