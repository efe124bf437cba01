package certs

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"
)

// Encryption by password, as in RFC 8018 and RFC 7292. The weak schemes are what Java 8 and OpenSSL 1 write, and what
// Kafka's guides to PEM keys ask for. They are only ever read.

const (
	oidPBES2          = "1.2.840.113549.1.5.13"
	oidPBKDF2         = "1.2.840.113549.1.5.12"
	oidMD5DES         = "1.2.840.113549.1.5.3"
	oidSHA1TripleDES  = "1.2.840.113549.1.12.1.3"
	oidSHA1RC2Bits128 = "1.2.840.113549.1.12.1.5"
	oidSHA1RC2Bits40  = "1.2.840.113549.1.12.1.6"

	// maxIterations is Java's limit.
	maxIterations = 5_000_000
)

// What RFC 7292 derives bytes for.
const (
	forKey byte = iota + 1
	forIV
	forSeal
)

// decrypter is the half of cipher.Block that reading needs.
type decrypter interface {
	BlockSize() int
	Decrypt(dst, src []byte)
}

// sealedKey is PKCS#8's EncryptedPrivateKeyInfo.
type sealedKey struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var sealed sealedKey
	if err := unmarshal(der, &sealed); err != nil {
		return nil, err
	}
	plain, err := decrypt(sealed.Algorithm, sealed.Data, password)
	if err != nil {
		return nil, err
	}
	return x509.ParsePKCS8PrivateKey(plain)
}

func decrypt(algorithm pkix.AlgorithmIdentifier, data []byte, password string) ([]byte, error) {
	prepare := preparePBES1
	if algorithm.Algorithm.String() == oidPBES2 {
		prepare = preparePBES2
	}
	block, iv, err := prepare(algorithm, password)
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(data) == 0 || len(data)%block.BlockSize() != 0 {
		return nil, errPassword
	}
	plain := make([]byte, len(data))
	for at := 0; at < len(data); at += len(iv) {
		block.Decrypt(plain[at:], data[at:])
	}
	subtle.XORBytes(plain, plain, slices.Concat(iv, data)) // CBC
	padding := plain[len(plain)-1]
	plain, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 {
		return nil, errPassword
	}
	return plain, nil
}

func preparePBES1(algorithm pkix.AlgorithmIdentifier, password string) (block decrypter, iv []byte, err error) {
	var parameters struct {
		Salt       []byte
		Iterations int
	}
	if unmarshal(algorithm.Parameters.FullBytes, &parameters) != nil {
		return nil, nil, unknownAlgorithm(algorithm)
	}
	if err := checkIterations(parameters.Iterations); err != nil {
		return nil, nil, err
	}
	derive := func(purpose byte, size int) []byte {
		return derivePKCS12(sha1.New, purpose, password, parameters.Salt, parameters.Iterations, size)
	}
	switch algorithm.Algorithm.String() {
	case oidMD5DES:
		derived := rehash(md5.New(), append([]byte(password), parameters.Salt...), parameters.Iterations)
		block, err = des.NewCipher(derived[:8])
		return block, derived[8:], err
	case oidSHA1TripleDES:
		block, err = des.NewTripleDESCipher(derive(forKey, 24))
	case oidSHA1RC2Bits128:
		block = newRC2(derive(forKey, 16))
	case oidSHA1RC2Bits40:
		block = newRC2(derive(forKey, 5))
	default:
		return nil, nil, unknownAlgorithm(algorithm)
	}
	return block, derive(forIV, 8), err
}

func preparePBES2(algorithm pkix.AlgorithmIdentifier, password string) (block decrypter, iv []byte, err error) {
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	var parameters struct {
		Salt       []byte
		Iterations int
		KeyBytes   int                      `asn1:"optional"`
		Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if unmarshal(algorithm.Parameters.FullBytes, &scheme) != nil || scheme.Derivation.Algorithm.String() != oidPBKDF2 ||
		unmarshal(scheme.Derivation.Parameters.FullBytes, &parameters) != nil {
		return nil, nil, unknownAlgorithm(scheme.Derivation)
	}
	newCipher, keyBytes, cipherErr := cipherOf(scheme.Cipher)
	digest, hashErr := hashOf(parameters.Hash)
	if err := errors.Join(cipherErr, hashErr, checkIterations(parameters.Iterations)); err != nil {
		return nil, nil, err
	}
	key, err := pbkdf2.Key(digest, password, parameters.Salt, parameters.Iterations, keyBytes)
	if err == nil {
		block, err = newCipher(key)
	}
	return block, scheme.Cipher.Parameters.Bytes, err
}

func cipherOf(algorithm pkix.AlgorithmIdentifier) (create func([]byte) (cipher.Block, error), keyBytes int, err error) {
	switch algorithm.Algorithm.String() {
	case "2.16.840.1.101.3.4.1.2":
		return aes.NewCipher, 16, nil
	case "2.16.840.1.101.3.4.1.22":
		return aes.NewCipher, 24, nil
	case "2.16.840.1.101.3.4.1.42":
		return aes.NewCipher, 32, nil
	case "1.2.840.113549.3.7":
		return des.NewTripleDESCipher, 24, nil
	}
	return nil, 0, unknownAlgorithm(algorithm)
}

// hashOf takes the identifier of a hash or of its HMAC. None at all means SHA-1.
func hashOf(algorithm pkix.AlgorithmIdentifier) (func() hash.Hash, error) {
	switch algorithm.Algorithm.String() {
	case "1.3.14.3.2.26", "1.2.840.113549.2.7", "":
		return sha1.New, nil
	case "2.16.840.1.101.3.4.2.1", "1.2.840.113549.2.9":
		return sha256.New, nil
	case "2.16.840.1.101.3.4.2.2", "1.2.840.113549.2.10":
		return sha512.New384, nil
	case "2.16.840.1.101.3.4.2.3", "1.2.840.113549.2.11":
		return sha512.New, nil
	}
	return nil, unknownAlgorithm(algorithm)
}

func unknownAlgorithm(algorithm pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("it is protected by the algorithm %s, which cannot be read; write it again with the defaults of "+
		"keytool or openssl", algorithm.Algorithm)
}

func checkIterations(count int) error {
	if count < 1 || count > maxIterations {
		return fmt.Errorf("its password is hashed %d times, and the limit is %d", count, maxIterations)
	}
	return nil
}

// derivePKCS12 is appendix B.2 of RFC 7292.
func derivePKCS12(newHash func() hash.Hash, purpose byte, password string, salt []byte, rounds, size int) []byte {
	digest := newHash()
	width := digest.BlockSize()
	fill := func(pattern []byte) []byte { // to a whole number of blocks
		return bytes.Repeat(pattern, width)[:(len(pattern)+width-1)/width*width]
	}
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(widen(password+"\x00")))
	var derived []byte
	for len(derived) < size {
		sum := rehash(digest, input, rounds)
		derived = append(derived, sum...)
		addend := fill(sum)
		for block := range slices.Chunk(input[width:], width) {
			for i, carry := width-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}

// widen returns the bytes of Java's characters.
func widen(password string) (wide []byte) {
	for _, unit := range utf16.Encode([]rune(password)) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	return wide
}

func rehash(digest hash.Hash, input []byte, rounds int) []byte {
	sum := slices.Clone(input)
	for range rounds {
		digest.Reset()
		digest.Write(sum)
		sum = digest.Sum(sum[:0])
	}
	return sum
}
