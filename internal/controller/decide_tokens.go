package controller

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Any user may ask for tokens, so one owner has only a share of the stock.
const maxOwnedTokens, maxOwnedTokenBytes = 10_000, 2 << 20

func (d *decision) createToken(request peer.NewToken) (plan, error) {
	if used := d.image().TokenUsageOf(request.Owner); used.Count >= maxOwnedTokens || used.Bytes >= maxOwnedTokenBytes {
		return plan{}, wire.Errorf(kerr.PolicyViolation, "The owner has %d tokens in %d bytes; expire some first.",
			used.Count, used.Bytes)
	}
	settings := d.static.Broker.Security.Tokens
	token := meta.Token{
		ID: d.newID().String(), Owner: request.Owner, Requester: request.Requester, Renewers: request.Renewers,
		IssuedMs: d.now.UnixMilli(), MaxMs: d.after(atMost(settings.MaxLifetime, request.MaxLifetimeMs)),
	}
	token.ExpiresMs = min(token.MaxMs, d.after(settings.Expiry.Milliseconds()))
	d.account.note("Created a delegation token", "token", token.ID, "owner", token.Owner.String())
	return tokenPlan(token, meta.SetToken(token)), nil
}

func (d *decision) alterToken(change peer.TokenChange) (plan, error) {
	token, found := d.image().Token(change.ID)
	// As in Kafka, to have requested a token for another gives no say in it.
	allowed := token.Owner == change.By || slices.Contains(token.Renewers, change.By)
	switch {
	case !found:
		return plan{}, wire.Errorf(kerr.DelegationTokenNotFound, "The token does not exist.")
	case allowed && change.Expire && change.PeriodMs < 0:
		token.ExpiresMs = d.now.UnixMilli()
		d.account.note("Removed a delegation token", "token", token.ID)
		return tokenPlan(token, meta.RemoveToken(token.ID)), nil
	case token.Expired(d.now) && (allowed || !change.Expire): // Kafka orders these two by the API
		return plan{}, wire.Errorf(kerr.DelegationTokenExpired, "The token has expired.")
	case !allowed:
		return plan{}, wire.Errorf(kerr.DelegationTokenOwnerMismatch, "Only its owner and renewers may change a token.")
	}
	period := change.PeriodMs
	if !change.Expire {
		period = atMost(d.static.Broker.Security.Tokens.Expiry, period)
	}
	token.ExpiresMs = min(token.MaxMs, d.after(period))
	return tokenPlan(token, meta.SetToken(token)), nil
}

func tokenPlan(token meta.Token, r *record.Record) plan {
	return plan{[]peer.Result{{Token: &token}}, []*record.Record{r}}
}

// atMost returns the milliseconds that were asked for if they are positive and within a limit, or else the limit.
func atMost(limit time.Duration, askedMs int64) int64 {
	if askedMs > 0 {
		return min(askedMs, limit.Milliseconds())
	}
	return limit.Milliseconds()
}

// after returns the time some milliseconds from now, without overflow.
func (d *decision) after(ms int64) int64 {
	now := d.now.UnixMilli()
	return now + min(ms, math.MaxInt64-now)
}

func (d *decision) removeTokens(ids []string) {
	for _, id := range ids {
		d.write(meta.RemoveToken(id))
	}
	if len(ids) > 0 {
		d.account.note("Removed expired delegation tokens", "count", len(ids))
	}
}
