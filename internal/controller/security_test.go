package controller

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

func numberedACLs(count int) []meta.ACL {
	acls := make([]meta.ACL, count)
	for i := range acls {
		acls[i] = meta.ACL{
			Resource: 2, Pattern: 3, Name: fmt.Sprint("topic-", i), Principal: "User:a", Host: "*", Operation: 3, Permission: 3,
		}
	}
	return acls
}

func everyACL() meta.ACLFilter {
	return meta.ACLFilter{Resource: 1, Pattern: 1, Operation: 1, Permission: 1}
}

func decisionAtLevel(t *testing.T, level int16) *decision {
	d := newDecision(&meta.Image{}, loadSettings(t), reports{}, time.Now())
	d.write(meta.RaiseLevel(level))
	return newDecision(d.builder.Image(), d.static, reports{}, d.now)
}

func (d *decision) next() *decision {
	return newDecision(d.builder.Image(), d.static, reports{}, d.now)
}

func TestACLsChangeInOneEntryOrNotAtAll(t *testing.T) {
	small := aclStock()
	small.limit.Count = 10_000
	d := decisionAtLevel(t, meta.LevelSecurity)
	_, err := restock(small, append(numberedACLs(10_000), numberedACLs(5)...), (*decision).createACLs)(d)
	if err != nil || len(d.entries) != 1 || len(d.entries[0]) != 10_000 || d.bytes <= maxEntryBytes {
		t.Fatalf("got %d entries of %d bytes: %v", len(d.entries), d.bytes, err)
	}
	d = d.next()
	if _, err = restock(small, numberedACLs(9), (*decision).createACLs)(d); err != nil || len(d.entries) > 0 {
		t.Errorf("ACLs that exist made %d entries: %v", len(d.entries), err)
	}
	nobody := everyACL()
	nobody.Principal = new("User:b")
	tight := aclStock()
	tight.limit.Bytes = d.image().ACLUsage().Bytes
	for want, refused := range map[string]request{
		"10001 ACLs":       restock(small, numberedACLs(10_001), (*decision).createACLs),
		"10002 ACLs":       restock(tight, numberedACLs(10_002), (*decision).createACLs),
		"narrower filters": restock(small, slices.Repeat([]meta.ACLFilter{everyACL()}, 30), (*decision).deleteACLs),
		"may look at":      restock(small, slices.Repeat([]meta.ACLFilter{nobody}, 2001), (*decision).deleteACLs),
	} {
		_, err := refused(d)
		if !errors.Is(err, kerr.PolicyViolation) || !strings.Contains(err.Error(), want) || len(d.entries) > 0 {
			t.Errorf("got %d entries and %v, want %q", len(d.entries), err, want)
		}
	}
	results, err := restock(small, []meta.ACLFilter{everyACL(), everyACL()}, (*decision).deleteACLs)(d)
	if err != nil || len(results[1].ACLs) != 10_000 || len(d.entries) != 1 || d.image().ACLUsage() != (meta.Usage{}) {
		t.Errorf("deleting left %v in %d entries: %v", d.image().ACLUsage(), len(d.entries), err)
	}
}

func TestTheControllerRefusesSecurityBelowItsLevel(t *testing.T) {
	d := decisionAtLevel(t, meta.LevelCoordinators)
	_, err := restock(aclStock(), numberedACLs(1), (*decision).createACLs)(d)
	if !errors.Is(err, kerr.UnsupportedVersion) || d.broken != nil {
		t.Errorf("got %v, and the decision is broken by %v", err, d.broken)
	}
}

