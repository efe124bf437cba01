package survey

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// SetPassword sets every mechanism, so that no earlier password goes on working by another.
func SetPassword(ctx context.Context, broker kmsg.Requestor, user, password string, iterations int32) error {
	for i, mechanism := range meta.Mechanisms() {
		if err := SetCredential(ctx, broker, user, mechanism, password, iterations); err != nil && i > 0 {
			return fmt.Errorf("the old password may still work by %v, so do this again: %w", mechanism, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// SetCredential sets it for one mechanism.
func SetCredential(ctx context.Context, broker kmsg.Requestor, user string, mechanism meta.Mechanism, password string, iterations int32) error {
	salt := []byte(rand.Text())
	salted, err := mechanism.Salt(password, salt, iterations)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	request.Upsertions = []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: int8(mechanism), Iterations: iterations, Salt: salt, SaltedPassword: salted},
	}
	return alterCredential(ctx, broker, request)
}

// DeletePassword deletes it for every mechanism, and reports whether there was one.
func DeletePassword(ctx context.Context, broker kmsg.Requestor, user string) (existed bool, err error) {
	for _, mechanism := range meta.Mechanisms() {
		request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
		request.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: int8(mechanism)}}
		if err := alterCredential(ctx, broker, request); err == nil {
			existed = true
		} else if !errors.Is(err, kerr.ResourceNotFound) {
			return existed, err
		}
	}
	return existed, nil
}

// alterCredential makes one change, since a request may name a user only once.
func alterCredential(ctx context.Context, broker kmsg.Requestor, request *kmsg.AlterUserSCRAMCredentialsRequest) error {
	response, err := request.RequestWith(ctx, broker)
	if err != nil || len(response.Results) == 0 {
		return err
	}
	return Refused(response.Results[0].ErrorCode, response.Results[0].ErrorMessage)
}
