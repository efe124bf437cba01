package admin

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// A userChange is one deletion or upsertion, and what is wrong with it.
type userChange struct {
	peer.CredentialChange
	hasPassword bool
	err         error
}

func (c userChange) user() string { return c.Credential.User }

// AlterUserSCRAMCredentials serves version 0, with one result for each user. As in Kafka, a request may name a user
// only once, even for different mechanisms.
func (h *Handlers) AlterUserSCRAMCredentials(
	ctx context.Context, _ Caller, request *kmsg.AlterUserSCRAMCredentialsRequest,
) *kmsg.AlterUserSCRAMCredentialsResponse {
	var changes change[peer.CredentialChange]
	refusal := h.requireSecurityLevel(ctx, "SCRAM credentials")
	asked, repeated := distinct(userChanges(request), userChange.user)
	for _, c := range asked {
		// A first deletion that finds nothing is refused for that.
		_, exists := h.View.Image().Credential(c.user(), c.Credential.Mechanism)
		switch {
		case c.err != nil:
		case repeated[c.user()] && c.Delete && !exists:
			c.err = wire.Errorf(kerr.ResourceNotFound, "User %q has no credential for %v.", c.user(), c.Credential.Mechanism)
		case repeated[c.user()]:
			c.err = wire.Errorf(kerr.DuplicateResource, "The request alters user %q more than once.", c.user())
		case !c.Delete && !c.hasPassword: // Kafka has no better code
			c.err = wire.Errorf(kerr.UnknownServerError, "The salted password is empty.")
		}
		changes.add(c.CredentialChange, cmp.Or(refusal, c.err))
	}
	response := &kmsg.AlterUserSCRAMCredentialsResponse{Version: request.Version}
	for i, result := range changes.submit(ctx, h, 0, h.Controller.AlterCredentials) {
		altered := kmsg.AlterUserSCRAMCredentialsResponseResult{User: asked[i].user()}
		altered.ErrorCode, altered.ErrorMessage = wire.Status(result.Err)
		response.Results = append(response.Results, altered)
	}
	return response
}

// userChanges derives the keys here, so that salted passwords, which are enough to log in with, go no further.
func userChanges(request *kmsg.AlterUserSCRAMCredentialsRequest) (changes []userChange) {
	for _, d := range request.Deletions {
		c := meta.Credential{User: d.Name, Mechanism: meta.Mechanism(d.Mechanism)}
		changes = append(changes,
			userChange{peer.CredentialChange{Credential: c, Delete: true}, false, meta.CheckUser(c.User, c.Mechanism)})
	}
	for _, u := range request.Upsertions {
		c := meta.Credential{User: u.Name, Mechanism: meta.Mechanism(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt}
		changes = append(changes,
			userChange{peer.CredentialChange{Credential: c.WithKeys(u.SaltedPassword)}, len(u.SaltedPassword) > 0, c.Check()})
	}
	return changes
}

// DescribeUserSCRAMCredentials serves version 0. A request that names nobody is for all users.
func (h *Handlers) DescribeUserSCRAMCredentials(
	ctx context.Context, _ Caller, request *kmsg.DescribeUserSCRAMCredentialsRequest,
) *kmsg.DescribeUserSCRAMCredentialsResponse {
	h.refresh(ctx)
	image := h.View.Image()
	response := &kmsg.DescribeUserSCRAMCredentialsResponse{Version: request.Version}
	users, repeated := distinct(request.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	if len(users) == 0 {
		for credential := range image.Credentials() {
			if len(users) == 0 || users[len(users)-1].Name != credential.User {
				users = append(users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: credential.User})
			}
		}
	}
	for _, user := range users {
		infos, err := credentialInfos(image, user.Name)
		if repeated[user.Name] {
			infos, err = nil, wire.Errorf(kerr.DuplicateResource, "The request names user %q more than once.", user.Name)
		}
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user.Name, CredentialInfos: infos}
		result.ErrorCode, result.ErrorMessage = wire.Status(err)
		response.Results = append(response.Results, result)
	}
	return response
}

type credentialInfo = kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo

func credentialInfos(image *meta.Image, user string) (infos []credentialInfo, err error) {
	for _, mechanism := range meta.Mechanisms() {
		if credential, found := image.Credential(user, mechanism); found {
			infos = append(infos, credentialInfo{Mechanism: int8(mechanism), Iterations: credential.Iterations})
		}
	}
	if len(infos) == 0 {
		return nil, wire.Errorf(kerr.ResourceNotFound, "User %q has no SCRAM credential.", user)
	}
	return infos, nil
}
