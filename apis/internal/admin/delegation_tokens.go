package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/token"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxTokenBytes bounds the names in one token, which any user may ask for.
	maxTokenBytes = 16 << 10
	// noTimestamp is in replies that refuse. To a renewal or an expiry that is allowed and fails, Kafka gives 0.
	noTimestamp = -1
)

// tokenUser returns who asks, and the signer, unless they may have nothing to do with tokens. A login by token is
// refused, since it could otherwise prolong itself for ever. None of the replies has room for a message.
func (h *Handlers) tokenUser(caller Caller) (auth.Principal, *token.Signer, error) {
	who := &auth.Identity{Principal: auth.Anonymous()}
	if caller.Pass != nil {
		who = caller.Pass.Identity()
	}
	switch signer := token.NewSigner(h.View.Settings().Broker.Security.Tokens.Secret); {
	case !who.Proved || who.ByToken:
		return who.Principal, nil, kerr.DelegationTokenRequestNotAllowed
	case signer == nil:
		return who.Principal, nil, kerr.DelegationTokenAuthDisabled
	default:
		return who.Principal, signer, nil
	}
}

// askForToken makes a call that changes one token.
func (h *Handlers) askForToken(ctx context.Context, call func(context.Context) (peer.Reply, error)) (meta.Token, error) {
	if err := h.requireSecurityLevel(ctx, "delegation tokens"); err != nil {
		return meta.Token{}, err
	}
	reply, err := h.ask(ctx, 0, call)
	if err != nil {
		return meta.Token{}, err
	}
	return *reply.Results[0].Token, nil
}

// auditToken counts as a change only what may have made one: anyone can ask, and must not crowd real changes out.
func auditToken(caller Caller, operation kmsg.ACLOperation, id, detail string, err error) {
	const on = kmsg.ACLResourceTypeDelegationToken
	switch code, _ := wire.Status(err); {
	case err == nil || kerr.IsRetriable(err):
		caller.Changed(operation, on, id, code, detail)
	case errors.Is(err, kerr.DelegationTokenRequestNotAllowed), errors.Is(err, kerr.DelegationTokenOwnerMismatch),
		errors.Is(err, kerr.DelegationTokenNotFound):
		action := auth.Action{Operation: operation, Resource: on, Name: id}
		caller.Record(auth.Event{Kind: auth.Denied, Action: action, Reason: kerr.TypedErrorForCode(code).Message})
	}
}

// CreateDelegationToken serves versions 1 to 3. Version 3 lets the requester name another owner.
func (h *Handlers) CreateDelegationToken(
	ctx context.Context, caller Caller, request *kmsg.CreateDelegationTokenRequest,
) *kmsg.CreateDelegationTokenResponse {
	requester, signer, err := h.tokenUser(caller)
	asked := newToken(requester, request)
	if err == nil && asked.Owner != requester &&
		!caller.Allows(ctx, kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, asked.Owner.String()) {
		err = kerr.DelegationTokenAuthorizationFailed
	}
	var made meta.Token
	if err = cmp.Or(err, checkToken(asked)); err == nil {
		made, err = h.askForToken(ctx, func(ctx context.Context) (peer.Reply, error) {
			return h.Controller.CreateToken(ctx, asked)
		})
	}
	auditToken(caller, kmsg.ACLOperationCreate, made.ID, "owner "+asked.Owner.String(), err)
	response := &kmsg.CreateDelegationTokenResponse{
		Version: request.Version, PrincipalType: asked.Owner.Type, PrincipalName: asked.Owner.Name,
		TokenRequesterPrincipalType: requester.Type, TokenRequesterPrincipalName: requester.Name,
		IssueTimestamp: noTimestamp, ExpiryTimestamp: noTimestamp, MaxTimestamp: noTimestamp,
	}
	if response.ErrorCode, _ = wire.Status(err); err == nil {
		response.TokenID, response.HMAC = made.ID, signer.HMAC(made.ID)
		response.IssueTimestamp, response.ExpiryTimestamp, response.MaxTimestamp = made.IssuedMs, made.ExpiresMs, made.MaxMs
	}
	return response
}

func newToken(requester auth.Principal, request *kmsg.CreateDelegationTokenRequest) peer.NewToken {
	asked := peer.NewToken{Owner: requester, Requester: requester, MaxLifetimeMs: request.MaxLifetimeMillis}
	if name := request.OwnerPrincipalName; name != nil && *name != "" {
		asked.Owner = auth.Principal{Type: *cmp.Or(request.OwnerPrincipalType, new("")), Name: *name}
	}
	for _, renewer := range request.Renewers {
		asked.Renewers = append(asked.Renewers, auth.Principal{Type: renewer.PrincipalType, Name: renewer.PrincipalName})
	}
	return asked
}

