package peer

import (
	"context"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
)

// Security is the calls of a Controller that need meta.LevelSecurity; earlier releases do not know them. The caller
// checks what can be checked without the metadata. All the changes of one call commit together.
type Security interface {
	// CreateACLs leaves those alone that exist already.
	CreateACLs(ctx context.Context, acls []meta.ACL) (Reply, error)
	// DeleteACLs gives each filter's result all the ACLs that it selected before the call.
	DeleteACLs(ctx context.Context, filters []meta.ACLFilter) (Reply, error)
	// AlterCredentials and AlterQuotas take each user, or entity, at most once.
	AlterCredentials(ctx context.Context, changes []CredentialChange) (Reply, error)
	AlterQuotas(ctx context.Context, changes []QuotaChange, validateOnly bool) (Reply, error)
	// CreateToken and AlterToken have one result, with the token. A refusal is the error of the call.
	CreateToken(ctx context.Context, token NewToken) (Reply, error)
	AlterToken(ctx context.Context, change TokenChange) (Reply, error)
}

// CredentialChange sets a credential, or deletes the one of its user and mechanism.
type CredentialChange struct {
	Credential meta.Credential
	Delete     bool
}

// QuotaChange sets and removes some of an entity's quotas.
type QuotaChange struct {
	Entity meta.QuotaEntity
	Set    meta.QuotaValues
	Remove []meta.QuotaKey
}

// NewToken asks for a delegation token.
type NewToken struct {
	Owner, Requester auth.Principal
	Renewers         []auth.Principal
	MaxLifetimeMs    int64 // the longest allowed, unless it is positive
}

// TokenChange renews or expires a delegation token, for its owner or one of its renewers.
type TokenChange struct {
	ID string
	By auth.Principal
	// PeriodMs is the time left to the token. A renewal takes the longest allowed unless it is positive, and an
	// expiry removes the token if it is negative.
	PeriodMs int64
	Expire   bool
}

var (
	createACLs       = method[[]meta.ACL, Reply]{"CreateACLs", forwarded, Local.CreateACLs}
	deleteACLs       = method[[]meta.ACLFilter, Reply]{"DeleteACLs", forwarded, Local.DeleteACLs}
	alterCredentials = method[[]CredentialChange, Reply]{"AlterCredentials", forwarded, Local.AlterCredentials}
	alterQuotas      = withFlag("AlterQuotas", Local.AlterQuotas)
	createToken      = method[NewToken, Reply]{"CreateToken", forwarded, Local.CreateToken}
	alterToken       = method[TokenChange, Reply]{"AlterToken", forwarded, Local.AlterToken}
)

// CreateACLs implements Security.
func (c *Client) CreateACLs(ctx context.Context, acls []meta.ACL) (Reply, error) {
	return call(ctx, c, createACLs, acls)
}

// DeleteACLs implements Security.
func (c *Client) DeleteACLs(ctx context.Context, filters []meta.ACLFilter) (Reply, error) {
	return call(ctx, c, deleteACLs, filters)
}

// AlterCredentials implements Security.
func (c *Client) AlterCredentials(ctx context.Context, changes []CredentialChange) (Reply, error) {
	return call(ctx, c, alterCredentials, changes)
}

// AlterQuotas implements Security.
func (c *Client) AlterQuotas(ctx context.Context, changes []QuotaChange, validateOnly bool) (Reply, error) {
	return call(ctx, c, alterQuotas, flagged[QuotaChange]{changes, validateOnly})
}

// CreateToken implements Security.
func (c *Client) CreateToken(ctx context.Context, token NewToken) (Reply, error) {
	return call(ctx, c, createToken, token)
}

// AlterToken implements Security.
func (c *Client) AlterToken(ctx context.Context, change TokenChange) (Reply, error) {
	return call(ctx, c, alterToken, change)
}
