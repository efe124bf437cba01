package certs

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/config"
)

const storeSecret, keySecret = "store-secret", "key-secret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "-secret") {
			t.Errorf("got %v, want an error with %q and no password", err, part)
		}
	}
}

// made returns a store that testdata/make-stores wrote.
func made(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", "stores", name))) }

func TestKeyStoresOfKeytoolAndOpenSSL(t *testing.T) {
	for name, store := range map[string]config.Store{
		"pbes2-aes.pem":           {KeyPassword: keySecret},
		"pbes2-des3.pem":          {KeyPassword: keySecret},
		"sha1-3des.pem":           {KeyPassword: keySecret},
		"sha1-rc2.pem":            {KeyPassword: keySecret},
		"md5-des.pem":             {KeyPassword: keySecret},
		"pkcs1-reversed.pem":      {},
		"openssl.p12":             {Password: storeSecret},
		"openssl-legacy.p12":      {Password: storeSecret},
		"openssl-no-password.p12": {},
		"keytool.p12":             {Password: storeSecret, KeyPassword: storeSecret},
		"keytool-java8.p12":       {Password: storeSecret},
		"keytool-all.p12":         {Password: storeSecret},
		"keytool.jks":             {Password: storeSecret, KeyPassword: keySecret},
	} {
		keys, err := readKeys(store, made(name))
		if err != nil || keys[0].Leaf.Subject.CommonName != "own" || len(keys[0].Certificate) != 2 {
			t.Errorf("%s: got %d keys, %v; want own with its authority", name, len(keys), err)
		}
		if name == "keytool-all.p12" && (len(keys) != 2 || keys[1].Leaf.Subject.CommonName != "second") {
			t.Errorf("%s: got %d keys, want a second", name, len(keys))
		}
	}
}

func TestATrustStoreTrustsWhatJavaDoes(t *testing.T) {
	authority := parseCertificates(must(decodePEM(made("authority.pem"))).certificates)[0]
	for _, c := range []struct {
		name, password string
		trusted        bool
	}{
		{"authority.pem", "", true},
		{"openssl-trust.p12", storeSecret, true},
		{"keytool-trust.p12", storeSecret, true},
		{"keytool-trust.jks", storeSecret, true},
		{"keytool-trust.jks", "", true},
		{"keytool-all.p12", storeSecret, true},
		// These have the authority only in a key's chain.
		{"keytool.p12", storeSecret, false},
		{"keytool.jks", storeSecret, false},
	} {
		pool := must(readTrust(config.Store{Password: c.password}, made(c.name)))
		if _, err := authority.Verify(x509.VerifyOptions{Roots: pool}); (err == nil) != c.trusted {
			t.Errorf("%s: got %v, want trusted=%t", c.name, err, c.trusted)
		}
	}
}

func TestPEMSurvivesEditorsAndPropertiesFiles(t *testing.T) {
	text := string(certstest.NewAuthority(t).Intermediate().Issue("own").KeyStore(certstest.PEM))
	for name, mangled := range map[string]string{
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"one line":     strings.ReplaceAll(text, "\n", ""),
		"spaces":       strings.ReplaceAll(text, "\n", " "),
		"indented":     strings.ReplaceAll(text, "\n", "\n    "),
		"annotated":    strings.ReplaceAll(text, "-----BEGIN", "Bag Attributes\n  friendlyName: own\n-----BEGIN"),
	} {
		if keys, err := readKeys(config.Store{}, []byte(mangled)); err != nil || len(keys[0].Certificate) != 3 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestABadKeyStoreIsRefusedWithItsCause(t *testing.T) {
	authority := certstest.NewAuthority(t)
	own := authority.Issue("own")
	right, wrong := config.Store{Password: storeSecret}, config.Store{Password: "wrong-secret"}
	for _, c := range []struct {
		store   config.Store
		content []byte
		want    string
	}{
		{wrong, made("keytool.p12"), "password is wrong"},
		{config.Store{}, made("keytool.p12"), "password is wrong or missing"},
		{wrong, made("keytool.jks"), "password is wrong"},
		{right, made("keytool.jks"), "ssl.key.password"},
		{wrong, made("pbes2-aes.pem"), "ssl.key.password"},
		{right, made("keytool-trust.p12"), "needs a certificate and its private key"},
		{right, made("keytool.p12")[:900], "cut short"},
		{right, made("keytool.jks")[:900], "damaged"},
		{right, append(own.KeyStore(certstest.PEM), own.ChainPEM()[:200]...), "cut short"},
		{right, append(own.KeyPEM(), authority.Issue("other").ChainPEM()...), "matches its private key"},
		{right, []byte("\xce\xce\xce\xce"), "JCEKS"},
		{right, nil, "holds no PEM certificate"},
	} {
		_, err := readKeys(c.store, c.content)
		wantError(t, err, c.want)
	}
}

func TestAChangedPKCS12StoreFailsItsSeal(t *testing.T) {
	content := made("keytool.p12")
	content[strings.Index(string(content), "\x00o\x00w\x00n")+1] = 'x' // the key's alias, which is not encrypted
	_, err := readKeys(config.Store{Password: storeSecret}, content)
	wantError(t, err, "damaged")
}

func FuzzStores(f *testing.F) {
	for _, name := range []string{
		"openssl-no-password.p12", "sha1-3des.pem", "pbes2-aes.pem", "md5-des.pem", "pkcs1-reversed.pem", "keytool-trust.jks", "keytool.jks",
	} {
		f.Add(made(name), uint8(0))
	}
	f.Add(made("openssl.p12"), uint8(1))
	f.Add(made("keytool.jks"), uint8(2))
	stores := []config.Store{{KeyPassword: keySecret}, {Password: storeSecret}, {Password: storeSecret, KeyPassword: keySecret}}
	f.Fuzz(func(t *testing.T, content []byte, passwords uint8) {
		if keys, err := readKeys(stores[int(passwords)%len(stores)], content); err == nil && len(keys) == 0 {
			t.Error("a key store without a key was taken")
		}
	})
}
