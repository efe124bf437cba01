package opa

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/auth/endpoint/endpointtest"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	timeout, expiry = 5 * time.Second, time.Minute
	cacheSize       = 100
	allow, deny     = `{"result":true}`, `{"result":false}`
)

// bench is an authorizer and its agent. A test changes the agent's fields only between calls.
type bench struct {
	*Authorizer
	status int
	answer string
	delay  time.Duration
	posts  atomic.Int64
	input  atomic.Value
}

func withAgent(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{status: http.StatusOK, answer: allow}
		settings := config.OPA{CacheSize: cacheSize, CacheExpiry: expiry, Timeout: timeout}
		b.Authorizer = newAuthorizer(endpointtest.Serve(t, "/", timeout, b), settings, slog.New(slog.DiscardHandler))
		defer b.Close()
		test(t, b)
	})
}

func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.posts.Add(1)
	input, _ := io.ReadAll(r.Body) // it is in memory
	b.input.Store(string(input))
	select {
	case <-time.After(b.delay):
		w.WriteHeader(b.status)
		fmt.Fprint(w, b.answer)
	case <-r.Context().Done():
	}
}

func (b *bench) want(t *testing.T, topic string, allowed bool, posts int64) {
	t.Helper()
	if got := b.Ask(t.Context(), alice(), write(topic)); got != allowed || b.posts.Load() != posts {
		t.Fatalf("%.20s: allowed is %t after %d calls; want %t after %d", topic, got, b.posts.Load(), allowed, posts)
	}
}

func alice() *auth.Identity {
	return &auth.Identity{
		Principal: auth.User("alice"), Address: netip.MustParseAddr("192.0.2.1"), Listener: "OUT", Protocol: "SASL_SSL",
	}
}

func write(topic string) auth.Action {
	return auth.Action{Operation: kmsg.ACLOperationWrite, Resource: kmsg.ACLResourceTypeTopic, Name: topic}
}

func TestTheInputIsThatOfTheKafkaPlugIn(t *testing.T) {
	const shape = `{"input":{"action":{"logIfAllowed":true,"logIfDenied":true,"operation":%q,"resourcePattern":` +
		`{"name":%q,"patternType":%q,"resourceType":%q,"unknown":false},"resourceReferenceCount":%d},` +
		`"requestContext":{"clientAddress":%q,"listenerName":"OUT","principal":{"name":"alice","principalType":"User"},` +
		`"securityProtocol":"SASL_SSL"}}}`
	withAgent(t, func(t *testing.T, b *bench) {
		wantInput := func(values ...any) {
			t.Helper()
			if got, want := b.input.Load(), fmt.Sprintf(shape, values...); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
		who := alice()
		b.Ask(t.Context(), who, auth.Action{
			Operation: kmsg.ACLOperationDescribeConfigs, Resource: kmsg.ACLResourceTypeTransactionalId, Name: `a"b`,
		})
		wantInput("DESCRIBE_CONFIGS", `a"b`, "LITERAL", "TRANSACTIONAL_ID", 1, "/192.0.2.1")
		who.Address = netip.MustParseAddr("2001:db8::1")
		b.AllowsAny(t.Context(), who, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic)
		wantInput("WRITE", "", "PREFIXED", "TOPIC", 0, "/2001:db8:0:0:0:0:0:1")
	})
}

func TestAnAnswerServesOnlyTheSameQuestion(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		b.want(t, "", true, 1)
		b.answer = deny
		b.want(t, "", true, 1)
		for i, change := range []func(*auth.Identity, *auth.Action){
			func(who *auth.Identity, _ *auth.Action) { who.Principal.Name = "bob" },
			func(who *auth.Identity, _ *auth.Action) { who.Address = who.Address.Next() },
			func(who *auth.Identity, _ *auth.Action) { who.Listener = "IN" },
			func(_ *auth.Identity, action *auth.Action) { action.Name = "other" },
			func(_ *auth.Identity, action *auth.Action) { action.Operation = kmsg.ACLOperationRead },
			func(_ *auth.Identity, action *auth.Action) { action.Resource = kmsg.ACLResourceTypeGroup },
		} {
			who, action := alice(), write("")
			if change(who, &action); b.Ask(t.Context(), who, action) {
				t.Errorf("change %d was allowed", i)
			}
		}
		if b.AllowsAny(t.Context(), alice(), kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic) {
			t.Error("the empty name stood for any")
		}
	})
}

