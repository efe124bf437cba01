package kerberos

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	skew, ticketLife = 5 * time.Minute, time.Hour
	aes              = etypeID.AES256_CTS_HMAC_SHA1_96
)

// realm makes tickets without a KDC. Those of a real one are tried in test/secure.
type realm struct {
	t        testing.TB
	keys     *keytab.Keytab
	settings config.Kerberos
	module   config.JAAS
	replays  Replays
	version  uint8
	cipher   int32
}

func newRealm(t testing.TB) *realm {
	dir := t.TempDir()
	r := &realm{t: t, keys: keytab.New(), cipher: aes}
	r.settings = config.Kerberos{ServiceName: "kafka", ConfigFile: filepath.Join(dir, "krb5.conf")}
	r.module.Options = map[string]string{
		"useKeyTab": "true", "keyTab": filepath.Join(dir, "keytab"), "principal": "kafka/host",
	}
	must(t, os.WriteFile(r.settings.ConfigFile, []byte("[libdefaults]\ndefault_realm = HOME\n"), 0o600))
	r.addKey("kafka/host")
	return r
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// addKey adds the key with which the next tickets are made.
func (r *realm) addKey(service string) {
	r.version++
	must(r.t, r.keys.AddEntry(service, "HOME", r.t.TempDir(), time.Now(), r.version, r.cipher))
	content, err := r.keys.Marshal()
	must(r.t, err, os.WriteFile(r.module.Options["keyTab"], content, 0o600))
}

func (r *realm) server() *Server {
	server, err := NewServer(r.settings, r.module, &r.replays)
	must(r.t, err)
	return server
}

func (r *realm) ticket(client, service string) ticket {
	who, now := parseName(client, "HOME"), time.Now().UTC()
	sealed, key, err := messages.NewTicket(who.principal(), who.realm, parseName(service, "").principal(), "HOME",
		types.NewKrbFlags(), r.keys, r.cipher, int(r.version), now, now, now.Add(ticketLife), now.Add(ticketLife))
	must(r.t, err)
	return ticket{Ticket: sealed, key: key, client: who, expires: now.Add(ticketLife)}
}

// begin returns a client's session and its first token.
func (r *realm) begin(held ticket) (*session, []byte) {
	client := &Client{newTickets(func(string) (ticket, error) { return held, nil })}
	begun, first, err := client.Authenticate(r.t.Context(), "host:9092")
	must(r.t, err)
	return begun.(*session), first
}

func (r *realm) logIn(server *Server, held ticket) (*sasl.Login, error) {
	client, token := r.begin(held)
	exchange := server.Begin()
	for {
		challenge, login, err := exchange.Step(r.t.Context(), token)
		if login != nil || err != nil {
			return login, err
		}
		_, token, err = client.Challenge(challenge)
		must(r.t, err)
	}
}
