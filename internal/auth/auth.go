// Package auth is the vocabulary of security: who is asking, what for, and who decides. The ways to prove an identity,
// to decide and to keep a record are the packages below it.
package auth

import (
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// UserType is the type of every principal that logs in.
const UserType = "User"

// ClusterName is the name of the one cluster resource.
const ClusterName = "kafka-cluster"

// Principal is a user, as ACLs name one.
type Principal struct {
	Type, Name string
}

// User returns the principal of a user name.
func User(name string) Principal { return Principal{UserType, name} }

// Anonymous is a client that has proved nothing.
func Anonymous() Principal { return User("ANONYMOUS") }

// ParsePrincipal reads "Type:name".
func ParsePrincipal(text string) (principal Principal, ok bool) {
	principal.Type, principal.Name, ok = strings.Cut(text, ":")
	return principal, ok
}

func (p Principal) String() string { return p.Type + ":" + p.Name }

// Identity is who is on a connection. It never changes: a new login makes a new one.
type Identity struct {
	Principal Principal
	Address   netip.Addr
	Listener  string
	Protocol  string // PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL
	Mechanism string // empty without SASL
	// Proved says that a login or a certificate gave the principal, and ByToken that a delegation token did.
	Proved, ByToken bool
}

// Action is an operation on one resource.
type Action struct {
	Operation kmsg.ACLOperation
	Resource  kmsg.ACLResourceType
	Name      string
}
