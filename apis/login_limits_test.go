package apis_test

import (
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
)

// fillLists gives each list of a request one item, so that the reply has somewhere to put its code.
func fillLists(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				fillLists(inner)
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fillLists(value.Index(0))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	default:
	}
}

// codesIn returns the error codes of a reply, but for those that are zero.
func codesIn(value reflect.Value) (codes []int16) {
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.Name == "ErrorCode" && inner.Int() != 0 {
				codes = append(codes, int16(inner.Int()))
			}
			codes = append(codes, codesIn(inner)...)
		}
	case reflect.Slice:
		for _, inner := range value.Seq2() {
			codes = append(codes, codesIn(inner)...)
		}
	default:
	}
	return codes
}

func TestBeforeALoginEveryOtherAPIIsRefusedAndTheConnectionStays(t *testing.T) {
	inBubble(t, nil, func(b *bubble) {
		c := b.connect()
		for _, api := range c.advertised() {
			switch kmsg.Key(api.ApiKey) {
			case kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate:
				continue
			case kmsg.Produce:
				api.MinVersion = 3
			case kmsg.DescribeLogDirs:
				api.MinVersion = 3 // the first with a place for the code
			default:
			}
			request := kmsg.RequestForKey(api.ApiKey)
			fillLists(reflect.ValueOf(request).Elem())
			if produce, ok := request.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			for version := api.MinVersion; version <= api.MaxVersion; version++ {
				request.SetVersion(version)
				codes := codesIn(reflect.ValueOf(ask[kmsg.Response](c, request)).Elem())
				if len(codes) == 0 {
					b.Errorf("%s v%d has no error", kmsg.NameForKey(api.ApiKey), version)
				}
				for _, code := range codes {
					wantCode(b, kmsg.NameForKey(api.ApiKey), code, kerr.ClusterAuthorizationFailed)
				}
			}
		}
		c.logIn(asAlice)
		c.expectServed(nil)
	})
}

func TestAStrangerLearnsAndChangesNothing(t *testing.T) {
	c := start(t, withLogins()...)
	owner := c.another()
	owner.logIn(asAlice)
	events := owner.create("events", 1)
	owner.put(events, 0, values("kept"))
	c.shakeHands("SCRAM-SHA-256")
	ask[kmsg.Response](c, authenticate("n,,n=carol,r=abc"))

	unanswered := events.produce(0, values("lost").Bytes())
	unanswered.Acks = 0
	c.send(unanswered)
	c.produce(events.produce(0, values("lost").Bytes()), kerr.ClusterAuthorizationFailed)
	equal(t, "bytes fetched", len(c.fetch(events.fetch(0))[0].RecordBatches), 0)
	metadata := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 13})
	if len(metadata.Brokers) > 0 || len(metadata.Topics) > 0 || metadata.ClusterID != nil {
		t.Errorf("a stranger is told %+v", metadata)
	}
	equal(t, "content", owner.content(events), "kept")
}

func TestANodeMustLogInToo(t *testing.T) {
	c := start(t, withLogins()...)
	host := peer.NewHost(peer.TCP{}, 2, slog.New(slog.DiscardHandler))
	_, err := host.Dial(t.Context(), peer.NoNode, c.node.Address, peer.ForBrokerCalls)
	if !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		t.Fatalf("a hello: got %v", err)
	}
}

func TestOnlyALoginLiftsTheLimitOnFrames(t *testing.T) {
	c := start(t, withLogins()...)
	stranger, large := c.another(), c.another()
	stranger.write([]byte{0, 2, 0, 1})
	stranger.expectClosed()
	large.shakeHands("PLAIN")
	large.expectFailure(asAlice+strings.Repeat("x", 100_000), kerr.SaslAuthenticationFailed, invalidPassword)
	c.logIn(asAlice)
	c.put(c.create("events", 1), 0, filler(500_000))
}

func TestAConnectionThatDoesNotLogInIsClosedInTime(t *testing.T) {
	inBubble(t, []string{"klamm.sasl.login.timeout.ms=5000"}, func(b *bubble) {
		began, silent, busy, admitted := time.Now(), b.connect(), b.connect(), b.connect()
		admitted.logIn(asAlice)
		time.Sleep(4 * time.Second)
		busy.advertised()
		busy.shakeHands("PLAIN")
		silent.expectClosed()
		busy.expectClosed()
		equal(b, "time to the end", time.Since(began), 5*time.Second)
		time.Sleep(time.Minute)
		admitted.expectServed(nil)
	})
}

