package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	securedFile = "testdata/secured.properties"
	plainUsers  = plainModule + ` required username="a" password="hunter2" user_a="hunter2";`
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantNoSecret(t *testing.T, shown any) {
	t.Helper()
	if text := fmt.Sprint(shown); strings.Contains(strings.ToLower(text), "hunter2") {
		t.Errorf("a secret is shown: %s", text)
	}
}

func shownValues(entries []Entry) (all []string) {
	for _, entry := range entries {
		all = append(all, show([]Entry{entry}, entry.Name))
	}
	return all
}

func TestEachListenerOfASecuredFileGetsItsOwnSettings(t *testing.T) {
	s := mustLoad(t, Input{File: securedFile})
	client, internal, controller := s.Broker.Listeners[0], s.Broker.Listeners[1], s.Broker.ControllerListeners[0]
	equal(t, *client.TLS, TLS{
		Key:   Store{Location: "/etc/klamm/public.p12", Password: "hunter2-store", KeyPassword: "hunter2-key"},
		Trust: Store{Location: "/etc/klamm/trust.jks"}, Protocols: []string{"TLSv1.2"}, VerifyHostName: true,
		ClientAuth: "none", PrincipalRules: "DEFAULT",
	})
	equal(t, client.SASL.MaxReauth, map[string]time.Duration{
		Plain: time.Minute, ScramSHA512: time.Minute, OAuthBearer: 5 * time.Second,
	})
	equal(t, client.SASL.JAAS[Plain].Options, pairs{"user_alice": "hunter2-alice"})
	oauth := client.SASL.OAuth
	equal(t, oauth.TLS.Trust.Location, "/etc/klamm/idp.jks")
	oauth.TLS = nil
	equal(t, oauth, OAuth{
		KeysURL: "https://idp.example/keys", Issuer: "https://idp.example", Audiences: []string{"kafka", "klamm"},
		PrincipalClaim: "sub", ClockSkew: time.Minute, KeysRefresh: 5 * time.Minute,
		RetryBackoff: 100 * time.Millisecond, MaxRetryBackoff: 10 * time.Second,
	})
	equal(t, internal.TLS, nil)
	equal(t, controller.SASL, nil)
	equal(t, controller.TLS.ClientAuth, "required")
	equal(t, controller.TLS.PrincipalRules, "RULE:^CN=([^,]+).*$/$1/L,DEFAULT")

	security := s.Broker.Security
	equal(t, security.InterBroker, PeerSecurity{
		Protocol: SASLPlaintext, Mechanism: ScramSHA512,
		Login: JAAS{scramModule, pairs{"username": "broker", "password": "hunter2-broker"}},
	})
	equal(t, security.Controller.TLS.Key.Location, "/etc/klamm/node.jks")
	equal(t, security.Authorizer, StandardAuthorizer)
	equal(t, security.SuperUsers, []string{"User:broker", "User:CN=one,O=Example"})
	equal(t, security.Tokens.Secret, "hunter2-tokens")
	equal(t, security.HTTP, HTTP{NeedsLogin: true})
	equal(t, s.Notices(), []Notice{{Text: "of ssl.enabled.protocols, only TLSv1.2 is used"}})
	wantNoSecret(t, shownValues(s.DescribeBroker()))
}

func TestTheFileOfAKubernetesOperatorLoads(t *testing.T) {
	b := mustLoad(t, Input{
		File: "testdata/operator.properties", Environment: []string{"STORE_PASSWORD=hunter2", "NODE_ADDRESS=192.0.2.1"},
	}).Broker
	equal(t, b.Security.Controller.TLS.Key.Password, "hunter2")
	equal(t, b.Security.InterBroker.TLS.VerifyHostName, true)
	equal(t, b.Listeners[0].NeedsCertificate(), true)
	equal(t, b.Listeners[1].SASL.Mechanisms, []string{ScramSHA512})
	equal(t, b.Listeners[1].AdvertisedHost, "192.0.2.1")
}