func TestAnAnswerExpiresOnAConnectionToo(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		pass := auth.NewGuard(b.Authorizer, nil, nil).Pass(alice())
		time.Sleep(versionLife / 2)
		b.want(t, "orders", true, 1)
		b.answer = deny
		time.Sleep(expiry - 1)
		if allowed, known := pass.Try(auth.Request{}, write("orders")); !allowed || !known {
			t.Fatalf("before the expiry: %t, %t", allowed, known)
		}
		time.Sleep(versionLife)
		if _, known := pass.Try(auth.Request{}, write("orders")); known {
			t.Fatal("the pass still has the answer")
		}
		b.want(t, "orders", false, 2)
	})
}

func TestTryDoesNotAllocate(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		b.want(t, "orders", true, 1)
		who := alice()
		if n := testing.AllocsPerRun(10, func() { b.Try(who, write("orders")); b.Try(who, write("other")) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		long := strings.Repeat("n", maxCachedNameBytes+1)
		b.want(t, long, true, 1)
		b.want(t, long, true, 2)
		b.want(t, strings.Repeat("n", maxNameBytes+1), false, 2)
		for i := range int64(3 * cacheSize) {
			b.want(t, fmt.Sprint(i), true, 3+i)
		}
		if n := len(b.answers.entries); n != cacheSize {
			t.Errorf("%d entries", n)
		}
	})
}

func TestAsksAtOnceShareACallThatOutlivesTheFirstCaller(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		b.delay = time.Second
		impatient, cancel := context.WithTimeout(t.Context(), b.delay/2)
		defer cancel()
		if b.Ask(impatient, alice(), write("orders")) {
			t.Error("allowed before the agent answered")
		}
		var asks sync.WaitGroup
		for range 20 {
			asks.Go(func() { b.want(t, "orders", true, 1) })
		}
		asks.Wait()
	})
}

func TestCallsInFlightAreBounded(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		b.delay = timeout * 3 / 5 // two rounds of calls begin in time, and a third does not
		var asks sync.WaitGroup
		var allowed atomic.Int64
		for i := range 3 * endpoint.MaxCalls {
			asks.Go(func() {
				if b.Ask(t.Context(), alice(), write(fmt.Sprint(i))) {
					allowed.Add(1)
				}
			})
		}
		synctest.Wait()
		inFlight := b.posts.Load()
		if asks.Wait(); inFlight != endpoint.MaxCalls || allowed.Load() != 2*endpoint.MaxCalls {
			t.Errorf("%d in flight, %d allowed", inFlight, allowed.Load())
		}
	})
}

func TestAnAgentThatHangsCostsOneTimeoutAndIsSoonAskedAgain(t *testing.T) {
	withAgent(t, func(t *testing.T, b *bench) {
		b.want(t, "cached", true, 1)
		b.delay = time.Hour
		began := time.Now()
		for i := range 10 {
			b.want(t, fmt.Sprint(i), false, 2)
		}
		if took := time.Since(began); took != timeout {
			t.Errorf("took %s", took)
		}
		b.want(t, "cached", true, 2)
		b.delay = 0
		time.Sleep(retryAfter)
		b.want(t, "0", true, 3)
	})
}

func TestAnythingButTrueDeniesThatQuestionForAMoment(t *testing.T) {
	for answer, status := range map[string]int{
		`{}`: 200, `{"result":"true"}`: 200, `{"result":{"allow":true}}`: 200, `<html>`: 200, allow: 500,
	} {
		withAgent(t, func(t *testing.T, b *bench) {
			b.answer, b.status = answer, status
			b.want(t, "orders", false, 1)
			b.answer, b.status = allow, http.StatusOK
			b.want(t, "orders", false, 1)
			b.want(t, "other", true, 2)
			time.Sleep(retryAfter)
			b.want(t, "orders", true, 3)
		})
	}
}

func FuzzOnlyAResultOfTrueAllows(f *testing.F) {
	for _, seed := range []string{allow, deny, `{}`, `{"result":false,"Result":true}`, `{"result":"true"}`, `{"decision_id":"d","result":{"result":true}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		allowed, err := parseDecision(body)
		var fields map[string]json.RawMessage
		saysTrue := json.Unmarshal(body, &fields) == nil && string(fields["result"]) == "true"
		if allowed != saysTrue || allowed && err != nil {
			t.Fatalf("got %t, %v", allowed, err)
		}
	})
}
