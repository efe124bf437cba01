package certs

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

const jksMagic = "\xfe\xed\xfe\xed"

func decodeJKS(content []byte, password string) (found entries, err error) {
	if password == "" {
		content = resealJKS(content)
	}
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(content), jksPassword(password)); err != nil {
		return found, fmt.Errorf("%w (%w)", errPassword, err)
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			found.trusted = append(found.trusted, entry.Certificate.Content)
		}
		// Java trusts a key's own certificate, but not the rest of its chain.
		if chain, err := store.GetPrivateKeyEntryCertificateChain(alias); err == nil && len(chain) > 0 {
			found.keys, found.trusted = append(found.keys, jksKey(store, alias)), append(found.trusted, chain[0].Content)
			for _, certificate := range chain {
				found.certificates = append(found.certificates, certificate.Content)
			}
		}
	}
	return found, nil
}

func jksKey(store keystore.KeyStore, alias string) lockedKey {
	return func(password string) (crypto.PrivateKey, error) {
		entry, err := store.GetPrivateKeyEntry(alias, jksPassword(password))
		if err != nil {
			return nil, errPassword
		}
		return x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	}
}

// resealJKS gives a store the checksum of the empty password. Java skips the check when it has no password, which
// Kafka allows for a trust store, and the library cannot.
func resealJKS(content []byte) []byte {
	body := content[:max(len(content)-sha1.Size, 0)]
	seal := sha1.Sum(slices.Concat([]byte("Mighty Aphrodite"), body))
	return slices.Concat(body, seal[:])
}

// jksPassword is in Latin-1, because the library makes a Java character of each byte.
func jksPassword(password string) (latin []byte) {
	for _, character := range password {
		encoded, _ := charmap.ISO8859_1.EncodeRune(character) // any other character makes a wrong password
		latin = append(latin, encoded)
	}
	return latin
}
