package sasl

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	franz "github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/token"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
)

// directory is metadata with alice in it, whose password is "pencil".
type directory struct {
	testing.TB
	image  *meta.Image
	signer *token.Signer
}

func newDirectory(t testing.TB) *directory {
	d := &directory{t, new(meta.Image), token.NewSigner("key")}
	d.apply(meta.FoundCluster("a2xhbW0tdGVzdC1jbHVzdA"), meta.RaiseLevel(meta.LevelSecurity))
	d.add(meta.ScramSHA256, "alice", "pencil")
	return d
}

func (d *directory) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *directory) apply(records ...*record.Record) {
	builder := meta.NewBuilder(d.image)
	d.must(builder.Replay(records...))
	d.image = builder.Image()
}

// add gives a user the salt of RFC 7677's example.
func (d *directory) add(mechanism meta.Mechanism, user, password string) {
	salt, err := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	d.must(err)
	salted, err := mechanism.Salt(password, salt, 4096)
	d.must(err)
	credential := meta.Credential{User: user, Mechanism: mechanism, Iterations: 4096, Salt: salt}
	d.apply(meta.SetCredential(credential.WithKeys(salted)))
}

func (d *directory) server(mechanism meta.Mechanism) *SCRAM {
	return NewSCRAM(mechanism, func() *meta.Image { return d.image }, d.signer)
}

// logIn runs franz-go's client, which also checks the server's signature.
func (d *directory) logIn(client franz.Mechanism) (*Login, error) {
	mechanism, _ := meta.ParseMechanism(client.Name())
	exchange := d.server(mechanism).Begin()
	session, message, err := client.Authenticate(d.Context(), "")
	for {
		d.must(err)
		answer, login, refusal := exchange.Step(d.Context(), message)
		if refusal != nil {
			if answer != nil || login != nil {
				d.Fatalf("%v came with %q and %v", refusal, answer, login)
			}
			return nil, refusal
		}
		if _, message, err = session.Challenge(answer); login != nil {
			d.must(err)
			return login, nil
		}
	}
}

// handMade is a SCRAM-SHA-256 client whose messages a test writes.
type handMade struct {
	*directory
	exchange               Exchange
	first, challenge       string
	nonce, salt, iteration string
}

var challengeForm = regexp.MustCompile(`^r=([!-+\--~]+),s=([^,]+),i=(\d+)$`)

func (d *directory) open(first string) *handMade {
	d.Helper()
	exchange := d.server(meta.ScramSHA256).Begin()
	challenge, _, err := exchange.Step(d.Context(), []byte(first))
	d.must(err)
	parts := challengeForm.FindStringSubmatch(string(challenge))
	return &handMade{d, exchange, first, string(challenge), parts[1], parts[2], parts[3]}
}

func (c *handMade) prove(password, withoutProof string) string {
	const mechanism = meta.ScramSHA256
	salt, err := base64.StdEncoding.DecodeString(c.salt)
	c.must(err)
	salted, err := mechanism.Salt(password, salt, 4096)
	c.must(err)
	signed := strings.SplitN(c.first, ",", 3)[2] + "," + c.challenge + "," + withoutProof
	proof := mechanism.HMAC(meta.Credential{Mechanism: mechanism}.WithKeys(salted).StoredKey, []byte(signed))
	subtle.XORBytes(proof, proof, mechanism.HMAC(salted, []byte("Client Key")))
	return withoutProof + ",p=" + base64.StdEncoding.EncodeToString(proof)
}

func (c *handMade) finish(final string) error {
	_, login, err := c.exchange.Step(c.Context(), []byte(final))
	if (login == nil) == (err == nil) {
		c.Fatalf("got %v and %v", login, err)
	}
	return err
}

func wantReason(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestSCRAMFollowsTheExampleOfRFC7677(t *testing.T) {
	const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	d := newDirectory(t)
	d.add(meta.ScramSHA256, "user", "pencil")
	exchange := d.open("n,,n=user,r=rOprNGfwEbeRWgbNEkqO").exchange.(*scramExchange)
	exchange.challenge, exchange.nonce = strings.Replace(exchange.challenge, exchange.nonce, nonce, 1), nonce
	answer, _, err := exchange.Step(t.Context(), []byte("c=biws,r="+nonce+",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="))
	if string(answer) != "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Fatalf("got %q, %v", answer, err)
	}
}

