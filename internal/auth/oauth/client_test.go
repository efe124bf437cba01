package oauth

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/auth/endpoint/endpointtest"
	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/config"
)

func clientOf(t *testing.T, issuer *oauthtest.Issuer, secret string) *Client {
	return newClient(endpointtest.Serve(t, oauthtest.TokenPath, issuerTimeout, issuer), config.OAuth{
		TokenURL: "http://service.invalid" + oauthtest.TokenPath, ClientID: "node", ClientSecret: secret,
		Extensions: map[string]string{"cluster": "one"},
	}, quiet())
}

func TestAClientKeepsItsTokenUntilNearExpiryAndThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := newIssuer(t)
		server, client := serve(t, issuer, usualSettings()), clientOf(t, issuer, oauthtest.Secret)
		logIn := func() {
			_, first, err := client.Authenticate(t.Context(), "")
			_, login, _ := server.Begin().Step(t.Context(), first)
			if login == nil || login.Principal.Name != "node" || !strings.Contains(string(first), "\x01cluster=one\x01") {
				t.Errorf("got %v, %v", login, err)
			}
		}
		wantGrantsAfterLogins := func(want int64) {
			t.Helper()
			var logins sync.WaitGroup
			for range 5 {
				logins.Go(logIn)
			}
			logins.Wait()
			if got := issuer.Grants.Load(); got != want {
				t.Fatalf("asked for %d tokens, want %d", got, want)
			}
		}
		wantGrantsAfterLogins(1)
		pass(oauthtest.Lifetime*8/10 - 1)
		wantGrantsAfterLogins(1)
		pass(1)
		wantGrantsAfterLogins(2)

		issuer.Down.Store(true)
		pass(oauthtest.Lifetime * 9 / 10)
		wantGrantsAfterLogins(3)
		pass(oauthtest.Lifetime / 10)
		if _, _, err := client.Authenticate(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "HTTP 503") {
			t.Errorf("with an expired token: got %v", err)
		}
	})
}

func TestARefusedGrantNamesTheCauseButNotTheSecret(t *testing.T) {
	_, _, err := clientOf(t, newIssuer(t), "s3cret").Authenticate(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
}

func TestATokenFileIsReadAtEachLogin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	client, err := NewClient(config.OAuth{TokenURL: "file://" + path}, quiet())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Stop()
	for _, token := range []string{"first", "second"} {
		if err := os.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, sent, err := client.Authenticate(t.Context(), ""); !strings.Contains(string(sent), " "+token+"\x01") {
			t.Errorf("sent %q, %v", sent, err)
		}
	}
}
