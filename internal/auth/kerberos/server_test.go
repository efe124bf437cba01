package kerberos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
)

func (r *realm) wantIn(server *Server, held ticket, user string) {
	r.t.Helper()
	if login, err := r.logIn(server, held); err != nil || login.Principal != auth.User(user) {
		r.t.Errorf("got %v, %v; want %s", login, err, user)
	}
}

func (r *realm) wantRefused(server *Server, held ticket, reason string) {
	r.t.Helper()
	_, err := r.logIn(server, held)
	wantError(r.t, err, reason)
}

func wantError(t testing.TB, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want %q", err, reason)
	}
}

func TestEveryAESCipherLogsInWithAKeyAddedSinceTheStart(t *testing.T) {
	r := newRealm(t)
	server := r.server()
	for _, r.cipher = range []int32{etypeID.AES128_CTS_HMAC_SHA1_96, aes, etypeID.AES128_CTS_HMAC_SHA256_128} {
		r.addKey("kafka/host")
		r.wantIn(server, r.ticket("alice", "kafka/host"), "alice")
	}
	r.cipher = etypeID.RC4_HMAC
	r.addKey("kafka/host")
	r.wantRefused(server, r.ticket("alice", "kafka/host"), "not one of AES")
}

func TestATicketMustBeForThisServiceAndItsHolder(t *testing.T) {
	r := newRealm(t)
	server := r.server()
	r.wantRefused(server, newRealm(t).ticket("alice", "kafka/host"), "not made with version 1")
	r.wantRefused(server, r.ticket("alice@AWAY", "kafka/host"), "none of "+rulesSetting)

	stolen := r.ticket("alice", "kafka/host")
	stolen.key = r.ticket("bob", "kafka/host").key
	r.wantRefused(server, stolen, "not made with the ticket's key")
	for _, claimed := range []string{"admin@HOME", "alice@AWAY"} {
		own := r.ticket("alice", "kafka/host")
		own.client = parseName(claimed, "")
		r.wantRefused(server, own, `not that of "alice@HOME"`)
	}

	r.addKey("HTTP/host")
	r.wantRefused(server, r.ticket("alice", "HTTP/host"), `for "HTTP/host@HOME"`)
	r.module.Options["principal"] = "*"
	r.wantIn(r.server(), r.ticket("alice", "HTTP/host"), "alice")
}

func TestATicketEndsWithTheSkew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRealm(t)
		server, held := r.server(), r.ticket("alice", "kafka/host")
		time.Sleep(ticketLife + skew)
		r.wantIn(server, held, "alice")
		time.Sleep(time.Second)
		r.wantRefused(server, held, "expired")
	})
}

func TestAnAuthenticatorNeverWorksTwiceOnAnyListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRealm(t)
		server, held := r.server(), r.ticket("alice", "kafka/host")
		r.wantIn(server, held, "alice")
		time.Sleep(2*skew - time.Second) // so that a new generation begins between the two uses
		_, token := r.begin(held)
		use := func() error {
			_, _, err := r.server().Begin().Step(t.Context(), token)
			return err
		}
		must(t, use())
		wantError(t, use(), "used before")
		time.Sleep(skew)
		wantError(t, use(), "used before")
		time.Sleep(time.Second)
		wantError(t, use(), "clock is 5m1s off")
	})
}

func TestOneClientCannotFillTheReplayCache(t *testing.T) {
	var r Replays
	for i := range maxLoginsOfClient {
		must(t, r.admit("busy", fmt.Append(nil, i), skew))
	}
	wantError(t, r.admit("busy", []byte("next"), skew), "logins of one principal")
	must(t, r.admit("other", []byte("next"), skew))
}

