package secure_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	oauthModule  = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
	tokenURLKey  = "sasl.oauthbearer.token.endpoint.url="
	invalidToken = `{"status":"invalid_token"}`
)

func oauthLogin(clientID string) string {
	return fmt.Sprintf(`%s clientId=%q clientSecret=%q extension_team="a b";`, oauthModule, clientID, oauthtest.Secret)
}

func TestClientsLogInWithOAuth(t *testing.T) {
	issuer := oauthtest.Start(t)
	s := startSecured(t, "SASL_SSL", append(broker.Pairs(issuer.Settings()),
		"sasl.enabled.mechanisms=OAUTHBEARER", broker.StandardAuthorizer, "super.users=User:ANONYMOUS;User:alice")...)
	bad := issuer.BadTokens("alice")

	tokenURL, expiredURL := issuer.URL+oauthtest.TokenPath, "file:"+broker.File(t, "token", bad["expired"])
	from := func(url, module string) string {
		return s.properties("sasl.mechanism=OAUTHBEARER", tokenURLKey+url, module, "sasl.login.callback.handler.class="+
			"org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler")
	}
	unsigned := s.properties("sasl.mechanism=OAUTHBEARER", oauthModule+` unsecuredLoginStringClaim_sub="alice";`)
	checkVisits(t, []visit{
		{"client credentials", from(tokenURL, oauthLogin("alice")), "ok"},
		{"a user without rights", from(tokenURL, oauthLogin("stranger")), "AuthorizationException"},
		{"an expired token", from(expiredURL, oauthModule+";"), invalidToken},
		{"an unsigned token", unsigned, invalidToken},
	}, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+tokenURL+","+expiredURL)

	t.Run("franz-go", func(t *testing.T) {
		logIn := func(token string) error {
			return produceOne(t, s.Address, "visits",
				kgo.DialTLSConfig(s.authority.Config()), kgo.SASL(oauth.Auth{Token: token}.AsMechanism()))
		}
		for fault, token := range bad {
			if err := logIn(token); !errors.Is(err, kerr.SaslAuthenticationFailed) ||
				!strings.Contains(err.Error(), invalidToken) {
				t.Errorf("%s: got %v", fault, err)
			}
		}
		issuer.Publish(oauthtest.NewKey(t, "second", jose.ES256))
		broker.Must(t, logIn(issuer.Token("alice", nil)))
	})

	t.Run("kcat", func(t *testing.T) {
		kcat := s.kcat("-C -t visits -o -1 -e", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
			tokenURLKey+tokenURL, "sasl.oauthbearer.client.id=alice", "sasl.oauthbearer.client.secret="+oauthtest.Secret)
		kcat.Env = []string{"LD_PRELOAD=" + installed(t, "lib/librdkafka.so.1")} // Debian's has no OIDC
		broker.Contains(t, kcat.Run(t), "one record")

		s.kcat("-L", "sasl.mechanism=OAUTHBEARER", "enable.sasl.oauthbearer.unsecure.jwt=true",
			"sasl.oauthbearer.config=principal=alice").Start(t).AwaitOutput(invalidToken)
	})

	log := s.Stdout() + s.Stderr()
	broker.Contains(t, log, "the token expired at")
	for fault, token := range bad {
		if payload := strings.Split(token, ".")[1]; strings.Contains(log, payload) {
			t.Errorf("%s: the token is in the log", fault)
		}
	}
}

func TestNodesLogInToEachOtherWithOAuth(t *testing.T) {
	issuer := oauthtest.Start(t)
	checkNodesLogIn(t, "OAUTHBEARER", "node", oauthLogin("node"), append(broker.Pairs(issuer.Settings()),
		tokenURLKey+issuer.URL+oauthtest.TokenPath, "klamm.sasl.allow.plaintext.secrets=true")...)
}
