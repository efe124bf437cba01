package secure_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// ownTopics is a policy in the manner of opa-kafka-plugin's: a user may use the topics that begin with its name.
const ownTopics = `package kafka.authz

default allow := false

allow if {
	input.requestContext.clientAddress == "/127.0.0.1"
	input.requestContext.listenerName == "CLIENT"
	input.requestContext.securityProtocol == "SASL_SSL"
	input.requestContext.principal.principalType == "User"
	input.action.resourcePattern.resourceType == "TOPIC"
	input.action.operation in {"DESCRIBE", "CREATE", "WRITE"}
	covers(input.action.resourcePattern, input.requestContext.principal.name)
}

covers(pattern, user) if startswith(pattern.name, concat("", [user, "-"]))

covers(pattern, _) if pattern.patternType == "PREFIXED"
`

func startOPA(t *testing.T, address string) *broker.Process {
	t.Helper()
	agent := broker.Command{Args: []string{
		installed(t, "bin/opa"), "run", "--server", "--addr", address, "--skip-version-check",
		broker.File(t, "policy.rego", ownTopics),
	}}.Start(t)
	broker.Await(t, "OPA", func() bool {
		response, err := http.Get("http://" + address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return agent
}

func TestOPADecidesAndItsAbsenceDenies(t *testing.T) {
	address := broker.FreeAddress(t)
	s := startSecured(t, "SASL_SSL", "sasl.enabled.mechanisms=PLAIN",
		"listener.name.client.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "+
			`user_alice="secret" user_bob="secret" user_admin="secret";`,
		"authorizer.class.name=org.openpolicyagent.kafka.OpaAuthorizer", "super.users=User:ANONYMOUS;User:admin",
		"opa.authorizer.url=http://"+address+"/v1/data/kafka/authz/allow", "opa.authorizer.cache.expire.after.seconds=1")
	as := func(user string) []kgo.Opt {
		login := plain.Auth{User: user, Pass: "secret"}
		return []kgo.Opt{kgo.DialTLSConfig(s.authority.Config()), kgo.SASL(login.AsMechanism())}
	}

	agent := startOPA(t, address)
	broker.Must(t, produceOne(t, s.Address, "alice-orders", as("alice")...))
	if err := produceOne(t, s.Address, "alice-orders", as("bob")...); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("bob writing to alice's topic: got %v", err)
	}

	// One connection lives through it all, so that what it remembers has to expire too.
	alice := broker.Client(t, s.Address, append(as("alice"), kgo.DisableIdempotentWrite())...)
	await := func(what string, want error) {
		broker.Await(t, what, func() bool {
			return errors.Is(alice.ProduceSync(broker.Context(t), &kgo.Record{Topic: "alice-orders"}).FirstErr(), want)
		})
	}
	await("a write", nil)
	agent.Stop()
	await("a denial without OPA", kerr.TopicAuthorizationFailed)
	broker.Must(t, produceOne(t, s.Address, "alice-orders", as("admin")...))
	broker.Contains(t, s.Stdout()+s.Stderr(), "OPA does not answer")

	startOPA(t, address)
	await("a write once OPA is back", nil)
}