func TestTokensLiveAsLongAsTheirOwnersAndTheSettingsSay(t *testing.T) {
	const hour, day = int64(time.Hour / time.Millisecond), int64(24 * time.Hour / time.Millisecond)
	owner, requester, renewer := auth.User("owner"), auth.User("requester"), auth.User("renewer")
	d := decisionAtLevel(t, meta.LevelSecurity)
	asked := peer.NewToken{Owner: owner, Requester: requester, Renewers: []auth.Principal{renewer}, MaxLifetimeMs: 99 * day}
	results, err := restock(tokenStock(), asked, (*decision).createToken)(d)
	if err != nil {
		t.Fatal(err)
	}
	made := results[0].Token
	if made.ExpiresMs-made.IssuedMs != day || made.MaxMs-made.IssuedMs != 7*day {
		t.Errorf("got %+v", made)
	}
	for i, step := range []struct {
		at     int64
		change peer.TokenChange
		want   any // the expiry, or the error
	}{
		{hour, peer.TokenChange{By: requester}, kerr.DelegationTokenOwnerMismatch},
		{hour, peer.TokenChange{By: requester, Expire: true, PeriodMs: -1}, kerr.DelegationTokenOwnerMismatch},
		{hour, peer.TokenChange{By: renewer, PeriodMs: hour}, 2 * hour},
		{2 * hour, peer.TokenChange{By: owner, PeriodMs: math.MaxInt64}, day + 2*hour},
		{day, peer.TokenChange{By: owner, Expire: true, PeriodMs: math.MaxInt64}, 7 * day},
		{7*day - hour, peer.TokenChange{By: owner, PeriodMs: -1}, 7 * day},
		{7*day + 1, peer.TokenChange{By: owner}, kerr.DelegationTokenExpired},
		{8 * day, peer.TokenChange{By: renewer, Expire: true, PeriodMs: -1}, 8 * day},
		{8 * day, peer.TokenChange{By: owner}, kerr.DelegationTokenNotFound},
	} {
		d = d.next()
		d.now, step.change.ID = time.UnixMilli(made.IssuedMs+step.at), made.ID
		results, err := restock(tokenStock(), step.change, (*decision).alterToken)(d)
		var got any = errors.Unwrap(err)
		if err == nil {
			got = results[0].Token.ExpiresMs - made.IssuedMs
		}
		if got != step.want {
			t.Errorf("step %d: got %v, want %v", i, got, step.want)
		}
	}
}

func TestOneOwnerCannotUseUpTheTokens(t *testing.T) {
	d := decisionAtLevel(t, meta.LevelSecurity)
	create := func(owner string) error {
		d = d.next()
		asked := peer.NewToken{Owner: auth.User(owner), Renewers: []auth.Principal{auth.User(strings.Repeat("x", 16<<10))}}
		_, err := restock(tokenStock(), asked, (*decision).createToken)(d)
		return err
	}
	refusal := create("greedy")
	for refusal == nil {
		refusal = create("greedy")
	}
	if err := create("modest"); err != nil || !errors.Is(refusal, kerr.PolicyViolation) {
		t.Errorf("one owner got %v, and then another %v", refusal, err)
	}
}

func TestTheControllerRemovesExpiredTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := start(t, options(t, memdisk.New(), "delegation.token.expiry.check.interval.ms=5000"))
		for _, lifetime := range []int64{1000, 0} {
			if _, err := c.CreateToken(t.Context(), peer.NewToken{MaxLifetimeMs: lifetime}); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(8 * time.Second)
		if left := slices.Collect(c.Image().Tokens()); len(left) != 1 || left[0].Expired(time.Now()) {
			t.Errorf("left %+v", left)
		}
	})
}

func TestFirstUsersCountOnlyUntilThereIsMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user := meta.Credential{User: "admin", Mechanism: meta.ScramSHA256}
		founding := options(t, memdisk.New())
		founding.FirstUsers = []meta.Credential{user}
		waiting := founding
		waiting.Files, waiting.JoinOnly = memdisk.New(), true
		blank, err := Open(waiting)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = blank.Close() }()
		c, _ := start(t, founding)
		for _, image := range []*meta.Image{blank.LoginImage(), c.LoginImage(), c.Image()} {
			if _, found := image.Credential(user.User, user.Mechanism); !found {
				t.Errorf("the image at %d lacks the first user", image.Index)
			}
		}
		if _, err := c.AlterCredentials(t.Context(), []peer.CredentialChange{{Credential: user, Delete: true}}); err != nil {
			t.Fatal(err)
		}
		if c.LoginImage().CredentialUsage().Count > 0 {
			t.Error("the first user outlives its deletion")
		}
		founding.FirstLevel = meta.LevelCoordinators
		if _, err := Open(founding); err == nil || !strings.Contains(err.Error(), "first users need") {
			t.Errorf("at level 2: %v", err)
		}
	})
}