func TestTheNewsOfAFailedLoginIsHeldBack(t *testing.T) {
	inBubble(t, []string{"connection.failed.authentication.delay.ms=700"}, func(b *bubble) {
		began, c := time.Now(), b.connect()
		b.connect().logIn(asAlice)
		c.shakeHands("PLAIN")
		c.expectFailure(asMallory, kerr.SaslAuthenticationFailed, invalidPassword)
		equal(b, "delay", time.Since(began), 700*time.Millisecond)
	})
}

func TestFailedLoginsTakeLittleOfTheLog(t *testing.T) {
	inBubble(t, nil, func(b *bubble) {
		before := len(b.logged())
		for range 200 {
			c := b.connect()
			c.shakeHands("PLAIN")
			token := "\x00eve\n" + strings.Repeat("e", 10_000) + "\x00guessed-secret"
			c.expectFailure(token, kerr.SaslAuthenticationFailed, invalidPassword)
		}
		log := b.logged()[before:]
		if len(log) > 10_000 || strings.Contains(log, "secret") || !strings.Contains(log, `claimed="User:eve\neee`) ||
			!strings.Contains(log, "there is no such user") {
			b.Errorf("logged %d bytes: %.1000s", len(log), log)
		}
	})
}

func TestStrangersArePacedAndDelayNoLogin(t *testing.T) {
	inBubble(t, nil, func(b *bubble) {
		began, flooder := time.Now(), b.connect()
		for range 45 {
			groups := slices.Repeat([]string{strings.Repeat("g", 1<<10)}, 100)
			ask[kmsg.Response](flooder, &kmsg.DeleteGroupsRequest{Groups: groups})
		}
		for range 2100 {
			flooder.advertised()
		}
		if took := time.Since(began); took < 2900*time.Millisecond {
			b.Errorf("6 MiB past the first 512 KiB took %v", took)
		}
		for now := time.Now(); time.Since(now) == 0; {
			c := b.connect()
			c.advertised()
			c.logIn(asAlice)
			c.expectServed(nil)
			equal(b, "time to log in", time.Since(now), 0)
			flooder.advertised()
		}
	})
}

func TestASessionEndsUnlessItIsRenewed(t *testing.T) {
	inBubble(t, []string{"connections.max.reauth.ms=10000"}, func(b *bubble) {
		idle, early, late, halfway := b.connect(), b.connect(), b.connect(), b.connect()
		for _, c := range []*client{idle, early, late, halfway} {
			equal(b, "lifetime", c.logIn(asAlice), 10*time.Second)
		}
		expectEnd := func(c *client) {
			b.Helper()
			synctest.Wait()
			c.send(kmsg.NewPtrApiVersionsRequest())
			c.expectClosed()
		}
		time.Sleep(10*time.Second - time.Millisecond)
		idle.expectServed(nil)
		early.logIn(asAlice)
		halfway.shakeHands("PLAIN")
		time.Sleep(time.Millisecond)
		expectEnd(idle)
		expectEnd(halfway)
		early.expectServed(nil)
		late.logIn(asAlice)
		late.expectServed(nil)
		time.Sleep(10 * time.Second)
		expectEnd(early)
		expectEnd(late)
	})
}

func TestASessionLastsTheLesserOfItsLimitAndItsToken(t *testing.T) {
	inBubble(t, []string{"listener.name.login.scram-sha-512.connections.max.reauth.ms=60000"}, func(b *bubble) {
		owner, c := b.connect(), b.connect()
		equal(b, "lifetime by PLAIN", owner.logIn(asAlice), 0)
		issued := owner.issueToken(90 * time.Second)
		equal(b, "first lifetime", c.logInBy(tokenLogin(issued).AsSha512Mechanism(), 2), time.Minute)
		unbounded := b.connect()
		equal(b, "lifetime without a limit", unbounded.logInBy(tokenLogin(issued).AsSha256Mechanism(), 2), 0)
		time.Sleep(50 * time.Second)
		equal(b, "second lifetime", c.logInBy(tokenLogin(issued).AsSha512Mechanism(), 2), 40*time.Second)
		time.Sleep(41 * time.Second)
		c.send(kmsg.NewPtrApiVersionsRequest())
		c.expectClosed()
		unbounded.expectServed(nil)
	})
}
