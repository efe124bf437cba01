package oauth

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/endpoint/endpointtest"
	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

func usualSettings() config.OAuth {
	return config.OAuth{
		Issuer: oauthtest.Name, Audiences: []string{"other", oauthtest.Audience}, PrincipalClaim: "sub",
		ClockSkew: time.Minute, KeysRefresh: 300 * time.Second, RetryBackoff: time.Second, MaxRetryBackoff: 8 * time.Second,
	}
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func newIssuer(t testing.TB) *oauthtest.Issuer {
	return oauthtest.New(t, oauthtest.NewKey(t, "first", jose.ES256))
}

// serve returns a server that reaches its issuer without a socket.
func serve(t testing.TB, issuer http.Handler, settings config.OAuth) *Server {
	source := endpointtest.Serve(t, oauthtest.KeysPath, issuerTimeout, issuer)
	server := &Server{settings, startKeyring(source, settings, quiet())}
	t.Cleanup(server.Close)
	return server
}

func open(t *testing.T, settings config.OAuth) *Server {
	t.Helper()
	server, err := NewServer(settings, quiet())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func wantUser(t *testing.T, server *Server, token, user string) *sasl.Login {
	t.Helper()
	login, err := server.Verify(t.Context(), token)
	if err != nil || login.Principal != auth.User(user) {
		t.Fatalf("got %v, %v; want %s", login, err, user)
	}
	return login
}

func wantRefused(t *testing.T, server *Server, token, reason string) {
	t.Helper()
	login, err := server.Verify(t.Context(), token)
	if login != nil || err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), token) {
		t.Errorf("got %v, %v; want a refusal with %q, and without the token", login, err, reason)
	}
}

func TestBadTokensAreRefusedForTheirOwnReason(t *testing.T) {
	issuer, settings := oauthtest.Start(t), usualSettings()
	settings.KeysURL = issuer.URL + oauthtest.KeysPath
	server := open(t, settings)
	wantUser(t, server, issuer.Token("alice", nil), "alice")

	bad := issuer.BadTokens("alice")
	for fault, reason := range map[string]string{
		"expired": "expired at", "not yet valid": "not valid before", "foreign issuer": "issuer is",
		"wrong audience": `audience "billing"`, "foreign key": "signature is not by",
		"HMAC-signed": `algorithm is "HS256"`, "unsigned": `algorithm is "none"`,
	} {
		wantRefused(t, server, bad[fault], reason)
	}
	for reason, changes := range map[string]oauthtest.Claims{
		"no expiry":      {"exp": nil},
		`issuer is ""`:   {"iss": nil, "ISS": oauthtest.Name},
		`audience ""`:    {"aud": nil},
		"are malformed":  {"exp": "never"},
		"is not a name":  {"sub": 7},
		"to 4096 bytes":  {"sub": strings.Repeat("a", maxPrincipalBytes+1)},
		"is over 65536 ": {"padding": strings.Repeat("a", maxTokenBytes)},
	} {
		wantRefused(t, server, issuer.Token("alice", changes), reason)
	}
	wantRefused(t, server, "opaque-token", "not a signed JWT")
}

func TestOnlyTheFourAlgorithmsPassAndOnlyWithAKeyMeantForThem(t *testing.T) {
	with := func(key jose.JSONWebKey, id, algorithm, use string) jose.JSONWebKey {
		key.KeyID, key.Algorithm, key.Use = id, algorithm, use
		return key
	}
	short, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	long, curve := oauthtest.NewKey(t, "", jose.RS256), oauthtest.NewKey(t, "curve", jose.ES256)
	weak := jose.JSONWebKey{Key: short, KeyID: "weak", Algorithm: "RS256"}
	server := serve(t, oauthtest.New(t,
		with(long, "any", "", ""), with(long, "256", "RS256", "sig"), with(long, "secrets", "", "enc"), curve, weak,
	), usualSettings())
	sign := func(key jose.JSONWebKey, id, algorithm string) string {
		return oauthtest.Sign(t, with(key, id, algorithm, ""), "alice", nil)
	}

	for _, algorithm := range []string{"RS256", "RS384", "RS512"} {
		wantUser(t, server, sign(long, "any", algorithm), "alice")
	}
	wantUser(t, server, sign(curve, "curve", "ES256"), "alice")
	wantUser(t, server, sign(curve, "", "ES256"), "alice")
	wantRefused(t, server, sign(long, "any", "PS256"), `algorithm is "PS256"`)
	wantRefused(t, server, sign(long, "256", "RS512"), "signature is not by")
	wantRefused(t, server, sign(curve, "any", "ES256"), "signature is not by")
	wantRefused(t, server, sign(long, "secrets", "RS256"), "no signing key")
	wantRefused(t, server, sign(weak, "weak", "RS256"), "no signing key")
}

