package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const (
	ofSSL      = "listener.name.ssl."
	keySetting = secretsKey + "=0123456789abcdef0123456789abcdef"
)

func withTLS(t *testing.T, overrides ...string) *Settings {
	return mustLoad(t, withProviders(append([]string{
		"listeners=SSL://:1,PLAINTEXT://:2,C://:3", "controller.listener.names=C", "security.inter.broker.protocol=SSL",
		"listener.security.protocol.map=C:PLAINTEXT", "ssl.keystore.location=" + save(t, ""), "ssl.keystore.password=old",
	}, overrides...)...))
}

func TestADynamicPasswordIsStoredEncryptedAndIsNeverResolved(t *testing.T) {
	broker, controller := withTLS(t, keySetting), with(t)
	sealed, changes, err := broker.Prepare([]Change{edit(Set, ofSSL+"ssl.keystore.password=hunter2${env:N}")}, false)
	equal(t, err, nil)
	equal(t, len(changes), 1)
	equal(t, changes[0].BetweenNodes, true)
	stored, err := controller.Alter(NodeScope, nil, sealed)
	equal(t, err, nil)
	wantNoSecret(t, stored)

	s := broker.WithDynamic(nil, stored)
	equal(t, s.Broker.Listeners[0].TLS.Key.Password, "hunter2${env:N}")
	equal(t, s.Broker.Security.InterBroker.TLS.Key.Password, "hunter2${env:N}")
	equal(t, broker.Broker.Listeners[0].TLS.Key.Password, "old")
	equal(t, strings.Fields(show(s.DescribeBroker(), sealed[0].Key)), []string{"null/2", sealed[0].Key + "=null/2", "sensitive"})

	_, changes, err = s.Prepare(nil, true)
	equal(t, err, nil)
	equal(t, changes[0].New.Key.Password, "old")
}

func TestTheSealedFormatIsFrozen(t *testing.T) {
	const key, sealed = ofSSL + "ssl.keystore.password", "sealed:1:AAECAwQFBgcICQoLI/77oTgwxwKUpEboR2uqtPF8C2N2TDQ="
	equal(t, withTLS(t, keySetting).WithDynamic(nil, pairs{key: sealed}).Broker.Listeners[0].TLS.Key.Password, "hunter2")

	for want, s := range map[string]*Settings{
		"needs klamm.secrets.key": withTLS(t).WithDynamic(nil, pairs{key: sealed}),
		"with another":            withTLS(t, keySetting+"0").WithDynamic(nil, pairs{key: sealed}),
		"ssl.key.password was":    withTLS(t, keySetting).WithDynamic(nil, pairs{key: sealed, ofSSL + "ssl.key.password": sealed}),
		"does not know":           withTLS(t, keySetting).WithDynamic(nil, pairs{key: "sealed:2:AAAA"}),
	} {
		wantError(t, s.PassedOver(), want)
		equal(t, s.Broker.Listeners[0].TLS.Key.Password, "old")
	}
}

func TestDynamicValuesReachNoURLAndNoOtherFile(t *testing.T) {
	s, elsewhere := withTLS(t), save(t, "")
	for change, want := range (pairs{
		ofSSL + "ssl.keystore.password=hunter2":                           "needs klamm.secrets.key",
		ofSSL + "ssl.keystore.location=" + elsewhere:                      "or in klamm.ssl.store.dirs",
		ofSSL + "ssl.keystore.location=" + elsewhere + "-missing":         "or in klamm.ssl.store.dirs",
		ofSSL + "ssl.keystore.location=":                                  "would have no key store",
		"listener.name.plaintext.ssl.keystore.type=PEM":                   "a listener with TLS",
		"ssl.keystore.password=hunter2":                                   "only be changed for a listener",
		ofSSL + "plain.ssl.keystore.password=hunter2":                     "only be changed for a listener",
		"klamm.http.ssl.keystore.password=hunter2":                        "only be changed for a listener",
		ofSSL + "oauthbearer.sasl.oauthbearer.jwks.endpoint.url=http://a": "cannot be changed dynamically",
		ofSSL + "plain.sasl.jaas.config=hunter2":                          "cannot be changed dynamically",
		"sasl.oauthbearer.allowed.urls=http://a":                          "cannot be changed dynamically",
		"opa.authorizer.url=http://a":                                     "cannot be changed dynamically",
		"config.providers.env.class=a":                                    "cannot be changed dynamically",
		"super.users=User:a":                                              "cannot be changed dynamically",
	}) {
		sealed, _, err := s.Prepare([]Change{edit(Set, change)}, false)
		if err == nil {
			_, err = s.Alter(NodeScope, nil, sealed)
		}
		wantError(t, err, want)
		wantNoSecret(t, err)
	}
	unsealed := []Change{edit(Set, ofSSL+"ssl.keystore.password=hunter2")}
	_, err := s.Alter(NodeScope, nil, unsealed)
	wantError(t, err, "by asking the broker")
	_, err = s.Alter(ClusterScope, nil, unsealed)
	wantError(t, err, "set it for one broker")
	_, _, err = withTLS(t, fmt.Sprint(storeDirsKey, "=", filepath.Dir(elsewhere))).
		Prepare([]Change{edit(Set, ofSSL+"ssl.keystore.location="+elsewhere)}, false)
	equal(t, err, nil)
}

func TestADynamicValueCannotSwapATrustStoreForThePublicAuthorities(t *testing.T) {
	const key = ofSSL + "ssl.truststore.location"
	_, _, err := withTLS(t, "ssl.truststore.location=t").Prepare([]Change{edit(Set, key+"=")}, false)
	wantError(t, err, "would have no trust store")
	_, _, err = withTLS(t).WithDynamic(nil, pairs{key: "t"}).Prepare([]Change{{Key: key, Op: Delete}}, false)
	equal(t, err, nil)
}

func FuzzOnlyWhatWasSealedUnseals(f *testing.F) {
	const key, password = "ssl.key.password", "hunter2"
	s := with(f, keySetting)
	sealed, err := s.Seal(key, password)
	equal(f, err, nil)
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, stored string) {
		if plain, err := s.Unseal(key, stored); err == nil && plain != password || err != nil && stored == sealed {
			t.Fatalf("got %q, %v", plain, err)
		}
	})
}
