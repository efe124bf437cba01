package meta

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta/record"
)

// A Token lets whoever knows its HMAC log in as its owner. The HMAC is derived from the id, and stored nowhere.
type Token struct {
	ID               string
	Owner, Requester auth.Principal
	Renewers         []auth.Principal
	// The times are in milliseconds since 1970. Renewing moves ExpiresMs, but never past MaxMs.
	IssuedMs, ExpiresMs, MaxMs int64
}

// Expired reports whether the token's time is over. It stays in the image until the controller next looks.
func (t Token) Expired(now time.Time) bool { return t.ExpiresMs < now.UnixMilli() }

// Involves reports whether a principal is the token's owner, its requester or one of its renewers.
func (t Token) Involves(principal auth.Principal) bool {
	return t.Owner == principal || t.Requester == principal || slices.Contains(t.Renewers, principal)
}

func (t Token) compare(other Token) int { return strings.Compare(t.ID, other.ID) }

func (t Token) size() int {
	size := len(t.ID)
	for _, principal := range append([]auth.Principal{t.Owner, t.Requester}, t.Renewers...) {
		size += len(principal.Type) + len(principal.Name)
	}
	return size
}

// Token returns the delegation token with that id, which may have expired.
func (m *Image) Token(id string) (token Token, found bool) { return m.tokens.get(Token{ID: id}) }

// Tokens yields every delegation token, by id.
func (m *Image) Tokens() iter.Seq[Token] { return m.tokens.all }

// TokenUsage measures the delegation tokens.
func (m *Image) TokenUsage() Usage { return m.tokens.usage() }

// TokenUsageOf measures the delegation tokens of one owner.
func (m *Image) TokenUsageOf(owner auth.Principal) (used Usage) {
	for token := range m.Tokens() {
		if token.Owner == owner {
			used.Count, used.Bytes = used.Count+1, used.Bytes+token.size()
		}
	}
	return used
}

// SetToken is the record that creates or renews a delegation token.
func SetToken(t Token) *record.Record {
	r := &record.Token{
		Id: t.ID, Owner: principalRecord(t.Owner), Requester: principalRecord(t.Requester),
		IssuedMs: t.IssuedMs, ExpiresMs: t.ExpiresMs, MaxMs: t.MaxMs,
	}
	for _, renewer := range t.Renewers {
		r.Renewers = append(r.Renewers, principalRecord(renewer))
	}
	return &record.Record{Type: &record.Record_Token{Token: r}}
}

// RemoveToken is the record that deletes a delegation token.
func RemoveToken(id string) *record.Record {
	return &record.Record{Type: &record.Record_RemoveToken{RemoveToken: &record.RemoveToken{Id: id}}}
}

func tokenOf(r *record.Token) Token {
	t := Token{
		ID: r.GetId(), Owner: principalOf(r.GetOwner()), Requester: principalOf(r.GetRequester()),
		IssuedMs: r.GetIssuedMs(), ExpiresMs: r.GetExpiresMs(), MaxMs: r.GetMaxMs(),
	}
	for _, renewer := range r.GetRenewers() {
		t.Renewers = append(t.Renewers, principalOf(renewer))
	}
	return t
}

func principalRecord(p auth.Principal) *record.Principal {
	return &record.Principal{Type: p.Type, Name: p.Name}
}

func principalOf(r *record.Principal) auth.Principal {
	return auth.Principal{Type: r.GetType(), Name: r.GetName()}
}