func TestATokenCannotBringItsOwnKey(t *testing.T) {
	foreign := oauthtest.Start(t)
	options := (&jose.SignerOptions{EmbedJWK: true}).
		WithHeader("jku", foreign.URL+oauthtest.KeysPath).WithHeader("x5u", foreign.URL+oauthtest.KeysPath)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: foreign.Keys()[0].Key}, options)
	if err != nil {
		t.Fatal(err)
	}
	signed, signErr := signer.Sign(oauthtest.Payload(t, "alice", nil))
	token, err := signed.CompactSerialize()
	if err := errors.Join(signErr, err); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, serve(t, newIssuer(t), usualSettings()), token, "signature is not by")
	if n := foreign.Fetches.Load(); n != 0 {
		t.Errorf("the token's own URL was called %d times", n)
	}
}

func TestTimesAreCheckedWithTheSkew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := newIssuer(t)
		server, now := serve(t, issuer, usualSettings()), time.Now().Unix()
		at := func(claim string, offset int64) string {
			return issuer.Token("alice", oauthtest.Claims{claim: now + offset})
		}
		for offset, left := range map[int64]time.Duration{100: 100 * time.Second, -59: time.Second} {
			if got := time.Until(wantUser(t, server, at("exp", offset), "alice").Expires); got != left {
				t.Errorf("with exp at %+d s the login lasts %s, want %s", offset, got, left)
			}
		}
		wantRefused(t, server, at("exp", -60), "expired")
		wantUser(t, server, at("nbf", 60), "alice")
		wantRefused(t, server, at("nbf", 61), "not valid before")
	})
}

func TestAnyOneAudienceIsEnoughAndTheCheckCanBeOff(t *testing.T) {
	issuer, settings := newIssuer(t), usualSettings()
	several := issuer.Token("alice", oauthtest.Claims{"aud": []string{"billing", oauthtest.Audience}})
	wantUser(t, serve(t, issuer, settings), several, "alice")
	settings.Audiences = nil
	wantUser(t, serve(t, issuer, settings), issuer.Token("alice", oauthtest.Claims{"aud": nil}), "alice")
}

func TestTheFallbackClaimStandsInOnlyForAMissingOne(t *testing.T) {
	issuer, settings := newIssuer(t), usualSettings()
	settings.PrincipalClaim = "email"
	wantRefused(t, serve(t, issuer, settings), issuer.Token("id-1", nil), `claim "email"`)
	settings.FallbackClaim = "sub"
	server := serve(t, issuer, settings)
	wantUser(t, server, issuer.Token("id-1", oauthtest.Claims{"email": "a@example.com"}), "a@example.com")
	wantUser(t, server, issuer.Token("id-1", nil), "id-1")
	wantRefused(t, server, issuer.Token("id-1", oauthtest.Claims{"email": []string{"a"}}), `claim "email"`)
}

// The issuer signs whatever the fuzzer makes, so that the claims are reached.
func FuzzClaims(f *testing.F) {
	issuer := newIssuer(f)
	server, key := serve(f, issuer, usualSettings()), issuer.Keys()[0]
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(oauthtest.Payload(f, "alice", nil))
	f.Add(oauthtest.Payload(f, "alice", oauthtest.Claims{"aud": []string{"x", oauthtest.Audience}, "nbf": 1.5, "exp": 1e18}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		signed, err := signer.Sign(payload)
		if err != nil {
			return
		}
		token, _ := signed.CompactSerialize() // one that is empty is refused
		before := time.Now()
		if login, err := server.Verify(t.Context(), token); err == nil &&
			(strings.TrimSpace(login.Principal.Name) == "" || !login.Expires.After(before)) {
			t.Fatalf("got %+v", login)
		}
	})
}