func checkToken(asked peer.NewToken) error {
	bytes := 0
	for _, principal := range append([]auth.Principal{asked.Owner, asked.Requester}, asked.Renewers...) {
		if principal.Type != auth.UserType {
			return kerr.InvalidPrincipalType
		}
		if bytes += len(principal.Type) + len(principal.Name); bytes > maxTokenBytes {
			return kerr.InvalidRequest
		}
		if err := meta.CheckText(kerr.InvalidRequest, "A principal", principal.Name); err != nil {
			return err
		}
	}
	return nil
}

// RenewDelegationToken serves versions 1 and 2.
func (h *Handlers) RenewDelegationToken(
	ctx context.Context, caller Caller, request *kmsg.RenewDelegationTokenRequest,
) *kmsg.RenewDelegationTokenResponse {
	expiry, err := h.alterToken(ctx, caller, request.HMAC, peer.TokenChange{PeriodMs: request.RenewTimeMillis})
	code, _ := wire.Status(err)
	return &kmsg.RenewDelegationTokenResponse{Version: request.Version, ErrorCode: code, ExpiryTimestamp: expiry}
}

// ExpireDelegationToken serves versions 1 and 2.
func (h *Handlers) ExpireDelegationToken(
	ctx context.Context, caller Caller, request *kmsg.ExpireDelegationTokenRequest,
) *kmsg.ExpireDelegationTokenResponse {
	change := peer.TokenChange{PeriodMs: request.ExpiryPeriodMillis, Expire: true}
	expiry, err := h.alterToken(ctx, caller, request.HMAC, change)
	code, _ := wire.Status(err)
	return &kmsg.ExpireDelegationTokenResponse{Version: request.Version, ErrorCode: code, ExpiryTimestamp: expiry}
}

// alterToken tells the controller only the token's id, so controllers need no secret.
func (h *Handlers) alterToken(
	ctx context.Context, caller Caller, hmac []byte, change peer.TokenChange,
) (expiryMs int64, err error) {
	operation := kmsg.ACLOperationAlter
	if change.Expire {
		operation = kmsg.ACLOperationDelete
	}
	defer func() { auditToken(caller, operation, change.ID, "", err) }()
	var signer *token.Signer
	if change.By, signer, err = h.tokenUser(caller); errors.Is(err, kerr.DelegationTokenRequestNotAllowed) {
		return noTimestamp, err
	} else if err != nil {
		return 0, err
	}
	h.refresh(ctx)
	var found bool
	if change.ID, found = h.tokens.Find(h.View.Image(), signer, hmac); !found {
		return 0, kerr.DelegationTokenNotFound
	}
	altered, err := h.askForToken(ctx, func(ctx context.Context) (peer.Reply, error) {
		return h.Controller.AlterToken(ctx, change)
	})
	return altered.ExpiresMs, err
}

// DescribeDelegationToken serves versions 1 to 3. It shows the tokens in which one of the named users has a part, or
// all if the list is null, as far as the caller may see them.
func (h *Handlers) DescribeDelegationToken(
	ctx context.Context, caller Caller, request *kmsg.DescribeDelegationTokenRequest,
) *kmsg.DescribeDelegationTokenResponse {
	response := &kmsg.DescribeDelegationTokenResponse{Version: request.Version}
	who, signer, err := h.tokenUser(caller)
	if response.ErrorCode, _ = wire.Status(err); err != nil {
		return response
	}
	named := map[auth.Principal]bool{}
	for _, owner := range request.Owners {
		named[auth.Principal{Type: owner.PrincipalType, Name: owner.PrincipalName}] = true
	}
	isNamed := func(principal auth.Principal) bool { return named[principal] }
	h.refresh(ctx)
	for t := range h.View.Image().Tokens() {
		wanted := request.Owners == nil || named[t.Owner] || named[t.Requester] || slices.ContainsFunc(t.Renewers, isNamed)
		if wanted && (t.Involves(who) || mayDescribeToken(ctx, caller, t)) {
			response.TokenDetails = append(response.TokenDetails, tokenDetail(t, signer))
		}
	}
	return response
}

func mayDescribeToken(ctx context.Context, caller Caller, t meta.Token) bool {
	return caller.Could(ctx, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeDelegationToken, t.ID) ||
		caller.Could(ctx, kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, t.Owner.String())
}

func tokenDetail(t meta.Token, signer *token.Signer) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		PrincipalType: t.Owner.Type, PrincipalName: t.Owner.Name,
		TokenRequesterPrincipalType: t.Requester.Type, TokenRequesterPrincipalName: t.Requester.Name,
		IssueTimestamp: t.IssuedMs, ExpiryTimestamp: t.ExpiresMs, MaxTimestamp: t.MaxMs,
		TokenID: t.ID, HMAC: signer.HMAC(t.ID),
	}
	for _, renewer := range t.Renewers {
		detail.Renewers = append(detail.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{
			PrincipalType: renewer.Type, PrincipalName: renewer.Name,
		})
	}
	return detail
}
