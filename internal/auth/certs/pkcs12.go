package certs

import (
	"crypto"
	"crypto/hmac"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
)

// PKCS12 is RFC 7292. It is read here because go-pkcs12 refuses stores that keytool writes and Kafka takes: those with
// several keys, and those that serve as both key store and trust store.

const (
	oidData           = "1.2.840.113549.1.7.1"
	oidEncryptedData  = "1.2.840.113549.1.7.6"
	oidKeyBag         = "1.2.840.113549.1.12.10.1.1"
	oidShroudedKeyBag = "1.2.840.113549.1.12.10.1.2"
	oidCertificateBag = "1.2.840.113549.1.12.10.1.3"
	oidLocalKeyID     = "1.2.840.113549.1.9.21"
	oidJavaTrusted    = "2.16.840.1.113894.746875.1.1"
)

// typed is a value behind its object identifier: a ContentInfo, a SafeBag or a CertBag.
type typed struct {
	Type       asn1.ObjectIdentifier
	Value      asn1.RawValue `asn1:"tag:0,explicit"`
	Attributes []struct {
		Type asn1.ObjectIdentifier
	} `asn1:"set,optional"`
}

type storeSeal struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

func decodePKCS12(content []byte, password string) (found entries, err error) {
	var store struct {
		Version int
		Body    typed
		Seal    storeSeal `asn1:"optional"`
	}
	var body []byte
	var safes []typed
	if unmarshal(content, &store) != nil || unmarshal(store.Body.Value.Bytes, &body) != nil ||
		unmarshal(body, &safes) != nil {
		return found, errors.New("it is cut short, or is no PEM, PKCS12 or JKS store")
	}
	// As in Java, a store is not checked without a password. What is encrypted in it still needs one.
	if password != "" && store.Seal.Digest.Sum != nil {
		if err := store.Seal.check(body, password); err != nil {
			return found, err
		}
	}
	for _, safe := range safes {
		bags, err := openSafe(safe, password)
		if err != nil {
			return found, err
		}
		for _, bag := range bags {
			found.addBag(bag)
		}
	}
	if len(found.keys) == 0 { // openssl marks nothing as trusted
		found.trusted = found.certificates
	}
	return found, nil
}

func (s storeSeal) check(body []byte, password string) error {
	digest, err := hashOf(s.Digest.Algorithm)
	if err = errors.Join(err, checkIterations(s.Iterations)); err != nil {
		return err
	}
	mac := hmac.New(digest, derivePKCS12(digest, forSeal, password, s.Salt, s.Iterations, digest().Size()))
	mac.Write(body)
	if !hmac.Equal(mac.Sum(nil), s.Digest.Sum) {
		return errPassword
	}
	return nil
}

func openSafe(safe typed, password string) (bags []typed, err error) {
	var plain []byte
	switch safe.Type.String() {
	case oidData:
		err = unmarshal(safe.Value.Bytes, &plain)
	case oidEncryptedData:
		var sealed struct {
			Version int
			Content struct {
				Type      asn1.ObjectIdentifier
				Algorithm pkix.AlgorithmIdentifier
				Data      []byte `asn1:"tag:0"`
			}
		}
		if err = unmarshal(safe.Value.Bytes, &sealed); err == nil {
			plain, err = decrypt(sealed.Content.Algorithm, sealed.Content.Data, password)
		}
	default:
		err = fmt.Errorf("it holds content of the unknown type %s", safe.Type)
	}
	if err == nil && unmarshal(plain, &bags) != nil {
		err = errPassword
	}
	return bags, err
}

func (e *entries) addBag(bag typed) {
	switch value := bag.Value.Bytes; bag.Type.String() {
	case oidKeyBag:
		e.keys = append(e.keys, func(string) (crypto.PrivateKey, error) { return x509.ParsePKCS8PrivateKey(value) })
	case oidShroudedKeyBag:
		e.keys = append(e.keys, func(password string) (crypto.PrivateKey, error) { return decryptKey(value, password) })
	case oidCertificateBag:
		var inner typed
		var der []byte
		if unmarshal(value, &inner) != nil || unmarshal(inner.Value.Bytes, &der) != nil {
			return
		}
		e.certificates = append(e.certificates, der)
		// Java trusts what is marked so, and a key's own certificate, but not the rest of its chain.
		for _, attribute := range bag.Attributes {
			if kind := attribute.Type.String(); kind == oidJavaTrusted || kind == oidLocalKeyID {
				e.trusted = append(e.trusted, der)
			}
		}
	}
}

func unmarshal(der []byte, into any) error {
	_, err := asn1.Unmarshal(der, into)
	return err
}
