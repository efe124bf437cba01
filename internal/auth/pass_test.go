package auth_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

// oneName allows whatever is done to one resource.
type oneName struct {
	auth.Authorizer
	name    string
	version uint64
	slow    bool
	tries   int
	asks    int
}

func (o *oneName) Try(_ *auth.Identity, action auth.Action) (allowed, known bool) {
	o.tries++
	return !o.slow && action.Name == o.name, !o.slow
}

func (o *oneName) Ask(_ context.Context, _ *auth.Identity, action auth.Action) bool {
	o.asks++
	time.Sleep(time.Second)
	return action.Name == o.name
}

func (o *oneName) Version() uint64 { return o.version }

type trail struct {
	kinds  []auth.EventKind
	events []auth.Event
}

func (t *trail) Wants(kind auth.EventKind) bool { return slices.Contains(t.kinds, kind) }
func (t *trail) Record(event auth.Event)        { t.events = append(t.events, event) }

var alice = &auth.Identity{Principal: auth.User("alice")}

func reading(name string) auth.Action {
	return auth.Action{Operation: kmsg.ACLOperationRead, Resource: kmsg.ACLResourceTypeTopic, Name: name}
}

func TestPassRemembersAnAnswerUntilTheVersionChanges(t *testing.T) {
	authorizer := &oneName{name: "a", slow: true}
	pass := auth.NewGuard(authorizer, nil, nil).Pass(alice)
	if _, known := pass.Try(auth.Request{}, reading("a")); known {
		t.Error("an answer that takes time was known")
	}
	authorizer.slow, authorizer.tries = false, 0
	for range 3 {
		if allowed, _ := pass.Try(auth.Request{}, reading("a")); !allowed || authorizer.tries != 1 {
			t.Errorf("allowed: %t, after %d tries", allowed, authorizer.tries)
		}
	}
	authorizer.name, authorizer.version = "b", 1
	if allowed, _ := pass.Try(auth.Request{}, reading("a")); allowed {
		t.Error("a right outlived its version")
	}
}

func TestPassKeepsNothingOfAFrame(t *testing.T) {
	frame, audit := []byte{0}, &trail{kinds: []auth.EventKind{auth.Denied}}
	name := unsafe.String(&frame[0], 1)
	pass := auth.NewGuard(&oneName{name: "\x00"}, nil, audit).Pass(alice)
	for i := range 200 {
		frame[0] = 0
		pass.Try(auth.Request{}, reading(name))
		frame[0] = byte(i + 1)
		if allowed, _ := pass.Try(auth.Request{ClientID: name}, reading(name)); allowed {
			t.Fatalf("%q was allowed", name)
		}
	}
	if first := audit.events[0]; len(audit.events) != 200 || first.Action.Name != "\x01" || first.ClientID != "\x01" {
		t.Errorf("%d events, from %+v", len(audit.events), first)
	}
}

func TestPassRemembersOnlySoMuch(t *testing.T) {
	authorizer := &oneName{}
	pass, long := auth.NewGuard(authorizer, nil, nil).Pass(alice), strings.Repeat("x", 30_000)
	for range 2 {
		for _, name := range []string{"a", "b", "c"} {
			pass.Try(auth.Request{}, reading(long+name))
		}
	}
	if authorizer.tries != 4 {
		t.Errorf("%d tries; only the third name should be asked about again", authorizer.tries)
	}
}

func TestAllowsAreAuditedOnRequestEvenForASuperUser(t *testing.T) {
	audit := &trail{kinds: []auth.EventKind{auth.Allowed}}
	pass := auth.NewGuard(&oneName{}, []auth.Principal{alice.Principal}, audit).Pass(alice)
	pass.Try(auth.Request{API: "Fetch"}, reading("a"))
	pass.Could(t.Context(), reading("b"))
	want := []auth.Event{{Kind: auth.Allowed, Who: alice, API: "Fetch", Action: reading("a")}}
	if pass.Open() || !slices.Equal(audit.events, want) {
		t.Errorf("open: %t, events: %+v", pass.Open(), audit.events)
	}
}

func TestOneRequestWaitsForTheAuthorizerOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authorizer := &oneName{name: "a", slow: true}
		pass := auth.NewGuard(authorizer, nil, nil).Pass(alice)
		for range 1000 {
			pass.Could(t.Context(), reading("b"))
		}
		if pass.Could(t.Context(), reading("a")) || authorizer.asks != 30 {
			t.Errorf("asked %d times", authorizer.asks)
		}
		pass.BeginRequest()
		ended, cancel := context.WithCancel(t.Context())
		if cancel(); pass.Could(ended, reading("a")) {
			t.Error("asked for a request that has ended")
		}
		if !pass.Could(t.Context(), reading("a")) {
			t.Error("the next request was not given its own time")
		}
	})
}
