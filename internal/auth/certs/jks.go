package certs

import (
	"crypto"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// JKS is read here because keystore-go always wants a password, which Kafka does not of a trust store, and allocates
// whatever a damaged file says.

const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jksVersion = 2
	// The kinds of entry.
	jksKey, jksTrusted = 1, 2
)

func decodeJKS(content []byte, password string) (found entries, err error) {
	body, seal := splitSum(content)
	// As in Java, a store is not checked without a password.
	if password != "" && !isSumOf(seal, widen(password), []byte("Mighty Aphrodite"), body) {
		return found, errPassword
	}
	r := &kbin.Reader{Src: body}
	r.Span(len(jksMagic))
	known := r.Int32() == jksVersion
	for count := r.Int32(); count > 0 && known && r.Ok(); count-- {
		known = found.addJKSEntry(r)
	}
	if !known || !r.Ok() {
		return found, errors.New("it is cut short or damaged")
	}
	return found, nil
}

func (e *entries) addJKSEntry(r *kbin.Reader) (known bool) {
	certificate := func() []byte {
		_ = r.String() // "X.509"
		return r.Bytes()
	}
	kind, _, _ := r.Int32(), r.String(), r.Int64() // the others are its alias and its date
	switch kind {
	case jksTrusted:
		e.trusted = append(e.trusted, certificate())
	case jksKey:
		key := r.Bytes()
		e.keys = append(e.keys, func(password string) (crypto.PrivateKey, error) { return decryptJKSKey(key, password) })
		for i, count := int32(0), r.Int32(); i < count && r.Ok(); i++ {
			der := certificate()
			e.certificates = append(e.certificates, der)
			if i == 0 { // Java trusts a key's own certificate, but not the rest of its chain
				e.trusted = append(e.trusted, der)
			}
		}
	default:
		return false
	}
	return true
}

// decryptJKSKey reads a salt, the key under a pad of chained hashes, and a checksum.
func decryptJKSKey(der []byte, password string) (crypto.PrivateKey, error) {
	var sealed sealedKey
	if unmarshal(der, &sealed) != nil || len(sealed.Data) < 2*sha1.Size {
		return nil, errPassword
	}
	wide, pad := widen(password), [sha1.Size]byte(sealed.Data)
	key, sum := splitSum(slices.Clone(sealed.Data[sha1.Size:]))
	for block := range slices.Chunk(key, sha1.Size) {
		pad = sha1.Sum(slices.Concat(wide, pad[:]))
		subtle.XORBytes(block, block, pad[:])
	}
	if !isSumOf(sum, wide, key) {
		return nil, errPassword
	}
	return x509.ParsePKCS8PrivateKey(key)
}

func splitSum(data []byte) (body, sum []byte) {
	at := max(len(data)-sha1.Size, 0)
	return data[:at], data[at:]
}

func isSumOf(sum []byte, parts ...[]byte) bool {
	computed := sha1.Sum(slices.Concat(parts...))
	return subtle.ConstantTimeCompare(sum, computed[:]) == 1
}
