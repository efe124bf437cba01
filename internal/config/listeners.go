package config

import (
	"fmt"
	"net"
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
	return l.get("controller.listener.names").has(e.name)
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
		if l.isForControllers(e) {
			continue
		}
		l.checkProtocol(e.name)
		public, ok := findEndpoint(advertised, e.name)
		if !ok {
			public = endpoint{host: e.host}
		}
		if isWildcard(public.host) {
			public.host = l.hostname
		}
		if isWildcard(e.host) {
			e.host = ""
		}
		l.Broker.Listeners = append(l.Broker.Listeners, Listener{
			Name: e.name, Host: e.host, Port: e.port, AdvertisedHost: public.host, AdvertisedPort: public.port,
		})
	}
	if len(l.Broker.Listeners) == 0 {
		l.refuse("listeners", "want at least one listener that is not in controller.listener.names")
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

func (l *loader) checkProtocol(listener string) {
	const key = "listener.security.protocol.map"
	chosen, known := protocol.clean(listener)
	for _, item := range l.get(key).list() {
		if name, mapped := cutLast(item, ":"); name == listener {
			chosen, known = mapped, true
			if mapped != plaintext {
				break // a second entry for the name must not weaken it
			}
		}
	}
	switch {
	case !known:
		l.refuse(key, "listener %s has no protocol; add %[1]s:PLAINTEXT", listener)
	case chosen != plaintext:
		l.refuse("listeners", "%s uses %s, but %s", listener, chosen, noEncryption)
	}
}

const oneNodeOnly = "a cluster has one node, so the list may name only this one"

func (l *loader) checkVoters() {
	if !l.valid("node.id", "broker.id") {
		return
	}
	const key = "controller.quorum.voters"
	for _, item := range l.get(key).list() {
		if id, _ := cutLast(item, "@"); value(id) != l.get("node.id") {
			l.refuse(key, "it names node %s and node.id is %s; %s", id, l.get("node.id"), oneNodeOnly)
			return
		}
	}
}

func (l *loader) checkBootstrapServers() {
	const key = "controller.quorum.bootstrap.servers"
	own := slices.Concat(l.endpoints("listeners"), l.endpoints("advertised.listeners"))
	for _, address := range l.get(key).list() {
		host, port, _ := splitAddress(address)
		ownPort := slices.ContainsFunc(own, func(e endpoint) bool { return e.port == port && l.isForControllers(e) })
		if !ownPort || !l.isOwnHost(host, own) {
			l.refuse(key, "%s is not a controller listener of this node (see controller.listener.names); %s",
				address, oneNodeOnly)
			return
		}
	}
}

// isOwnHost goes by names alone: a start must not wait for DNS, which may not know a new node yet.
func (l *loader) isOwnHost(host string, own []endpoint) bool {
	firstLabel, _, _ := strings.Cut(host, ".")
	return net.ParseIP(host).IsLoopback() || strings.EqualFold(host, "localhost") ||
		strings.EqualFold(host, l.hostname) || strings.EqualFold(firstLabel, l.hostname) ||
		slices.ContainsFunc(own, func(e endpoint) bool { return strings.EqualFold(e.host, host) })
}