func TestSCRAMAdmitsAnyNameByItsOwnMechanism(t *testing.T) {
	d := newDirectory(t)
	for _, name := range []string{"bob", "CN=bob,O==2C", "bøb"} {
		client := scram.Auth{Zid: name, User: name, Pass: "pass word"}
		d.add(meta.ScramSHA512, name, client.Pass)
		_, err := d.logIn(client.AsSha256Mechanism())
		wantReason(t, "the other mechanism", err, errUnknownUser)
		if login, err := d.logIn(client.AsSha512Mechanism()); err != nil || *login != (Login{Principal: auth.User(name)}) {
			t.Errorf("%s: got %v, %v", name, login, err)
		}
	}
}

func TestSCRAMLeavesPasswordsAsTheyAre(t *testing.T) {
	d := newDirectory(t)
	d.add(meta.ScramSHA256, "bob", "\u2168") // which SASLprep makes "IX"
	for password, want := range map[string]error{"\u2168": nil, "IX": errWrongPassword} {
		c := d.open("n,,n=bob,r=abc")
		wantReason(t, password, c.finish(c.prove(password, "c=biws,r="+c.nonce)), want)
	}
}

func TestSCRAMJudgesTheLastMessage(t *testing.T) {
	d := newDirectory(t)
	for _, test := range []struct {
		first, final string
		want         error
	}{
		{"n,,n=alice,r=abc", "c=biws,r=abcNONCE", nil},
		{"n,,n=alice,r=abc,x=1,tokenauth=false", "c=biws,r=NONCE,y=2", nil},
		{"n,a=alice,n=alice,r=abc", "c=biws,r=NONCE", nil},
		{"n,,n=alice,r=abc", "c=biws,r=abcabcNONCE", errWrongNonce},
		{"n,,n=alice,r=abc", "c=biws,r=xNONCE", errWrongNonce},
		{"n,,n=alice,r=abc", "c=biws,r=abc", errWrongNonce},
		{"n,,n=alice,r=abc", "c=eSws,r=NONCE", errWrongHeader},
		{"n,,n=alice,r=abc", "r=NONCE", errMalformedFinal},
		{"n,,n=alice,r=abc,tokenauth=true", "c=biws,r=NONCE", errUnknownToken},
	} {
		c := d.open(test.first)
		final := c.prove("pencil", strings.Replace(test.final, "NONCE", c.nonce, 1))
		wantReason(t, test.first+" "+test.final, c.finish(final), test.want)
	}
	heard, again := d.open("n,,n=alice,r=abc"), d.open("n,,n=alice,r=abc")
	wantReason(t, "a replay", again.finish(heard.prove("pencil", "c=biws,r="+heard.nonce)), errWrongNonce)
	wantReason(t, "a short proof", heard.finish("c=biws,r="+heard.nonce+",p=AAAA"), errWrongPassword)
}

func TestSCRAMRefusesABadFirstMessage(t *testing.T) {
	server := newDirectory(t).server(meta.ScramSHA256)
	for first, want := range map[string]error{
		"":                            errMalformedFirst,
		"\x00alice\x00pencil":         errMalformedFirst,
		"y,,n=alice,r=abc":            errMalformedFirst,
		"n,,n=alice":                  errMalformedFirst,
		"n,,n=,r=abc":                 errMalformedFirst,
		"n,,n=a=b,r=abc":              errMalformedFirst,
		"n,,n=\x00a,r=abc":            errMalformedFirst,
		"n,,n=alice,r=a b":            errMalformedFirst,
		"n,alice,n=alice,r=abc":       errMalformedFirst,
		"n,,m=must,n=alice,r=abc":     errMalformedFirst,
		"p=tls-unique,,n=alice,r=abc": errChannelBinding,
		"n,,n=alice,r=" + strings.Repeat("a", maxSCRAMBytes): errTooLong,
	} {
		_, _, err := server.Begin().Step(t.Context(), []byte(first))
		wantReason(t, first[:min(len(first), 30)], err, want)
	}
	for _, user := range []string{"alice", "nobody"} {
		_, _, err := server.Begin().Step(t.Context(), []byte("n,a=bob,n="+user+",r=abc"))
		if told := failureOf(t, err).Told; !strings.Contains(told, "authorization id") {
			t.Errorf("%s as bob is told %q", user, told)
		}
	}
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	d := newDirectory(t)
	for user, reason := range map[string]error{"alice": errWrongPassword, "nobody": errUnknownUser} {
		c, again := d.open("n,,n="+user+",r=abc"), d.open("n,,n="+user+",r=def")
		if c.salt != again.salt || c.iteration != "4096" {
			t.Errorf("%s is challenged with %s, and then %s", user, c.challenge, again.challenge)
		}
		for _, other := range []string{"n,,n=other,r=abc", "n,,n=" + user + ",r=abc,tokenauth=true"} {
			if c.salt == d.open(other).salt {
				t.Errorf("%s shares a salt with %s", user, other)
			}
		}
		_, checked := d.server(meta.ScramSHA256).CheckPassword(t.Context(), user, "wrong")
		for _, err := range []error{c.finish(c.prove("wrong", "c=biws,r="+c.nonce)), checked} {
			if failure := failureOf(t, err); *failure != (Failure{Claimed: user, Reason: reason}) {
				t.Errorf("%s: got %+v", user, failure)
			}
		}
	}
	login, err := d.server(meta.ScramSHA256).CheckPassword(t.Context(), "alice", "pencil")
	if err != nil || login.Principal.Name != "alice" {
		t.Errorf("the right password: got %v, %v", login, err)
	}
}

