package config

import (
	"cmp"
	"slices"
	"strings"
)

const noClientAuth = "none"

func usesTLS(protocol string) bool  { return protocol == SSL || protocol == SASLSSL }
func usesSASL(protocol string) bool { return protocol == SASLPlaintext || protocol == SASLSSL }

func isSecured(protocol string) bool { return usesTLS(protocol) || usesSASL(protocol) }

// tls reads what both ends have.
func (r reader) tls() *TLS {
	r.check("ssl.engine.factory.class")
	t := &TLS{
		Protocols: r.tlsVersions(), CipherSuites: r.get("ssl.cipher.suites").list(), ClientAuth: noClientAuth,
		VerifyHostName: r.get("ssl.endpoint.identification.algorithm") != "",
	}
	t.Key, t.Trust = r.keyStore(), r.trustStore()
	return t
}

// serverTLS takes the value of ssl.client.auth, since it is not read the same way everywhere.
func (r reader) serverTLS(clientAuth value) *TLS {
	t := r.tls()
	t.ClientAuth, t.PrincipalRules = cmp.Or(string(clientAuth), noClientAuth), r.text("ssl.principal.mapping.rules")
	t.AllowNewSubject, t.AllowFewerNames = r.get("ssl.allow.dn.changes").bool(), r.get("ssl.allow.san.changes").bool()
	if !t.Key.IsSet() && r.isSound("ssl.keystore.certificate.chain") && r.isSound("ssl.keystore.key") {
		r.refuse("ssl.keystore.location", "want a key store for TLS, here or as %sssl.keystore.location", r.prefixes[0])
	}
	if t.ClientAuth != noClientAuth && !t.Trust.IsSet() {
		r.remark("%s asks clients for certificates, and with no trust store any public authority's will do",
			r.key(clientAuthKey))
	}
	return t
}

func (r reader) tlsVersions() []string {
	const name = "ssl.enabled.protocols"
	known, given := []string{"TLSv1.2", "TLSv1.3"}, r.get(name)
	if given == "" {
		return known
	}
	versions := slices.DeleteFunc(known, func(version string) bool {
		return !value(strings.ToLower(string(given))).has(strings.ToLower(version))
	})
	if len(versions) == 0 {
		r.refuse(name, "want TLSv1.2, TLSv1.3 or both")
	} else if len(versions) < len(given.list()) {
		r.remark("of %s, only %s is used", r.key(name), strings.Join(versions, " and "))
	}
	return versions
}

func (r reader) keyStore() Store {
	const chain, key = "ssl.keystore.certificate.chain", "ssl.keystore.key"
	store := r.store("ssl.keystore.", chain)
	store.PrivateKey, store.KeyPassword = r.text(key), r.text("ssl.key.password")
	if (store.PrivateKey == "") != (store.Certificates == "") && r.isSound(chain) && !r.isClient {
		r.refuse(key, "want it and %s together, or neither", chain)
	}
	return store
}

func (r reader) trustStore() Store { return r.store("ssl.truststore.", "ssl.truststore.certificates") }

func (r reader) store(prefix, certificates string) Store {
	r.check(prefix + "type")
	store := Store{
		Location: r.text(prefix + "location"), Password: r.text(prefix + "password"), Certificates: r.text(certificates),
	}
	if store.Certificates != "" && store.Location != "" && !r.isClient {
		r.refuse(certificates, "want either it or %s; set one of them to nothing", r.key(prefix+"location"))
	}
	return store
}