func TestTheLastTokenIsSignedAndNamesNoOtherUser(t *testing.T) {
	r := newRealm(t)
	server := r.server()
	finish := func(payload string, change func(token []byte)) (*sasl.Login, error) {
		client, first := r.begin(r.ticket("app/box", "kafka/host"))
		exchange := server.Begin()
		_, _, firstErr := exchange.Step(t.Context(), first)
		_, _, secondErr := exchange.Step(t.Context(), nil)
		last, err := client.context.wrap(payload)
		must(t, firstErr, secondErr, err)
		change(last)
		_, login, err := exchange.Step(t.Context(), last)
		return login, err
	}
	keep := func([]byte) {}
	rotate := func(token []byte) {
		const turn = 12
		body := token[gssapi.HdrLen:]
		copy(body, slices.Concat(body[len(body)-turn:], body[:len(body)-turn]))
		token[7] = turn
	}
	for id, change := range map[string]func([]byte){"app": keep, "app/box": keep, "app/box@HOME": rotate} {
		if login, err := finish(noLayer+id, change); login == nil {
			t.Errorf("as %s: %v", id, err)
		}
	}
	_, err := finish(noLayer+"admin", keep)
	wantError(t, err, "authorization id")
	_, err = finish("\x04\x00\x10\x00", keep)
	wantError(t, err, "security layer")
	_, err = finish(noLayer, func(token []byte) { token[len(token)-1]++ })
	wantError(t, err, "signature is wrong")
	_, err = finish(noLayer, func(token []byte) { token[2] = fromAcceptor })
	wantError(t, err, "not a signed wrap token")
}

func TestAClientRefusesTheReplyToAnotherLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRealm(t)
		held := r.ticket("alice", "kafka/host")
		_, first := r.begin(held)
		reply, _, err := r.server().Begin().Step(t.Context(), first)
		must(t, err)
		time.Sleep(time.Microsecond)
		later, _ := r.begin(held)
		_, _, err = later.Challenge(reply)
		wantError(t, err, "has not proved")
	})
}

func TestAKeptTicketServesWhileTheKDCIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		kept := newTickets(func(string) (ticket, error) {
			if calls.Add(1) == 1 {
				return ticket{expires: time.Now().Add(ticketLife)}, nil
			}
			time.Sleep(5 * time.Second)
			return ticket{}, errors.New("no KDC")
		})
		get := func(after time.Duration, wantCalls int64) error {
			time.Sleep(after)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := kept.get(ctx, "host")
			if synctest.Wait(); calls.Load() != wantCalls {
				t.Errorf("%d calls, want %d", calls.Load(), wantCalls)
			}
			return err
		}
		must(t, get(0, 1), get(replaceAfter-1, 1), get(1, 2), get(1, 2))
		wantError(t, get(ticketLife, 3), "deadline exceeded")
		wantError(t, get(3500*time.Millisecond, 3), "no KDC")
	})
}

func TestABadLoginModuleStopsTheStartWithoutQuotingKeys(t *testing.T) {
	for reason, spoil := range map[string]func(*realm){
		"needs useKeyTab=true":        func(r *realm) { delete(r.module.Options, "useKeyTab") },
		"but no principal":            func(r *realm) { delete(r.module.Options, "principal") },
		"has no key of kafka/box@HOM": func(r *realm) { r.module.Options["principal"] = "kafka/box" },
		"reading the keytab":          func(r *realm) { must(t, os.Remove(r.module.Options["keyTab"])) },
		"keytab is not a keytab":      func(r *realm) { must(t, os.Truncate(r.module.Options["keyTab"], 60)) },
		"krb5.conf":                   func(r *realm) { must(t, os.Remove(r.settings.ConfigFile)) },
	} {
		r := newRealm(t)
		spoil(r)
		_, err := NewServer(r.settings, r.module, &r.replays)
		wantError(t, err, reason)
		_, err = NewClient(r.settings, r.module)
		wantError(t, err, reason)
	}
}

func FuzzNoTokenLogsInWithoutTheKey(f *testing.F) {
	r := newRealm(f)
	server, held := r.server(), r.ticket("alice", "kafka/host")
	_, whole := r.begin(held)
	held.EncPart.Cipher = held.EncPart.Cipher[:3]
	_, cut := r.begin(held)
	wrapped, err := securityContext{key: r.ticket("bob", "kafka/host").key}.wrap(noLayer)
	must(f, err)
	f.Add(whole, wrapped)
	f.Add(cut, []byte{})
	f.Fuzz(func(t *testing.T, first, last []byte) {
		if _, login, _ := server.Begin().Step(t.Context(), first); login != nil {
			t.Fatal("logged in with one token")
		}
		for _, flags := range []byte{0, fromAcceptor} {
			if _, err := (securityContext{key: held.key, flags: flags}).unwrapLayers(last); err == nil {
				t.Fatal("a wrap token passed")
			}
		}
	})
}
