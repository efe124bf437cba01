// Package certstest issues certificates for tests, and writes them in the stores that Kafka's users bring.
package certstest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"
	"time"
)

// An Identity is a key with its certificate.
type Identity struct {
	Key crypto.Signer
	// Chain starts with the key's certificate and ends with its root authority.
	Chain []*x509.Certificate

	t testing.TB
}

// An Authority issues certificates.
type Authority struct{ *Identity }

// NewAuthority returns a root authority with a name of its own.
func NewAuthority(t testing.TB) Authority {
	return (Authority{&Identity{t: t}}).Intermediate()
}

// Intermediate returns an authority below this one.
func (a Authority) Intermediate() Authority {
	return Authority{a.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})}
}

// Issue returns the identity "CN=name", for a server or a client. Without hosts it is valid for loopback.
func (a Authority) Issue(name string, hosts ...string) *Identity {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.Sign(template)
}

// Sign certifies a new key. Unless the template says otherwise, it is valid from a day ago for thirty days.
func (a Authority) Sign(template *x509.Certificate) *Identity {
	const day = 24 * time.Hour
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-day), time.Now().Add(30*day)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(a.t, err)
	issuer, signer := template, crypto.Signer(key)
	if a.Key != nil {
		issuer, signer = a.Chain[0], a.Key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), signer)
	check(a.t, err)
	certificate, err := x509.ParseCertificate(der)
	check(a.t, err)
	return &Identity{Key: key, Chain: append([]*x509.Certificate{certificate}, a.Chain...), t: a.t}
}

// Config returns the configuration of a client or server that trusts this authority alone, and has these identities.
func (a Authority) Config(own ...*Identity) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.Chain[0])
	config := &tls.Config{RootCAs: roots, ClientCAs: roots}
	for _, identity := range own {
		certificate, err := tls.X509KeyPair(identity.ChainPEM(), identity.KeyPEM())
		check(a.t, err)
		config.Certificates = append(config.Certificates, certificate)
	}
	return config
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
