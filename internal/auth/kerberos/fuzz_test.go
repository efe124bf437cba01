package kerberos

import (
	"os"
	"testing"
)

func FuzzNoServerIsBelievedWithoutTheKey(f *testing.F) {
	r := newRealm(f)
	_, first := r.begin(r.ticket("bob", "kafka/host"))
	reply, _, err := r.server().Begin().Step(f.Context(), first)
	must(f, err)
	f.Add(reply)
	client, _ := r.begin(r.ticket("alice", "kafka/host"))
	f.Fuzz(func(t *testing.T, fromServer []byte) {
		for _, proved := range []bool{false, true} {
			session := *client
			session.serverProved = proved
			if _, _, err := session.Challenge(fromServer); err == nil {
				t.Fatalf("the token passed, with serverProved=%t", proved)
			}
		}
	})
}

func FuzzKeytabsAndConfigurations(f *testing.F) {
	r := newRealm(f)
	keys, err := r.keys.Marshal()
	must(f, err)
	f.Add(keys, "[libdefaults]\ndefault_realm = HOME\nclockskew = 5m\n[realms]\nHOME = {\nkdc = kdc.invalid\n}\n")
	f.Fuzz(func(t *testing.T, keys []byte, configuration string) {
		must(t, os.WriteFile(r.module.Options["keyTab"], keys, 0o600), os.WriteFile(r.settings.ConfigFile, []byte(configuration), 0o600))
		if server, err := NewServer(r.settings, r.module, new(Replays)); (server == nil) == (err == nil) {
			t.Fatalf("got %v, %v", server, err)
		}
	})
}
