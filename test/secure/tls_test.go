package secure_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

// keytoolStores has keytool write a key store and a trust store, and returns their properties.
func keytoolStores(t *testing.T, format string, authority certstest.Authority, own *certstest.Identity) []string {
	t.Helper()
	keys, trust := filepath.Join(t.TempDir(), "keys"), filepath.Join(t.TempDir(), "trust")
	keyPassword := map[string]string{certstest.JKS: "key-secret", certstest.PKCS12: "other-secret"}[format]
	for _, args := range [][]string{
		{"-importkeystore", "-srckeystore", broker.File(t, "source", string(own.KeyStore(certstest.JKS))),
			"-srcstorepass", certstest.Password, "-srcalias", "own",
			"-destkeystore", keys, "-deststoretype", format, "-deststorepass", "other-secret", "-destkeypass", keyPassword},
		{"-importcert", "-file", broker.File(t, "authority", string(authority.TrustStore(certstest.PEM))),
			"-keystore", trust, "-storetype", format, "-storepass", "other-secret"},
	} {
		broker.Command{Args: append([]string{"keytool", "-J-XX:TieredStopAtLevel=1", "-noprompt"}, args...)}.Run(t)
	}
	// The type is JKS for both, as it is by default for the PKCS12 stores that keytool writes by default.
	return []string{
		"ssl.keystore.type=JKS", "ssl.keystore.location=" + keys, "ssl.keystore.password=other-secret",
		"ssl.truststore.type=JKS", "ssl.truststore.location=" + trust, "ssl.truststore.password=other-secret",
		"ssl.key.password=" + keyPassword,
	}
}

func kcatVisits(t *testing.T, s *secured, settings ...string) {
	t.Helper()
	produce := s.kcat("-P -t visits", settings...)
	produce.Stdin = strings.Repeat("kcat ", 20_000) + "\n"
	produce.Run(t)
	if read := s.kcat("-C -t visits -o -1 -c 1", settings...).Run(t); read != produce.Stdin {
		t.Errorf("kcat read %d bytes that differ from the %d written", len(read), len(produce.Stdin))
	}
}

func TestTLSAndMutualTLSWithTheStoresOfKeytool(t *testing.T) {
	t.Parallel()
	plain := newSecured(t, "SSL")
	authority := plain.authority
	mutual := newSecured(t, "SSL", "ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/L",
		broker.StandardAuthorizer,
		"super.users=User:ANONYMOUS;User:alice")
	mutual.authority = authority
	// Each pair of stores serves a broker and a client.
	alice := authority.Intermediate().Issue("Alice")
	jks, pkcs12 := keytoolStores(t, certstest.JKS, authority, alice), keytoolStores(t, certstest.PKCS12, authority, alice)
	plain.Overrides, mutual.Overrides = slices.Concat(plain.Overrides, pkcs12), slices.Concat(mutual.Overrides, jks)
	plain.Start()
	mutual.Start()

	foreign := certstest.NewAuthority(t)
	const handshakeFailed = "SslAuthenticationException"
	checkVisits(t, []visit{
		{"TLS 1.3", plain.properties("ssl.enabled.protocols=TLSv1.3"), "ok"},
		{"TLS 1.2", plain.properties("ssl.protocol=TLSv1.2", "ssl.enabled.protocols=TLSv1.2"), "ok"},
		{"another authority", plain.properties(broker.Pairs(foreign.Settings(certstest.PEM, nil))...), handshakeFailed},
		{"JKS", mutual.properties(jks...), "ok"},
		{"PKCS12 over TLS 1.2", mutual.properties(append(pkcs12, "ssl.enabled.protocols=TLSv1.2")...), "ok"},
		{"no certificate", mutual.properties(), handshakeFailed},
		{"no rights", mutual.properties(broker.Pairs(authority.Settings(certstest.PEM, authority.Issue("bob")))...),
			"AuthorizationException"},
	})

	kcatVisits(t, plain)
	kcatVisits(t, mutual, "ssl.key.pem="+string(alice.KeyPEM()),
		"ssl.certificate.location="+broker.File(t, "alice.pem", string(alice.ChainPEM())))
	mutual.kcat("-L").Start(t).AwaitOutput("certificate required")

	for _, stores := range [][]string{jks, pkcs12} {
		listed := broker.Klamm(t, mutual.Address, "topic", "list", "--command-config", mutual.properties(stores...)).Run(t)
		broker.Contains(t, listed, "visits")
	}
}
