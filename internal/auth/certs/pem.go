package certs

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decodePEM(content []byte) (found entries, err error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return found, err
	}
	// A properties file joins continued lines, and PEM needs its markers on lines of their own.
	text = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`).ReplaceAllString(text, "\n$1\n")
	blocks := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		switch {
		case block.Type == "CERTIFICATE":
			found.certificates = append(found.certificates, block.Bytes)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			found.keys = append(found.keys, pemKey(block))
		}
	}
	switch {
	case blocks != strings.Count(text, "-----BEGIN"):
		return found, errors.New("a PEM block is cut short or damaged")
	case blocks == 0:
		return found, errors.New("it holds no PEM certificate or key, and is no PKCS12 or JKS store")
	}
	found.trusted = found.certificates
	return found, nil
}

func pemKey(block *pem.Block) lockedKey {
	return func(password string) (crypto.PrivateKey, error) {
		switch {
		case block.Headers["DEK-Info"] != "":
			return nil, errors.New(`it has OpenSSL's old encryption; convert it with "openssl pkcs8 -topk8"`)
		case block.Type == "ENCRYPTED PRIVATE KEY":
			return decryptKey(block.Bytes, password)
		case block.Type == "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		default:
			return x509.ParsePKCS8PrivateKey(block.Bytes)
		}
	}
}