func TestWhatCannotBeSecuredStopsTheStart(t *testing.T) {
	const client = "listener.name.client."
	for override, want := range (pairs{
		"listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:SSL,INTERNAL:SSL": "PLAIN without TLS shows " +
			"its secrets to the network; use SASL_SSL or SCRAM, or set klamm.sasl.allow.plaintext.secrets=true",
		"listener.security.protocol.map=CLIENT:SSL,INTERNAL:SSL":                   "CONTROLLER has no protocol",
		client + `plain.sasl.jaas.config=com.example.LdapLoginModule required;`:    `"com.example.LdapLoginModule" cannot run`,
		client + `plain.sasl.jaas.config=hunter2 required;`:                        "the login module cannot run",
		client + `plain.sasl.jaas.config=` + plainModule + ` required a="hunter2"`: "plain.sasl.jaas.config: it ends",
		client + "plain.sasl.jaas.config=":                                         "PLAIN, which is in listener.name.client.sasl",
		client + "plain.sasl.server.callback.handler.class=com.example.Ldap":       "no other class can run here",
		client + "sasl.enabled.mechanisms=":                                        "at least one mechanism",
		client + "sasl.enabled.mechanisms=NTLM":                                    "one of PLAIN",
		client + "ssl.keystore.key=hunter2":                                        "together, or neither",
		client + "ssl.truststore.certificates=hunter2":                             "either it or ssl.truststore.location",
		"listener.name.internal.scram-sha-512.sasl.jaas.config=":                   "with username=",
		"sasl.mechanism.inter.broker.protocol=PLAIN":                               "by PLAIN, which it does not offer",
		"security.inter.broker.protocol=SSL":                                       "which is SASL_PLAINTEXT",
		"sasl.oauthbearer.jwks.endpoint.url=":                                      "unsigned tokens are never accepted",
		"sasl.oauthbearer.jwks.endpoint.url=ldap://a:hunter2@b":                    "want an http, https or file URL",
		"sasl.oauthbearer.allowed.urls=https://idp.example/keys2":                  "not in sasl.oauthbearer.allowed.urls",
		"sasl.oauthbearer.allowed.urls=":                                           "not in sasl.oauthbearer.allowed.urls",
		"sasl.oauthbearer.expected.issuer=":                                        "it is always checked",
		"sasl.oauthbearer.expected.audience=":                                      "allow.unverified.audience=true",
		"ssl.enabled.protocols=TLSv1.1":                                            "want TLSv1.2, TLSv1.3 or both",
		"ssl.client.auth=yes":                                                      "one of none, requested, required",
		"ssl.engine.factory.class=com.example.Hsm":                                 "DefaultSslEngineFactory",
		"ssl.keystore.password=${hunter2:x}":                                       "not in config.providers",
		"super.users=admin":                                                        "such as User:admin",
		"super.users=":                                                             "want the principals of the controllers",
		"delegation.token.expiry.time.ms=0":                                        "at least 1",
		"authorizer.class.name=org.openpolicyagent.kafka.OpaAuthorizer":            "opa.authorizer.url: want",
		"klamm.secrets.key=hunter2":                                                "at least 32",
	}) {
		_, err := Load(Input{File: securedFile, Overrides: []string{override}})
		wantError(t, err, want)
		wantNoSecret(t, err)
	}
	_, err := Load(Input{File: securedFile, Environment: []string{"KAFKA_OPTS=-Dorg.apache.kafka." + allowedURLsKey + "=x"}})
	wantError(t, err, "not in sasl.oauthbearer.allowed.urls")
	_, err = Load(Input{File: securedFile, Overrides: []string{"klamm.http.tls=true", "klamm.http.ssl.client.auth=required"}})
	wantError(t, err, "health and readiness need no login")
	_, err = Load(Input{File: securedFile, Overrides: []string{
		"klamm.http.tls=true", "klamm.http.ssl.client.auth=requested", "klamm.http.ssl.truststore.location=",
	}})
	wantError(t, err, "klamm.http.ssl.client.auth: want a trust store")
}

func TestSecuritySettingsThatNothingReadsDoNotStopTheStart(t *testing.T) {
	unread := []string{
		"ssl.keystore.type=BCFKS", "ssl.keystore.password=${vault:a:hunter2}", "sasl.enabled.mechanisms=NTLM",
		"sasl.jaas.config=hunter2", "super.users=admin", "sasl.server.callback.handler.class=com.example.Ldap",
		"delegation.token.expiry.time.ms=never", "quota.window.size.seconds=0", "opa.authorizer.url=x",
		"listener.name.plaintext.ssl.client.auth=required", "ssl.provider=Conscrypt",
	}
	s := mustLoad(t, Input{
		Environment: []string{"KAFKA_OPTS=-Djava.security.auth.login.config=/missing", "KAFKA_SSL_KEY_CREDENTIALS=missing"},
		Overrides:   append(unread, "config.providers=vault", "config.providers.vault.class=com.example.Vault"),
	})
	equal(t, s.Broker, with(t).Broker)
	for _, override := range unread {
		key, _, _ := strings.Cut(override, "=")
		if !slices.ContainsFunc(s.Notices(), func(notice Notice) bool { return notice.Key == key }) {
			t.Errorf("nothing says that %s has no effect: %q", key, s.Notices())
		}
	}
	wantNoSecret(t, s.Notices())
}

func TestALostLineOfAKeyIsNotShown(t *testing.T) {
	s := mustLoad(t, Input{File: save(t, "ssl.keystore.key=-----BEGIN\n"+strings.Repeat("hunter2/", 8)+"\n")})
	wantNoSecret(t, s.Notices())
	wantNoSecret(t, shownValues(s.DescribeBroker()))
}

