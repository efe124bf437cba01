package config

import (
	"fmt"
	"slices"
	"strings"
)

// endpoint is one item of listeners or advertised.listeners.
type endpoint struct {
	name, host string
	port       int
}

func (l *loader) endpoints(key string) []endpoint {
	var all []endpoint
	for _, item := range l.get(key).list() {
		name, address := cutLast(item, "://")
		host, port, _ := splitAddress(address)
		all = append(all, endpoint{name, host, port})
	}
	return all
}

func findEndpoint(all []endpoint, name string) (endpoint, bool) {
	i := slices.IndexFunc(all, func(e endpoint) bool { return e.name == name })
	if i < 0 {
		return endpoint{}, false
	}
	return all[i], true
}

func (l *loader) isForControllers(e endpoint) bool {
	return l.get(controllerNamesKey).has(e.name)
}

// listenWhereAdvertised does what Kafka's image does when it is given advertised listeners alone.
func (l *loader) listenWhereAdvertised() {
	if _, set := l.static["listeners"]; set || !l.valid("listeners", "advertised.listeners") {
		return
	}
	var items []string
	for _, e := range l.endpoints("advertised.listeners") {
		items = append(items, fmt.Sprintf("%s://0.0.0.0:%d", e.name, e.port))
	}
	if len(items) > 0 {
		l.static["listeners"] = strings.Join(items, ",")
		l.note("listeners is not set, so it follows KAFKA_ADVERTISED_LISTENERS: %s", l.static["listeners"])
	}
}

func (l *loader) resolveListeners() {
	bound, advertised := l.endpoints("listeners"), l.endpoints("advertised.listeners")
	l.checkNamesDiffer("listeners", bound)
	l.checkNamesDiffer("advertised.listeners", advertised)
	l.checkPortsDiffer(bound)
	l.checkAdvertised(bound, advertised)
	for _, e := range bound {
		switch {
		case l.isForControllers(e):
		case l.hasRole("broker"):
			l.Broker.Listeners = append(l.Broker.Listeners, l.listener(e, advertised, l.protocolOf(e.name, false)))
		default:
			l.refuse("listeners", "%s is for clients, but the node lacks the broker role; want only listeners in %s",
				e.name, controllerNamesKey)
		}
	}
	if l.hasRole("broker") && len(l.Broker.Listeners) == 0 {
		l.refuse("listeners", "want at least one listener that is not in %s", controllerNamesKey)
	}
	l.resolveControllerListeners(bound, advertised)
}

// resolveControllerListeners also checks the protocol of those that the node only calls.
func (l *loader) resolveControllerListeners(bound, advertised []endpoint) {
	_, mapped := l.static["listener.security.protocol.map"]
	secured := slices.ContainsFunc(l.Broker.Listeners, func(own Listener) bool { return own.Protocol != Plaintext })
	for i, name := range l.get(controllerNamesKey).list() {
		protocol := l.protocolOf(name, !mapped && !secured)
		if i == 0 {
			l.controllerProtocol = protocol
		}
		switch e, ok := findEndpoint(bound, name); {
		case !ok:
		case l.hasRole("controller"):
			l.Broker.ControllerListeners = append(l.Broker.ControllerListeners, l.listener(e, advertised, protocol))
		default:
			l.refuse("listeners", "%s is in %s, but the node lacks the controller role", name, controllerNamesKey)
		}
	}
}

func (l *loader) listener(bound endpoint, advertised []endpoint, protocol string) Listener {
	public, ok := findEndpoint(advertised, bound.name)
	if !ok {
		public = endpoint{host: bound.host}
	}
	if isWildcard(public.host) {
		public.host = l.hostname
	}
	if isWildcard(bound.host) {
		bound.host = ""
	}
	return Listener{
		Name: bound.name, Host: bound.host, Port: bound.port, AdvertisedHost: public.host, AdvertisedPort: public.port,
		Protocol: protocol,
	}
}

func (l *loader) checkNamesDiffer(key string, all []endpoint) {
	for i, e := range all {
		if _, repeated := findEndpoint(all[:i], e.name); repeated {
			l.refuse(key, "%s appears twice; want a different name for each listener", e.name)
			return
		}
	}
}

func (l *loader) checkPortsDiffer(bound []endpoint) {
	for i, a := range bound {
		for _, b := range bound[:i] {
			if a.port != 0 && a.port == b.port && (a.host == b.host || isWildcard(a.host) || isWildcard(b.host)) {
				l.refuse("listeners", "%s and %s share port %d; want a port for each", b.name, a.name, a.port)
				return
			}
		}
	}
}

func (l *loader) checkAdvertised(bound, advertised []endpoint) {
	for _, e := range advertised {
		if _, ok := findEndpoint(bound, e.name); !ok && !l.isForControllers(e) {
			l.refuse("advertised.listeners", "%s is not in listeners, which is %s",
				e.name, quote(string(l.get("listeners"))))
		}
		if e.host != "" && isWildcard(e.host) {
			l.refuse("advertised.listeners", "clients cannot connect to %s; want a host that they can reach", e.host)
		}
	}
}

// protocolOf may take a listener that has no protocol for PLAINTEXT, as Kafka does with those of controllers.
func (l *loader) protocolOf(listener string, assumePlaintext bool) string {
	const key = "listener.security.protocol.map"
	var found []string
	for _, item := range l.get(key).list() {
		if name, mapped := cutLast(item, ":"); name == listener {
			found = append(found, mapped)
		}
	}
	switch named, isProtocol := protocol.clean(listener); {
	case len(found) == 1:
		return found[0]
	case len(found) > 1:
		l.refuse(key, "listener %s has several protocols; want one", listener)
	case isProtocol:
		return named
	case !assumePlaintext:
		l.refuse(key, "listener %s has no protocol; add %[1]s:PLAINTEXT, or a secure one", listener)
	}
	return Plaintext
}
