// Package token derives the secrets of delegation tokens from the key that all brokers share.
package token

import (
	"encoding/base64"

	"github.com/klamm-io/klamm/internal/meta"
)

// A Signer gives each token id its HMAC.
type Signer struct {
	secret []byte
}

// NewSigner returns the signer for delegation.token.secret.key, or nil if that is empty and tokens are off.
func NewSigner(secret string) *Signer {
	if secret == "" {
		return nil
	}
	return &Signer{[]byte(secret)}
}

// HMAC is Kafka's: HMAC-SHA-512 of the id.
func (s *Signer) HMAC(id string) []byte { return meta.ScramSHA512.HMAC(s.secret, []byte(id)) }

// Password is what a client logs in with, by SCRAM, with the id as its user name.
func (s *Signer) Password(id string) string { return base64.StdEncoding.EncodeToString(s.HMAC(id)) }
