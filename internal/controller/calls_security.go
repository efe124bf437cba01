package controller

import (
	"context"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// CreateACLs implements peer.Security.
func (c *Controller) CreateACLs(ctx context.Context, acls []meta.ACL) (peer.Reply, error) {
	return c.reply(ctx, false, restock(aclStock(), acls, (*decision).createACLs))
}

// DeleteACLs implements peer.Security.
func (c *Controller) DeleteACLs(ctx context.Context, filters []meta.ACLFilter) (peer.Reply, error) {
	return c.reply(ctx, false, restock(aclStock(), filters, (*decision).deleteACLs))
}

// AlterCredentials implements peer.Security.
func (c *Controller) AlterCredentials(ctx context.Context, changes []peer.CredentialChange) (peer.Reply, error) {
	return c.reply(ctx, false, restock(credentialStock(), changes, (*decision).alterCredentials))
}

// AlterQuotas implements peer.Security.
func (c *Controller) AlterQuotas(ctx context.Context, changes []peer.QuotaChange, validateOnly bool) (peer.Reply, error) {
	return c.reply(ctx, validateOnly, restock(quotaStock(), changes, (*decision).alterQuotas))
}

// CreateToken implements peer.Security.
func (c *Controller) CreateToken(ctx context.Context, token peer.NewToken) (peer.Reply, error) {
	return c.reply(ctx, false, restock(tokenStock(), token, (*decision).createToken))
}

// AlterToken implements peer.Security.
func (c *Controller) AlterToken(ctx context.Context, change peer.TokenChange) (peer.Reply, error) {
	return c.reply(ctx, false, restock(tokenStock(), change, (*decision).alterToken))
}
