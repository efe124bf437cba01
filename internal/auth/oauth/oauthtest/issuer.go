// Package oauthtest is an issuer of OAuth tokens for tests: it publishes keys, and serves the client credentials grant.
package oauthtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// Name is the iss of the tokens, and Audience their aud.
	Name, Audience = "https://issuer.invalid/realm", "kafka"
	// Secret is that of every client, whose id becomes the token's sub.
	Secret = "client-secret"
	// Lifetime is that of a token.
	Lifetime = time.Hour
	// KeysPath and TokenPath follow the issuer's URL.
	KeysPath, TokenPath = "/keys", "/token"
)

// Claims is a token's payload.
type Claims = map[string]any

// Issuer is an http.Handler.
type Issuer struct {
	URL string // set by Start
	// Down makes every call fail. Fetches and Grants count the calls for keys and for tokens.
	Down            atomic.Bool
	Fetches, Grants atomic.Int64

	t    testing.TB
	mu   sync.Mutex
	keys []jose.JSONWebKey
}

// New returns an issuer that signs with its first key, and listens nowhere.
func New(t testing.TB, keys ...jose.JSONWebKey) *Issuer { return &Issuer{t: t, keys: keys} }

// Start returns an issuer on loopback, with one RS256 key.
func Start(t testing.TB) *Issuer {
	issuer := New(t, NewKey(t, "first", jose.RS256))
	server := httptest.NewServer(issuer)
	t.Cleanup(server.Close)
	issuer.URL = server.URL
	return issuer
}

// NewKey returns a private key for ES256, or for an algorithm of RSA.
func NewKey(t testing.TB, id string, algorithm jose.SignatureAlgorithm) jose.JSONWebKey {
	var key crypto.Signer
	var err error
	if algorithm == jose.ES256 {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	} else {
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	}
	check(t, err)
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(algorithm), Use: "sig"}
}

// Publish replaces the keys.
func (i *Issuer) Publish(keys ...jose.JSONWebKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = keys
}

// Keys returns the private keys.
func (i *Issuer) Keys() []jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.keys
}

// Settings returns the properties of a listener that trusts the issuer.
func (i *Issuer) Settings() map[string]string {
	return map[string]string{
		"sasl.oauthbearer.jwks.endpoint.url": i.URL + KeysPath,
		"sasl.oauthbearer.allowed.urls":      i.URL + KeysPath + "," + i.URL + TokenPath,
		"sasl.oauthbearer.expected.issuer":   Name,
		"sasl.oauthbearer.expected.audience": Audience,
	}
}

// Token returns a valid token, but for the changes. A change to nil takes the claim out.
func (i *Issuer) Token(subject string, changes Claims) string {
	return Sign(i.t, i.Keys()[0], subject, changes)
}

// Sign is Token with any key, and the key's algorithm.
func Sign(t testing.TB, key jose.JSONWebKey, subject string, changes Claims) string {
	options := new(jose.SignerOptions).WithType("JWT")
	if key.KeyID != "" {
		options.WithHeader("kid", key.KeyID)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, options)
	check(t, err)
	signed, err := signer.Sign(Payload(t, subject, changes))
	check(t, err)
	token, err := signed.CompactSerialize()
	check(t, err)
	return token
}

// Payload is the JSON that Token signs.
func Payload(t testing.TB, subject string, changes Claims) []byte {
	now := time.Now()
	claims := Claims{"iss": Name, "aud": Audience, "sub": subject, "iat": now.Unix(), "exp": now.Add(Lifetime).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(claims)
	check(t, err)
	return payload
}

// BadTokens returns tokens that every listener must refuse, by what is wrong with them.
func (i *Issuer) BadTokens(subject string) map[string]string {
	own, encode := i.Keys()[0], base64.RawURLEncoding.EncodeToString
	public, err := own.Public().MarshalJSON()
	check(i.t, err)
	asSecret := jose.JSONWebKey{Key: public, KeyID: own.KeyID, Algorithm: string(jose.HS256)}
	return map[string]string{
		"expired":        i.Token(subject, Claims{"exp": time.Now().Add(-time.Hour).Unix()}),
		"not yet valid":  i.Token(subject, Claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"foreign issuer": i.Token(subject, Claims{"iss": Name + "/"}),
		"wrong audience": i.Token(subject, Claims{"aud": "billing"}),
		"foreign key":    Sign(i.t, NewKey(i.t, own.KeyID, jose.SignatureAlgorithm(own.Algorithm)), subject, nil),
		"HMAC-signed":    Sign(i.t, asSecret, subject, nil),
		"unsigned":       encode([]byte(`{"alg":"none"}`)) + "." + encode(Payload(i.t, subject, nil)) + ".",
	}
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, answer := http.StatusNotFound, any(nil)
	switch r.URL.Path {
	case KeysPath:
		i.Fetches.Add(1)
		status, answer = http.StatusOK, i.publicKeys()
	case TokenPath:
		i.Grants.Add(1)
		status, answer = i.grant(r)
	}
	if i.Down.Load() {
		status, answer = http.StatusServiceUnavailable, nil
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // the caller may have hung up
}

func (i *Issuer) publicKeys() jose.JSONWebKeySet {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range i.Keys() {
		set.Keys = append(set.Keys, key.Public())
	}
	return set
}

func (i *Issuer) grant(r *http.Request) (status int, answer any) {
	id, secret, _ := r.BasicAuth()
	if secret != Secret || r.PostFormValue("grant_type") != "client_credentials" {
		return http.StatusUnauthorized, Claims{"error": "invalid_client", "error_description": "not " + secret}
	}
	token := i.Token(id, nil)
	return http.StatusOK, Claims{"access_token": token, "token_type": "Bearer", "expires_in": Lifetime.Seconds()}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