func TestAUserRemovedDuringALoginIsRefused(t *testing.T) {
	d := newDirectory(t)
	c := d.open("n,,n=alice,r=abc")
	d.apply(meta.RemoveCredential("alice", meta.ScramSHA256))
	wantReason(t, "alice", c.finish(c.prove("pencil", "c=biws,r="+c.nonce)), errUnknownUser)
}

func TestATokenLogsInAsItsOwnerUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, expires := newDirectory(t), time.Now().Add(time.Hour)
		d.apply(meta.SetToken(meta.Token{
			ID: "id", Owner: auth.User("bob"), Requester: auth.User("alice"), ExpiresMs: expires.UnixMilli(),
		}))
		client := scram.Auth{User: "id", Pass: d.signer.Password("id"), IsToken: true}
		for _, mechanism := range []franz.Mechanism{client.AsSha256Mechanism(), client.AsSha512Mechanism()} {
			login, err := d.logIn(mechanism)
			if err != nil || login.Principal != auth.User("bob") || !login.ByToken || !login.Expires.Equal(expires) {
				t.Errorf("%s: got %v, %v", mechanism.Name(), login, err)
			}
		}
		refused := func(client scram.Auth, want error) {
			t.Helper()
			_, err := d.logIn(client.AsSha256Mechanism())
			wantReason(t, client.User, err, want)
		}
		refused(scram.Auth{User: "id", Pass: client.Pass}, errUnknownUser)
		refused(scram.Auth{User: "id", Pass: token.NewSigner("other").Password("id"), IsToken: true}, errWrongPassword)
		refused(scram.Auth{User: "di", Pass: d.signer.Password("di"), IsToken: true}, errUnknownToken)
		time.Sleep(time.Hour + time.Millisecond)
		refused(client, errExpiredToken)
		d.signer = nil
		refused(client, errNoTokens)
	})
}

func FuzzSCRAMAdmitsNobodyWithoutAProof(f *testing.F) {
	f.Add("n,,n=alice,r=abc", "c=biws,r=NONCE,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	f.Add("y,a=a=2C=3D,n=a=2C=3D,r=abc,tokenauth=true", "c=biws,r=abcNONCE,x=y,p=")
	server := newDirectory(f).server(meta.ScramSHA256)
	f.Fuzz(func(t *testing.T, first, final string) {
		exchange := server.Begin()
		challenge, login, err := exchange.Step(t.Context(), []byte(first))
		if err != nil {
			return
		}
		parts, parsed := challengeForm.FindStringSubmatch(string(challenge)), exchange.(*scramExchange).first
		name := strings.NewReplacer(",", "=2C", "=", "=3D").Replace(parsed.user)
		if login != nil || parts == nil || !strings.HasPrefix(first, parsed.header+"n="+name+",r="+parsed.nonce) {
			t.Fatalf("read %+v, and answered %q and %v", parsed, challenge, login)
		}
		_, login, err = exchange.Step(t.Context(), []byte(strings.Replace(final, "NONCE", parts[1], 1)))
		if login != nil || err == nil {
			t.Fatalf("got %v, %v", login, err)
		}
	})
}
