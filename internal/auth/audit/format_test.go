package audit

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth"
)

func example(kind auth.EventKind, name string) auth.Event {
	return auth.Event{
		Kind: kind, API: "Fetch", ClientID: "app",
		Who: &auth.Identity{
			Principal: auth.User("bob"), Address: netip.MustParseAddr("192.0.2.7"),
			Listener: "OUT", Protocol: "SASL_SSL", Mechanism: "PLAIN",
		},
		Action: auth.Action{Operation: kmsg.ACLOperationRead, Resource: kmsg.ACLResourceTypeTopic, Name: name},
	}
}

func TestTheFormatsAreFrozen(t *testing.T) {
	at := func(kind auth.EventKind, reason string, on kmsg.ACLResourceType) *entry {
		e := newEntry(example(kind, "orders"), 3, 1)
		e.at, e.Reason, e.Action.Resource, e.End = time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC), reason, on, 9
		return e
	}
	const (
		head = `{"version":1,"time":"2026-01-02T03:04:05.006Z","node":3,"kind":`
		who  = `"principal":"User:bob","address":"192.0.2.7","listener":"OUT","protocol":"SASL_SSL","mechanism":"PLAIN",` +
			`"clientId":"app","api":"Fetch",`
		date, tail = "[2026-01-02 03:04:05,006] ", " (kafka.authorizer.logger)"
	)
	fetched, failed := at(auth.Fetched, "", kmsg.ACLResourceTypeTopic), at(auth.LoginFailed, "bad password", 0)
	for got, want := range map[string]string{
		string(appendJSON(nil, fetched.record())): head + `"fetched",` + who +
			`"operation":"READ","resourceType":"TOPIC","resource":"orders","partition":0,"firstOffset":0,"endOffset":9}`,
		string(failed.cloudEvent("/klamm/c/3", "r-1")): `{"specversion":"1.0","id":"r-1","source":"/klamm/c/3",` +
			`"type":"io.klamm.audit.login_failed","time":"2026-01-02T03:04:05.006Z","datacontenttype":"application/json",` +
			`"data":` + head + `"login_failed",` + who + `"detail":"bad password"}}`,
		string(at(auth.Denied, "", kmsg.ACLResourceTypeTransactionalId).appendKafkaLine(nil)): date +
			"INFO Principal = User:bob is Denied operation = READ from host = 192.0.2.7 " +
			"on resource = TransactionalId:LITERAL:orders for request = Fetch with resourceRefCount = 1" + tail,
		string(fetched.appendKafkaLine(nil)): date + "DEBUG Principal = User:bob is Allowed operation = READ " +
			"from host = 192.0.2.7 on resource = Topic:LITERAL:orders for request = Fetch with resourceRefCount = 1 " +
			`detail = "partition 0 from 0 before 9"` + tail,
		string(failed.appendKafkaLine(nil)): date + "INFO Principal = User:bob failed to log in from host = 192.0.2.7 " +
			`on listener = OUT detail = "bad password"` + tail,
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestWhatUsersChooseStaysBoundedText(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"\n", "\r", "\x1b[2J", "\x7f", "\u0085", "\u202e", "\U000e0001", "\xff", `"`, `\`, " is Allowed ",
		strings.Repeat("é", 20_000),
	}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "text"), "")
		event := example(auth.Denied, text)
		event.Who.Principal.Name, event.ClientID, event.Reason = text, text, text+": done"
		e := newEntry(event, 1, 1)
		asJSON, asKafka := appendJSON(nil, e.record()), string(e.appendKafkaLine(nil))
		for _, line := range []string{string(asJSON), asKafka} {
			if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("not one line of text: %q", line)
			}
		}
		var back record
		if err := json.Unmarshal(asJSON, &back); err != nil || !strings.HasSuffix(back.Detail, ": done") {
			t.Fatalf("%s: %v", asJSON, err)
		}
		if len(text) <= maxNameBytes && back.Resource != string([]rune(text)) || e.size() > 8<<10 {
			t.Fatalf("the resource came back as %q, from %d bytes", back.Resource, e.size())
		}
		if strings.Contains(e.who.Principal.Name, " ") && !strings.Contains(asKafka, `INFO Principal = "User:`) {
			t.Fatalf("the name can pass for a verdict: %s", asKafka)
		}
	})
}
