package apis_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const invalidPassword = "Authentication failed: Invalid username or password"

// everyMechanism logs carol in.
func everyMechanism() []sasl.Mechanism {
	carol := scram.Auth{User: "carol", Pass: "carol-secret"}
	return []sasl.Mechanism{
		plain.Auth{User: carol.User, Pass: carol.Pass}.AsMechanism(), carol.AsSha256Mechanism(), carol.AsSha512Mechanism(),
	}
}

func tokenLogin(issued *kmsg.CreateDelegationTokenResponse) scram.Auth {
	return scram.Auth{User: issued.TokenID, Pass: base64.StdEncoding.EncodeToString(issued.HMAC), IsToken: true}
}

func (c *client) sendRaw(token []byte) { c.write(resized(append(make([]byte, 4), token...))) }

func (c *client) askRaw(token []byte) []byte {
	c.sendRaw(token)
	var size int32
	must(c, binary.Read(c.conn, binary.BigEndian, &size))
	answer := make([]byte, size)
	_, err := io.ReadFull(c.conn, answer)
	must(c, err)
	return answer
}

// expectCounts waits for the login metrics of a listener: "name value".
func (c *client) expectCounts(listener string, counts ...string) {
	c.Helper()
	nodetest.Eventually(c, func() error {
		response, err := http.Get("http://" + c.node.HTTPAddress() + "/metrics")
		must(c, err)
		defer func() { _ = response.Body.Close() }()
		page, err := io.ReadAll(response.Body)
		must(c, err)
		for _, count := range counts {
			name, value, _ := strings.Cut(count, " ")
			line := fmt.Sprintf("kafka_server_socket_server_metrics_%s{listener=%q} %s\n", name, listener, value)
			if !strings.Contains(string(page), line) {
				return fmt.Errorf("the metrics lack %s", line)
			}
		}
		return nil
	})
}

func TestEveryMechanismLogsInByEveryVersion(t *testing.T) {
	first := start(t, withLogins()...)
	for _, mechanism := range everyMechanism() {
		for version := range int16(3) {
			c := first.another()
			equal(t, "lifetime", c.logInBy(mechanism, version), 0)
			equal(t, "user", c.issueToken(time.Hour).PrincipalName, "carol")
		}
		c := first.another()
		offered := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()})
		equal(t, "mechanisms", offered.SupportedMechanisms, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"})
		c.converse(mechanism, c.askRaw)
		equal(t, "user after raw tokens", c.issueToken(time.Hour).PrincipalName, "carol")
	}
}

func TestFranzGoProducesAfterEachKindOfLogin(t *testing.T) {
	c := start(t, withLogins()...)
	c.logIn(asBob)
	events := c.create("events", 1)
	for _, mechanism := range append(everyMechanism(), tokenLogin(c.issueToken(time.Hour)).AsSha256Mechanism()) {
		producer, err := kgo.NewClient(kgo.SeedBrokers(c.node.Address), kgo.SASL(mechanism),
			kgo.DefaultProduceTopic("events"))
		must(t, err)
		t.Cleanup(producer.Close)
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("in")).FirstErr())
	}
	equal(t, "content", c.content(events), "in in in in")
}

func TestATokensSessionIsItsOwnersAndGetsNoMoreTokens(t *testing.T) {
	c := start(t, withLogins("authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:bob")...)
	c.logIn(asBob)
	holder := c.another()
	holder.logInBy(tokenLogin(c.issueToken(time.Hour)).AsSha512Mechanism(), 2)
	holder.create("events", 1)
	wantCode(t, "another token", holder.issueToken(time.Hour).ErrorCode, kerr.DelegationTokenRequestNotAllowed)
}

