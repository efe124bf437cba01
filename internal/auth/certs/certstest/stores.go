package certstest

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// The formats, as ssl.keystore.type names them.
const (
	PEM    = "PEM"
	PKCS12 = "PKCS12"
	JKS    = "JKS"
)

// Password protects every PKCS12 and JKS store.
const Password = "store-secret"

// KeyPEM returns the unencrypted PKCS#8 key.
func (i *Identity) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: i.keyDER()})
}

// ChainPEM returns the certificates.
func (i *Identity) ChainPEM() []byte { return encodePEM(i.Chain) }

func (i *Identity) keyDER() []byte {
	der, err := x509.MarshalPKCS8PrivateKey(i.Key)
	check(i.t, err)
	return der
}

// KeyStore returns the content of a key store.
func (i *Identity) KeyStore(format string) []byte {
	switch format {
	case PKCS12:
		store, err := pkcs12.Modern2023.Encode(i.Key, i.Chain[0], i.Chain[1:], Password)
		check(i.t, err)
		return store
	case JKS:
		entry, store := keystore.PrivateKeyEntry{PrivateKey: i.keyDER()}, keystore.New()
		for _, certificate := range i.Chain {
			entry.CertificateChain = append(entry.CertificateChain, javaCertificate(certificate))
		}
		check(i.t, store.SetPrivateKeyEntry("own", entry, []byte(Password)))
		return encodeJKS(i.t, store)
	default:
		return append(i.KeyPEM(), i.ChainPEM()...)
	}
}

// TrustStore returns the content of a trust store, with this authority and the others.
func (a Authority) TrustStore(format string, others ...Authority) []byte {
	trusted := []*x509.Certificate{a.Chain[0]}
	for _, other := range others {
		trusted = append(trusted, other.Chain[0])
	}
	switch format {
	case PKCS12:
		store, err := pkcs12.Modern2023.EncodeTrustStore(trusted, Password)
		check(a.t, err)
		return store
	case JKS:
		store := keystore.New()
		for i, certificate := range trusted {
			entry := keystore.TrustedCertificateEntry{Certificate: javaCertificate(certificate)}
			check(a.t, store.SetTrustedCertificateEntry(strconv.Itoa(i), entry))
		}
		return encodeJKS(a.t, store)
	default:
		return encodePEM(trusted)
	}
}

// Settings writes stores and returns the ssl.* properties, of a broker or a client, that trust this authority and
// present own, which may be nil.
func (a Authority) Settings(format string, own *Identity) map[string]string {
	stores := map[string][]byte{"truststore": a.TrustStore(format)}
	if own != nil {
		stores["keystore"] = own.KeyStore(format)
	}
	directory, settings := a.t.TempDir(), map[string]string{}
	for name, content := range stores {
		path := filepath.Join(directory, name)
		Replace(a.t, path, content)
		settings["ssl."+name+".type"], settings["ssl."+name+".location"] = format, path
		if format != PEM {
			settings["ssl."+name+".password"] = Password
		}
	}
	return settings
}

// Replace gives a file its new content in one step.
func Replace(t testing.TB, path string, content []byte) {
	t.Helper()
	check(t, os.WriteFile(path+".new", content, 0o600))
	check(t, os.Rename(path+".new", path))
}

func encodePEM(certificates []*x509.Certificate) (text []byte) {
	for _, certificate := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return text
}

func javaCertificate(certificate *x509.Certificate) keystore.Certificate {
	return keystore.Certificate{Type: "X.509", Content: certificate.Raw}
}

func encodeJKS(t testing.TB, store keystore.KeyStore) []byte {
	var content bytes.Buffer
	check(t, store.Store(&content, []byte(Password)))
	return content.Bytes()
}
