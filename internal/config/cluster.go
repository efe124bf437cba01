package config

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	rolesKey           = "process.roles"
	votersKey          = "controller.quorum.voters"
	bootstrapKey       = "controller.quorum.bootstrap.servers"
	controllerNamesKey = "controller.listener.names"
	interBrokerKey     = "inter.broker.listener.name"
	heartbeatKey       = "klamm.heartbeat.interval.ms"
	silenceKey         = "klamm.fast.failover.silence.ms"
	stallKey           = "klamm.replica.stall.ms"

	// defaultControllerListener is what tools are told on a node that names no controller listener.
	defaultControllerListener = "CONTROLLER"
)

func (l *loader) hasRole(role string) bool { return l.get(rolesKey).has(role) }

// resolveCluster works out this node's place in its cluster. The listeners are resolved by now.
func (l *loader) resolveCluster() {
	quorum := &l.Broker.Quorum
	quorum.Listener = append(l.get(controllerNamesKey).list(), defaultControllerListener)[0]
	quorum.Voters = l.voters()
	self := slices.IndexFunc(quorum.Voters, func(v Voter) bool { return v.ID == l.get("node.id").int32() })
	if self >= 0 {
		l.advertiseAsListed(quorum.Voters[self])
	}
	for _, voter := range quorum.Voters {
		quorum.Bootstrap = append(quorum.Bootstrap, voter.Address)
	}
	others := len(quorum.Voters) > 1 || len(quorum.Voters) == 1 && self < 0
	for _, address := range l.get(bootstrapKey).list() {
		others = others || !l.isOwnAddress(address)
		if !slices.Contains(quorum.Bootstrap, address) {
			quorum.Bootstrap = append(quorum.Bootstrap, address)
		}
	}
	quorum.Alone = l.hasRole("controller") && !others

	if l.hasRole("controller") {
		l.checkController(self >= 0)
	} else {
		l.checkBrokerOnly(self >= 0)
	}
	if l.hasRole("broker") {
		l.resolveInterBrokerListener()
	}
}

func (l *loader) voters() (voters []Voter) {
	for _, item := range l.get(votersKey).list() {
		id, address := cutLast(item, "@")
		next := Voter{ID: value(id).int32(), Address: address}
		if slices.ContainsFunc(voters, func(v Voter) bool { return v.ID == next.ID || v.Address == next.Address }) {
			l.refuse(votersKey, "%s repeats an id or an address; want one entry for each controller", item)
			break
		}
		voters = append(voters, next)
	}
	slices.SortFunc(voters, func(a, b Voter) int { return cmp.Compare(a.ID, b.ID) })
	return voters
}

// advertiseAsListed gives a static voter the address that the others know it by, unless it advertises one itself.
func (l *loader) advertiseAsListed(self Voter) {
	host, port, _ := splitAddress(self.Address)
	if len(l.Broker.ControllerListeners) == 0 || isWildcard(host) {
		return
	}
	first := &l.Broker.ControllerListeners[0]
	if _, advertised := findEndpoint(l.endpoints("advertised.listeners"), first.Name); !advertised && first.Port != 0 {
		first.AdvertisedHost, first.AdvertisedPort = host, port
	}
}

func (l *loader) checkController(isVoter bool) {
	quorum := l.Broker.Quorum
	if len(quorum.Voters) > 0 && !isVoter {
		l.refuse(votersKey, "node.id %s has the controller role, so want it in the list; a controller that joins a "+
			"running quorum uses %s instead", l.get("node.id"), bootstrapKey)
	}
	if quorum.Alone && l.hasRole("broker") {
		return // nobody has to reach it
	}
	names := l.get(controllerNamesKey).list()
	if len(names) == 0 {
		l.refuse(controllerNamesKey, "want the name of a listener on which other nodes reach this controller")
	}
	for _, name := range names {
		if _, bound := findEndpoint(l.endpoints("listeners"), name); !bound {
			l.refuse(controllerNamesKey, "%s is not in listeners, which is %s", name, quote(string(l.get("listeners"))))
		}
	}
}