func TestAFailedLoginIsAnsweredAndThenClosed(t *testing.T) {
	first := start(t, withLogins()...)
	for _, test := range []struct {
		mechanism, token, message string
	}{
		{"PLAIN", asMallory, invalidPassword},
		{"SCRAM-SHA-256", asAlice,
			"Authentication failed during authentication due to invalid credentials with SASL mechanism SCRAM-SHA-256"},
	} {
		c := first.another()
		c.shakeHands(test.mechanism)
		c.expectFailure(test.token, kerr.SaslAuthenticationFailed, test.message)
	}
	first.another().expectFailure(asAlice, kerr.IllegalSaslState, "SaslAuthenticate request received before SaslHandshake")

	c := first.another()
	unknown := ask[*kmsg.SASLHandshakeResponse](c, handshake("GSSAPI"))
	wantCode(t, "an unknown mechanism", unknown.ErrorCode, kerr.UnsupportedSaslMechanism)
	equal(t, "mechanisms offered", len(unknown.SupportedMechanisms), 3)
	c.expectClosed()

	c = first.another()
	c.shakeHands("PLAIN")
	second := ask[*kmsg.SASLHandshakeResponse](c, handshake("PLAIN"))
	wantCode(t, "a second handshake", second.ErrorCode, kerr.IllegalSaslState)
	c.expectClosed()

	c = first.another()
	ask[kmsg.Response](c, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	c.sendRaw([]byte(asMallory))
	c.expectClosed()

	first.logIn(asAlice)
	first.expectCounts("LOGIN", "failed_authentication_total 6", "successful_authentication_total 1")
}

func TestNothingRidesBehindAFailedLogin(t *testing.T) {
	c := start(t, withLogins()...)
	owner := c.another()
	owner.logIn(asAlice)
	events := owner.create("events", 1)
	c.send(handshake("PLAIN"), authenticate(asMallory), authenticate(asAlice), events.produce(0, values("in").Bytes()))
	c.receive(handshake(""))
	failed := c.receive(authenticate("")).(*kmsg.SASLAuthenticateResponse)
	wantCode(t, "login", failed.ErrorCode, kerr.SaslAuthenticationFailed)
	c.expectClosed()
	equal(t, "content", owner.content(events), "")
}

func TestALoginThatIsNotNeededIsAnIllegalState(t *testing.T) {
	c := start(t, withLogins()...)
	c.logIn(asAlice)
	for _, c := range []*client{c, dial(t, c.node, c.node.Listeners()[1].Bound)} {
		first := ask[*kmsg.SASLHandshakeResponse](c, handshake("PLAIN"))
		wantCode(t, "SaslHandshake", first.ErrorCode, kerr.IllegalSaslState)
		second := ask[*kmsg.SASLAuthenticateResponse](c, authenticate(asBob))
		wantCode(t, "SaslAuthenticate", second.ErrorCode, kerr.IllegalSaslState)
		c.expectServed(nil)
	}
	equal(t, "user", c.issueToken(time.Hour).PrincipalName, "alice")
}

func TestLoggingInAgainAmidProducesAndAParkedFetch(t *testing.T) {
	c := start(t, withLogins("connections.max.reauth.ms=3600000")...)
	equal(t, "lifetime", c.logIn(asAlice), time.Hour)
	events := c.create("events", 1)
	produce := func(value string) kmsg.Request { return events.produce(0, values(value).Bytes()) }
	requests := []kmsg.Request{produce("a"), produce("b"), handshake("PLAIN"), produce("c"), authenticate(asAlice), produce("d")}
	c.send(requests...)
	for _, request := range requests {
		if response, ok := c.receive(request).(*kmsg.SASLAuthenticateResponse); ok {
			equal(t, "lifetime", response.SessionLifetimeMillis, time.Hour.Milliseconds())
		}
	}
	equal(t, "content", c.content(events), "a b c d")

	fetch, other := events.fetch(4), c.another()
	c.park(fetch)
	c.send(handshake("PLAIN"), authenticate(asAlice))
	other.logIn(asBob)
	other.put(events, 0, values("e"))
	_, partitions := c.fetched(fetch)
	equal(t, "fetched", c.text(partitions[0]), "e")
	c.receive(handshake(""))
	c.receive(authenticate(""))
	c.expectCounts("LOGIN", "successful_reauthentication_total 2", "successful_authentication_total 2",
		"failed_reauthentication_total 0")
}

func TestLoggingInAgainChangesNeitherUserNorMechanism(t *testing.T) {
	first := start(t, withLogins("connections.max.reauth.ms=3600000")...)
	for _, test := range []struct {
		mechanism, token, message string
	}{
		{"PLAIN", asBob, "Cannot change principals during re-authentication from User.alice: User.bob"},
		{"PLAIN", asMallory, invalidPassword},
		{"PLAIN", strings.Repeat("x", 131073), "The SASL token has 131073 bytes, and the limit is 131072"},
		{"SCRAM-SHA-256", "n,,n=alice,r=abc",
			"SASL mechanism 'SCRAM-SHA-256' requested by client is not supported for re-authentication of mechanism 'PLAIN'"},
	} {
		c := first.another()
		c.logIn(asAlice)
		c.shakeHands(test.mechanism)
		c.expectFailure(test.token, kerr.SaslAuthenticationFailed, test.message)
	}
}

func TestACertificateIsALogin(t *testing.T) {
	authority := certstest.NewAuthority(t)
	settings := []string{
		"listener.security.protocol.map=LOGIN:SSL,PLAINTEXT:PLAINTEXT", "ssl.client.auth=requested",
		"ssl.principal.mapping.rules=RULE:^CN=user-(.*)$/$1/",
	}
	for key, value := range authority.Settings(certstest.PEM, authority.Issue("broker")) {
		settings = append(settings, key+"="+value)
	}
	first := start(t, withLogins(settings...)...)
	present := func(own ...*certstest.Identity) *client {
		c, config := first.another(), authority.Config(own...)
		config.ServerName = "127.0.0.1"
		c.conn = tls.Client(c.conn, config)
		return c
	}
	equal(t, "user", present(authority.Issue("user-dave")).issueToken(time.Hour).PrincipalName, "dave")
	wantCode(t, "a token for nobody", present().issueToken(time.Hour).ErrorCode, kerr.DelegationTokenRequestNotAllowed)
	unmapped := present(authority.Issue("machine"))
	unmapped.send(kmsg.NewPtrApiVersionsRequest())
	unmapped.expectClosed()
	first.send(kmsg.NewPtrApiVersionsRequest())
	first.expectCounts("LOGIN", "successful_authentication_total 2", "failed_authentication_total 2")
}
