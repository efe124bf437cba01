package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
)

// entries is what a store holds, in any format. Certificates are DER.
type entries struct {
	keys []lockedKey
	// certificates is all of them, and trusted those that count when the store is a trust store.
	certificates, trusted [][]byte
}

// A lockedKey is opened only for a key store: a trust store may hold keys whose password nobody gave.
type lockedKey func(password string) (crypto.PrivateKey, error)

var errPassword = errors.New("the password is wrong or missing, or the data is damaged")

// decode goes by the content, since Java reads either of its formats under both names.
func decode(store config.Store, content []byte) (entries, error) {
	const jceksMagic, derSequence = "\xce\xce\xce\xce", 0x30
	switch {
	case bytes.HasPrefix(content, []byte(jksMagic)):
		return decodeJKS(content, store.Password)
	case bytes.HasPrefix(content, []byte(jceksMagic)):
		return entries{}, errors.New(`it is a JCEKS store; convert it with "keytool -importkeystore -deststoretype PKCS12"`)
	case len(content) > 1 && content[0] == derSequence && content[1] >= 0x80:
		return decodePKCS12(content, store.Password)
	default:
		return decodePEM(content)
	}
}

func readKeys(store config.Store, content []byte) ([]tls.Certificate, error) {
	found, err := decode(store, content)
	if err != nil {
		return nil, err
	}
	if len(found.keys) == 0 || len(found.certificates) == 0 {
		return nil, errors.New("it needs a certificate and its private key")
	}
	var identities []tls.Certificate
	certificates := parseCertificates(found.certificates)
	for _, unlock := range found.keys {
		key, err := unlock(cmp.Or(store.KeyPassword, store.Password))
		if err != nil {
			return nil, fmt.Errorf("cannot read a private key (see ssl.key.password): %w", err)
		}
		identity, err := identityOf(key, certificates)
		if err != nil {
			return nil, err
		}
		identities = append(identities, identity)
	}
	return identities, nil
}

// identityOf finds a key's chain by its content, since tools differ in how they order and label certificates.
func identityOf(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("a private key is not of RSA, ECDSA or Ed25519")
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	next := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if next < 0 {
		return tls.Certificate{}, errors.New("it has no readable certificate that matches its private key")
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: certificates[next]}
	for unused := slices.Clone(certificates); next >= 0; {
		last := unused[next]
		identity.Certificate = append(identity.Certificate, last.Raw)
		unused = slices.DeleteFunc(unused, last.Equal)
		next = slices.IndexFunc(unused, func(c *x509.Certificate) bool { return last.CheckSignatureFrom(c) == nil })
	}
	return identity, nil
}

func readTrust(store config.Store, content []byte) (*x509.CertPool, error) {
	found, err := decode(store, content)
	if err != nil {
		return nil, err
	}
	trusted := parseCertificates(found.trusted)
	if len(trusted) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range trusted {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// parseCertificates leaves out what Go cannot read: a copy of a system's store may hold an ancient authority or two.
func parseCertificates(encoded [][]byte) (certificates []*x509.Certificate) {
	for _, der := range encoded {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}
