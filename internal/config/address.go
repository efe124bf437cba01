package config

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	hostPattern         = regexp.MustCompile(`^[\w.:%-]*$`)
	listenerNamePattern = regexp.MustCompile(`^[\w-]+$`)

	protocol = oneOf(Plaintext, SSL, SASLPlaintext, SASLSSL)

	listenerName = kind{kmsg.ConfigTypeString, "a name of letters, digits, _ and -", func(s string) (string, bool) {
		return strings.ToUpper(s), listenerNamePattern.MatchString(s)
	}}

	hostAndPort = kind{kmsg.ConfigTypeString, "host:port", func(s string) (string, bool) {
		host, port, ok := splitAddress(s)
		return net.JoinHostPort(host, strconv.Itoa(port)), ok
	}}

	ipAddress = kind{kmsg.ConfigTypeString, "an IP address", func(s string) (string, bool) {
		addr, err := netip.ParseAddr(strings.Trim(s, "[]"))
		return addr.Unmap().WithZone("").String(), err == nil
	}}

	listenerAddress  = pair("NAME://host:port with a port up to 65535", listenerName, "://", hostAndPort)
	listenerProtocol = pair("NAME:PROTOCOL, the protocol "+protocol.allowed, listenerName, ":", protocol)
	voter            = pair("id@host:port", intFrom(0), "@", hostAndPort)
	addressLimit     = pair("an IP address, a colon and a count", ipAddress, ":", intFrom(0))
)

// pair allows two values around the last separator.
func pair(allowed string, first kind, separator string, second kind) kind {
	return kind{kmsg.ConfigTypeString, allowed, func(s string) (string, bool) {
		left, right := cutLast(s, separator)
		left, leftOK := first.clean(strings.TrimSpace(left))
		right, rightOK := second.clean(strings.TrimSpace(right))
		return left + separator + right, leftOK && rightOK
	}}
}

func cutLast(s, separator string) (before, after string) {
	i := strings.LastIndex(s, separator)
	if i < 0 {
		return s, ""
	}
	return s[:i], s[i+len(separator):]
}

func splitAddress(s string) (host string, port int, ok bool) {
	host, digits, splitErr := net.SplitHostPort(s)
	n, portErr := strconv.ParseUint(digits, 10, 16)
	return host, int(n), splitErr == nil && portErr == nil && hostPattern.MatchString(host)
}

// isWildcard reports whether a host stands for every interface.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func addressLimits(v value) map[string]int {
	limits := map[string]int{}
	for _, item := range v.list() {
		address, count := cutLast(item, ":")
		limits[address] = value(count).int()
	}
	return limits
}
