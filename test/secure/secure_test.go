// Package secure_test puts Java's clients and tools, kcat, Kerberos and Open Policy Agent to work on secured brokers.
// Run it with make secure, which installs them.
package secure_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// secured is a broker whose Address is the listener CLIENT. Its certificate is from the authority, which it trusts.
type secured struct {
	*broker.Node
	// open is the address of the plaintext listener INTERNAL, whose clients are User:ANONYMOUS.
	open      string
	authority certstest.Authority
	protocol  string

	t *testing.T
}

// newSecured returns a broker that has not been started. The overrides win over its own settings.
func newSecured(t *testing.T, protocol string, overrides ...string) *secured {
	t.Helper()
	s := &secured{
		Node: broker.New(t), open: broker.FreeAddress(t), authority: certstest.NewAuthority(t), protocol: protocol, t: t,
	}
	s.Overrides = slices.Concat([]string{
		fmt.Sprintf("listeners=CLIENT://%s,INTERNAL://%s", s.Address, s.open),
		"listener.security.protocol.map=INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,CLIENT:" + protocol,
		"inter.broker.listener.name=INTERNAL",
	}, broker.Pairs(s.authority.Settings(certstest.PEM, s.authority.Issue("broker"))), overrides)
	return s
}

func startSecured(t *testing.T, protocol string, overrides ...string) *secured {
	t.Helper()
	s := newSecured(t, protocol, overrides...)
	s.Start()
	return s
}

// properties writes a file for Java's clients and for --command-config. Later lines, "key=value", win.
func (s *secured) properties(lines ...string) string {
	s.t.Helper()
	own := []string{"bootstrap.servers=" + s.Address, "security.protocol=" + s.protocol}
	if strings.HasSuffix(s.protocol, "SSL") {
		own = append(own, broker.Pairs(s.authority.Settings(certstest.PEM, nil))...)
	}
	return broker.File(s.t, "client.properties", strings.Join(slices.Concat(own, lines), "\n")+"\n")
}

// kcat takes the words of the line as its arguments, and the settings as librdkafka's "key=value".
func (s *secured) kcat(line string, settings ...string) broker.Command {
	s.t.Helper()
	trusted := broker.File(s.t, "authority.pem", string(s.authority.TrustStore(certstest.PEM)))
	args := []string{"kcat", "-b", s.Address, "-X", "security.protocol=" + s.protocol, "-X", "ssl.ca.location=" + trusted}
	for _, setting := range settings {
		args = append(args, "-X", setting)
	}
	return broker.Command{Args: append(args, strings.Fields(line)...)}
}

// A visit is a Java client that writes to the topic "visits" and reads it back.
type visit struct {
	name, properties string
	// want is "ok", or a part of what the client throws.
	want string
}

// checkVisits makes all the visits from one JVM, which gets the flags.
func checkVisits(t *testing.T, visits []visit, flags ...string) {
	t.Helper()
	command := jvm.Java(t, "io.klamm.compat.Visits")
	command.Args = slices.Insert(command.Args, 1, flags...)
	for _, v := range visits {
		command.Args = append(command.Args, v.properties)
	}
	outcomes := strings.Split("\n"+command.Run(t), "\nvisit: ")[1:]
	for i, v := range visits {
		outcome, _, _ := strings.Cut(outcomes[i], "\n")
		if (v.want == "ok") != (outcome == "ok") || !strings.Contains(outcome, v.want) {
			t.Errorf("%s: got %q, want %q", v.name, outcome, v.want)
		}
	}
}