func (l *loader) checkBrokerOnly(isVoter bool) {
	if len(l.Broker.Quorum.Bootstrap) == 0 {
		l.refuse(rolesKey, "a broker needs controllers; set %s or %s, or add the controller role", bootstrapKey, votersKey)
	}
	if isVoter {
		l.refuse(votersKey, "it names node.id %s, which lacks the controller role; want an id of its own for each node",
			l.get("node.id"))
	}
}

func (l *loader) resolveInterBrokerListener() {
	listeners, wanted := l.Broker.Listeners, string(l.get(interBrokerKey))
	name := cmp.Or(wanted, string(l.get(peerProtocolKey)), Plaintext)
	switch {
	case len(listeners) == 0: // already refused
	case slices.ContainsFunc(listeners, func(listener Listener) bool { return listener.Name == name }):
		l.Broker.InterBrokerListener = name
	case wanted == "" && (len(listeners) == 1 || l.Broker.Quorum.Alone):
		l.Broker.InterBrokerListener = listeners[0].Name
	default:
		l.refuse(interBrokerKey, "want the name of one of listeners, %s, that is not in %s",
			quote(string(l.get("listeners"))), controllerNamesKey)
	}
	i, asked := listenerIndex(listeners, l.Broker.InterBrokerListener), l.static[peerProtocolKey]
	if i >= 0 && asked != "" && asked != listeners[i].Protocol {
		l.refuse(peerProtocolKey, "brokers use the listener %s, which is %s; remove it, and set only %s",
			listeners[i].Name, listeners[i].Protocol, interBrokerKey)
	}
}

// isOwnAddress goes by names alone: a start must not wait for DNS, which may not know a new node yet.
func (l *loader) isOwnAddress(address string) bool {
	host, port, _ := splitAddress(address)
	return slices.ContainsFunc(l.Broker.ControllerListeners, func(own Listener) bool {
		advertised := port == cmp.Or(own.AdvertisedPort, own.Port) && sameHost(host, own.AdvertisedHost)
		return advertised || port == own.Port && (sameHost(host, own.Host) || own.Host == "" && l.isOwnHost(host))
	})
}

func (l *loader) isOwnHost(host string) bool {
	firstLabel, _, _ := strings.Cut(host, ".")
	return isWildcard(host) || net.ParseIP(host).IsLoopback() || sameHost(host, "localhost") ||
		sameHost(host, l.hostname) || sameHost(firstLabel, l.hostname) ||
		slices.ContainsFunc(l.Broker.Listeners, func(own Listener) bool { return sameHost(host, own.Host) })
}

// sameHost keeps the other loopback addresses apart, since each may be a node of a cluster on one machine.
func sameHost(a, b string) bool {
	local := []string{"localhost", "127.0.0.1", "::1"}
	a, b = strings.ToLower(a), strings.ToLower(b)
	return a == b || slices.Contains(local, a) && slices.Contains(local, b)
}

// checkLiveness keeps one late heartbeat from fencing a broker.
func (l *loader) checkLiveness() {
	limits := []string{"broker.session.timeout.ms"}
	if l.get("klamm.fast.failover.enable").bool() {
		limits = append(limits, silenceKey)
	}
	for _, key := range limits {
		if least := 2 * l.get(heartbeatKey).int64(); l.valid(key, heartbeatKey) && l.get(key).int64() < least {
			l.refuse(key, "want at least %d, which is twice %s", least, heartbeatKey)
		}
	}
}

func (s *Settings) stallTime() time.Duration {
	stall, lag := s.get(stallKey).millis(), s.Broker.Replication.LagTime
	if stall == 0 || !s.Broker.Liveness.Fast {
		return lag
	}
	return min(stall, lag)
}
