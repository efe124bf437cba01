package oauth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
)

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func wantFetches(t *testing.T, issuer *oauthtest.Issuer, want int64) {
	t.Helper()
	if got := issuer.Fetches.Load(); got != want {
		t.Fatalf("the keys were fetched %d times, want %d", got, want)
	}
}

func TestEveryTokenFailsUntilTheFirstFetchWhichIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := newIssuer(t)
		issuer.Down.Store(true)
		server := serve(t, issuer, usualSettings())
		pass((1 + 2 + 4 + 8 + 8) * time.Second)
		wantFetches(t, issuer, 6)
		wantRefused(t, server, issuer.Token("alice", nil), "not been fetched yet")
		issuer.Down.Store(false)
		pass(8 * time.Second)
		wantUser(t, server, issuer.Token("alice", nil), "alice")
	})
}

func TestManyLoginsWithANewKeyCauseOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := newIssuer(t)
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			issuer.ServeHTTP(w, r)
		}), usualSettings())
		pass(time.Second)
		issuer.Publish(oauthtest.NewKey(t, "second", jose.ES256))
		token := issuer.Token("alice", nil)
		var logins sync.WaitGroup
		for range 50 {
			logins.Go(func() {
				if _, err := server.Verify(t.Context(), token); err != nil {
					t.Error(err)
				}
			})
		}
		logins.Wait()
		pass(time.Minute)
		wantFetches(t, issuer, 2)
	})
}

func TestMadeUpKeyIDsCauseOneFetchInEachGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, key := newIssuer(t), oauthtest.NewKey(t, "", jose.ES256)
		server := serve(t, issuer, usualSettings())
		synctest.Wait()
		for i := range 30 {
			key.KeyID = fmt.Sprint(i)
			wantRefused(t, server, oauthtest.Sign(t, key, "alice", nil), "no signing key")
			pass(demandGap / 10)
		}
		wantFetches(t, issuer, 1+3)
	})
}

func TestKeysOutliveAnOutageButNotTheirWithdrawal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, settings := newIssuer(t), usualSettings()
		server, token := serve(t, issuer, settings), issuer.Token("alice", nil)
		pass(settings.KeysRefresh - 1)
		wantFetches(t, issuer, 1)
		issuer.Down.Store(true)
		pass(1)
		wantFetches(t, issuer, 2)
		wantUser(t, server, token, "alice")

		issuer.Publish()
		issuer.Down.Store(false)
		pass(settings.RetryBackoff)
		wantRefused(t, server, token, "no signing key")
	})
}

func TestAnIssuerThatHangsHoldsALoginForOneTimeoutAndDoesNotHoldClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		server, began := serve(t, hang, usualSettings()), time.Now()
		wantRefused(t, server, newIssuer(t).Token("alice", nil), "not been fetched yet")
		pass(2 * time.Second)
		server.Close()
		if took := time.Since(began); took != issuerTimeout+2*time.Second {
			t.Errorf("took %s", took)
		}
	})
}

func TestKeysComeFromAFile(t *testing.T) {
	issuer, published := newIssuer(t), httptest.NewRecorder()
	issuer.ServeHTTP(published, httptest.NewRequest(http.MethodGet, oauthtest.KeysPath, nil))
	path, settings := filepath.Join(t.TempDir(), "keys.json"), usualSettings()
	if err := os.WriteFile(path, published.Body.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	settings.KeysURL = "file:" + path
	wantUser(t, open(t, settings), issuer.Token("alice", nil), "alice")
}

func TestKeysThatCannotCheckATokenDoNotSpoilTheSet(t *testing.T) {
	good, err := json.Marshal(newIssuer(t).Keys()[0].Public())
	if err != nil {
		t.Fatal(err)
	}
	keys, err := parseKeys(fmt.Appendf(nil,
		`{"keys":[{"kty":"new"}, {"kty":"oct","k":"c2VjcmV0"}, null, {"key_ops":["encrypt"],%s, %s]}`, good[1:], good))
	if err != nil || len(keys) != 1 {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
	for _, document := range []string{"", "{}", "<html>", `{"keys":7}`} {
		if _, err := parseKeys([]byte(document)); err == nil {
			t.Errorf("%q passed for a key set", document)
		}
	}
}

func FuzzKeySet(f *testing.F) {
	for _, algorithm := range []jose.SignatureAlgorithm{jose.RS256, jose.ES256} {
		key := oauthtest.NewKey(f, "id", algorithm)
		seed, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		keys, _ := parseKeys(document)
		for _, key := range keys {
			if !key.IsPublic() || !key.Valid() {
				t.Fatalf("the key %q is accepted", key.KeyID)
			}
		}
	})
}
