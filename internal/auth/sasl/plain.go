package sasl

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/klamm-io/klamm/internal/auth"
)

// plainFields is a PLAIN token's: whom to act as, the user and the password.
const plainFields = 3

// Plain is the PLAIN mechanism (RFC 4616).
type Plain struct {
	// digests are of the passwords, by user. They are all of one length, so comparing them gives none away.
	digests map[string][sha256.Size]byte
}

// NewPlain takes a login module's options, of which user_NAME is the password of NAME.
func NewPlain(options map[string]string) *Plain {
	p := &Plain{digests: map[string][sha256.Size]byte{}}
	for key, password := range options {
		if user, ok := strings.CutPrefix(key, "user_"); ok && user != "" && password != "" {
			p.digests[user] = sha256.Sum256([]byte(password))
		}
	}
	return p
}

// Begin implements Mechanism. One step needs no state of its own.
func (p *Plain) Begin() Exchange { return p }

// Step implements Exchange.
func (p *Plain) Step(ctx context.Context, fromClient []byte) ([]byte, *Login, error) {
	fields := strings.SplitN(string(fromClient), "\x00", plainFields+1)
	if len(fields) != plainFields {
		return nil, nil, OpenFailure("", "Invalid SASL/PLAIN response: expected 3 tokens, got %d", len(fields))
	}
	// The names are copied so that what keeps them does not keep the password.
	actAs, user, password := fields[0], strings.Clone(fields[1]), fields[2]
	switch {
	case user == "":
		return nil, nil, OpenFailure("", "Authentication failed: username not specified")
	case password == "":
		return nil, nil, OpenFailure(user, "Authentication failed: password not specified")
	}
	login, err := p.CheckPassword(ctx, user, password)
	if err != nil {
		return nil, nil, err
	}
	if err := checkActAs(user, actAs); err != nil {
		return nil, nil, err
	}
	return []byte{}, login, nil
}

// CheckPassword implements PasswordChecker.
func (p *Plain) CheckPassword(_ context.Context, user, password string) (*Login, error) {
	const told = "Authentication failed: Invalid username or password"
	want, known := p.digests[user]
	got := sha256.Sum256([]byte(password))
	switch matches := subtle.ConstantTimeCompare(got[:], want[:]) == 1; {
	case !known:
		return nil, &Failure{user, errUnknownUser, told}
	case !matches:
		return nil, &Failure{user, errWrongPassword, told}
	default:
		return &Login{Principal: auth.User(user)}, nil
	}
}

// checkActAs refuses a client that asks to act as someone else.
func checkActAs(user, actAs string) error {
	if actAs != "" && actAs != user {
		return OpenFailure(user,
			"Authentication failed: Client requested an authorization id that is different from username")
	}
	return nil
}
