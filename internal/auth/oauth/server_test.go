package oauth

import (
	"errors"
	"strings"
	"testing"

	franzoauth "github.com/twmb/franz-go/pkg/sasl/oauth"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/auth/sasl"
)

func TestARefusalSendsTheChallengeAndKeepsTheReason(t *testing.T) {
	issuer := newIssuer(t)
	server := serve(t, issuer, usualSettings())
	step := func(id, token string) ([]byte, *sasl.Login, error) {
		return server.Begin().Step(t.Context(), []byte("n,"+id+",\x01auth=Bearer "+token+"\x01\x01"))
	}
	if reply, login, err := step("a=alice", issuer.Token("alice", nil)); reply == nil || len(reply) > 0 || login == nil {
		t.Errorf("got %q, %v, %v; want an empty token and a login", reply, login, err)
	}
	for id, changes := range map[string]oauthtest.Claims{"a=admin": nil, "": {"aud": "billing"}} {
		reply, login, err := step(id, issuer.Token("alice", changes))
		failure, ok := errors.AsType[*sasl.Failure](err)
		if !ok || login != nil || string(reply) != invalidToken ||
			failure.Told != invalidToken || failure.Claimed != "alice" {
			t.Errorf("%q, %v: got %q, %v, %#v", id, changes, reply, login, err)
		}
	}
}

func TestWhatAClientWritesIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := franzoauth.Auth{
			Zid:   rapid.StringMatching(`[a-z,=é2C3D]*`).Draw(t, "id"),
			Token: rapid.StringMatching(`[\w.~+/-]+=*`).Draw(t, "token"),
			Extensions: rapid.MapOf(rapid.StringMatching(`x\w*`), rapid.StringMatching(`[ -~]*`)).
				Draw(t, "extensions"),
		}
		_, written, err := sent.AsMechanism().Authenticate(t.Context(), "")
		got, parseErr := parseMessage(string(written))
		if err := errors.Join(err, parseErr); err != nil || got != (message{sent.Zid, sent.Token}) {
			t.Fatalf("%q is read as %q, %v", written, got, err)
		}
	})
}

func TestMalformedMessagesAreRefusedWithoutQuotingThem(t *testing.T) {
	for _, text := range []string{
		"", "|", "n,,||", "n,,|auth=Bearer s3cret|", "n,,|auth=Bearer s3cret||x", "n,,|auth=Basic s3cret||",
		"p=tls-unique,,|auth=Bearer s3cret||", "n,a=,|auth=Bearer s3cret||", "n,a=x=y,|auth=Bearer s3cret||",
		"n,,|auth=Bearer s3cret|auth=Bearer b||", "n,,|auth=Bearer s3cret x||", "n,,|auth=Bearer s3cret|=v||",
		"n,,|host=s3cret||", "n,,|auth=Bearer s3cret|k=\x00||", "n,,|auth=Bearer s3cret|||",
	} {
		_, err := parseMessage(strings.ReplaceAll(text, "|", "\x01"))
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzOnlyTheIssuersTokenLogsIn(f *testing.F) {
	issuer := newIssuer(f)
	server := serve(f, issuer, usualSettings())
	f.Add([]byte("n,a=alice,\x01auth=Bearer " + issuer.Token("alice", nil) + "\x01host=h\x01\x01"))
	for _, token := range issuer.BadTokens("mallory") {
		f.Add([]byte("n,,\x01auth=Bearer " + token + "\x01\x01"))
	}
	f.Fuzz(func(t *testing.T, fromClient []byte) {
		_, login, err := server.Begin().Step(t.Context(), fromClient)
		if (login == nil) == (err == nil) || login != nil && login.Principal.Name != "alice" {
			t.Fatalf("got %v, %v", login, err)
		}
	})
}
