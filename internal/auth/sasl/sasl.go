// Package sasl is the server's side of a login: what every mechanism looks like, and those that check a password.
package sasl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

var (
	errUnknownUser   = errors.New("there is no such user")
	errWrongPassword = errors.New("the password is wrong")
)

// Mechanism is one way to log in. Any goroutine may call it.
type Mechanism interface {
	Begin() Exchange
}

// Exchange is one attempt to log in.
type Exchange interface {
	// Step answers a token, which it must not keep. It may block. A Login or an error ends the exchange.
	// A nil answer is no token, and an empty one an empty token: clients without SaslAuthenticate see the difference.
	// An answer beside an error is a last challenge (RFC 7628): the login fails at the client's next token.
	Step(ctx context.Context, fromClient []byte) (toClient []byte, done *Login, err error)
}

// PasswordChecker is a mechanism that can also judge a password given in the clear, as over HTTPS.
type PasswordChecker interface {
	// CheckPassword may block, and takes as long for a user that does not exist.
	CheckPassword(ctx context.Context, user, password string) (*Login, error)
}

// Login is what a client has proved.
type Login struct {
	Principal auth.Principal
	Expires   time.Time // zero if the credential never does
	ByToken   bool      // a delegation token, whose owner is the principal
}

// Failure is an error of Step that says more than the client may hear. Of any other error the client hears nothing.
type Failure struct {
	// Claimed is the user that the client said it was, if it got so far.
	Claimed string
	// Reason is for the log and the audit trail, and holds no secret.
	Reason error
	// Told is the client's error message. If empty, the client hears only that its credentials are invalid.
	Told string
}

// OpenFailure is a failure whose reason the client may hear.
func OpenFailure(claimed, format string, arguments ...any) error {
	reason := fmt.Errorf(format, arguments...)
	return &Failure{claimed, reason, reason.Error()}
}

func (f *Failure) Error() string { return f.Reason.Error() }

func (f *Failure) Unwrap() error { return f.Reason }