func TestRequiringSASLClosesEveryOpenListenerOfABroker(t *testing.T) {
	overrides := []string{
		"listeners=OPEN://:1,TLS://:2,MUTUAL://:3,C://:4", "controller.listener.names=C", "inter.broker.listener.name=MUTUAL",
		"listener.security.protocol.map=OPEN:PLAINTEXT,TLS:SSL,MUTUAL:SSL,C:PLAINTEXT", "ssl.keystore.location=k",
		"listener.name.mutual.ssl.client.auth=required", "sasl.enabled.mechanisms=SCRAM-SHA-256", "klamm.require.sasl=true",
	}
	var protocols []string
	for _, listener := range with(t, overrides...).Broker.storeUsers()[:4] {
		protocols = append(protocols, listener.Protocol)
		equal(t, listener.SASL != nil, usesSASL(listener.Protocol))
	}
	equal(t, protocols, []string{SASLPlaintext, SASLSSL, SSL, Plaintext})
	_, err := Load(Input{Overrides: append(overrides, "sasl.enabled.mechanisms=PLAIN")})
	wantError(t, err, "listener OPEN: PLAIN without TLS")
}

func TestABrokerLogsInToControllersThatItDoesNotRun(t *testing.T) {
	overrides := []string{
		"process.roles=broker", "controller.quorum.voters=2@a:1", "controller.listener.names=C",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,C:SASL_PLAINTEXT", "sasl.mechanism.controller.protocol=PLAIN",
		"listener.name.c.plain.sasl.jaas.config=" + plainUsers,
	}
	_, err := Load(Input{Overrides: overrides})
	wantError(t, err, plaintextSecretsKey)
	security := with(t, append(overrides, plaintextSecretsKey+"=true")...).Broker.Security
	equal(t, security.Controller.Login.Options["username"], "a")
	equal(t, security.InterBroker, PeerSecurity{Protocol: Plaintext})
}

func TestTheImagesVariablesNameStoresAndPasswords(t *testing.T) {
	in := Input{Overrides: []string{"listeners=SSL://:1"}, Environment: []string{
		"KAFKA_SSL_KEYSTORE_FILENAME=node.jks", "KAFKA_SSL_KEYSTORE_CREDENTIALS=../../.." + save(t, "hunter2\n"),
	}}
	s := mustLoad(t, in)
	equal(t, s.Broker.Listeners[0].TLS.Key, Store{Location: "/etc/kafka/secrets/node.jks", Password: "hunter2"})
	equal(t, s.Notices(), nil)
	in.Environment = append(in.Environment, "KAFKA_SSL_KEY_CREDENTIALS=../../.."+t.TempDir()+"/missing")
	_, err := Load(in)
	wantError(t, err, "ssl.key.credentials", "no such file")
}

func TestClientProperties(t *testing.T) {
	p, err := readClient(Input{Environment: []string{"KAFKA_OPTS=-Djava.security.auth.login.config=" +
		save(t, "KafkaClient { "+oauthModule+` required clientId="a" clientSecret="b" extension_c="d"; };`)}},
		pairs{
			"security.protocol": "sasl_ssl", "sasl.mechanism": OAuthBearer, "ssl.protocol": "TLSv1.2",
			"sasl.oauthbearer.token.endpoint.url": "https://idp.example/token", "ssl.endpoint.identification.algorithm": "",
		})
	equal(t, err, nil)
	equal(t, p.OAuth, OAuth{TokenURL: "https://idp.example/token", ClientID: "a", ClientSecret: "b", Extensions: pairs{"c": "d"}})
	equal(t, p.TLS.Protocols, []string{"TLSv1.2"})
	equal(t, p.TLS.VerifyHostName, false)

	_, err = readClient(Input{}, pairs{"security.protocol": SASLSSL, jaasKey: plainUsers})
	wantError(t, err, "GSSAPI, which is the default mechanism")
	wantNoSecret(t, err)
}

func TestACommandTakesALoginWhoseQuotesAShellHasSwallowed(t *testing.T) {
	p, err := readClient(Input{}, pairs{
		"security.protocol": SASLSSL, "sasl.mechanism": Plain, jaasKey: plainModule + " required username=a password=b/c+d!=",
	})
	equal(t, err, nil)
	equal(t, p.Login.Options, pairs{"username": "a", "password": "b/c+d!="})
}

func TestABrokerKeepsToItsOwnListenerOnlyWhereSecurityIsInvolved(t *testing.T) {
	for own, dialled := range map[string]pairs{
		"OLD":     {"OLD": "OLD", "OTHER": "OTHER", "SECURED": "OLD", "UNKNOWN": "UNKNOWN"},
		"SECURED": {"OLD": "SECURED", "SECURED": "SECURED", "UNKNOWN": "UNKNOWN"},
	} {
		b := with(t, "listeners=OLD://:1,OTHER://:2,SECURED://:3,C://:4", "controller.listener.names=C",
			"listener.security.protocol.map=OLD:PLAINTEXT,OTHER:PLAINTEXT,SECURED:SSL,C:PLAINTEXT",
			"ssl.keystore.location=k", "inter.broker.listener.name="+own).Broker
		for theirs, want := range dialled {
			equal(t, b.ListenerToDial(theirs), want)
		}
	}
}
