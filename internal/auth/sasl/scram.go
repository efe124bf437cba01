package sasl

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/token"
	"github.com/klamm-io/klamm/internal/meta"
)

// Kafka's tools make a salt of 130 random bits, written in base 36.
const saltBits, saltBase = 130, 36

var (
	errNoTokens     = errors.New("delegation.token.secret.key is not set")
	errUnknownToken = errors.New("there is no such delegation token")
	errExpiredToken = errors.New("the delegation token has expired")
	errWrongNonce   = errors.New("the last SCRAM message has another nonce")
	errWrongHeader  = errors.New("the last SCRAM message does not repeat the header of the first")
)

// SCRAM is one of the SCRAM mechanisms (RFC 5802), for users and delegation tokens. As in Kafka, names and passwords
// are not normalized. It is not a library's because those refuse the nonce of librdkafka before 2.6.1.
type SCRAM struct {
	mechanism meta.Mechanism
	image     func() *meta.Image
	signer    *token.Signer
	// salting lets one password at a time be salted, which takes milliseconds and is done for strangers.
	salting *semaphore.Weighted
}

// NewSCRAM returns a mechanism that looks users up in the current image. Without a signer it takes no tokens.
func NewSCRAM(mechanism meta.Mechanism, image func() *meta.Image, signer *token.Signer) *SCRAM {
	return &SCRAM{mechanism, image, signer, semaphore.NewWeighted(1)}
}

// Begin implements Mechanism.
func (s *SCRAM) Begin() Exchange { return &scramExchange{SCRAM: s} }

// CheckPassword implements PasswordChecker.
func (s *SCRAM) CheckPassword(ctx context.Context, user, password string) (*Login, error) {
	stored, known := s.credential(user)
	switch given, err := s.withPassword(ctx, stored, password); {
	case err != nil:
		return nil, err
	case !known:
		return nil, &Failure{Claimed: user, Reason: errUnknownUser}
	case !hmac.Equal(given.StoredKey, stored.StoredKey):
		return nil, &Failure{Claimed: user, Reason: errWrongPassword}
	default:
		return &Login{Principal: auth.User(user)}, nil
	}
}

// credential makes one up for a user that does not exist, so that a stranger cannot tell.
func (s *SCRAM) credential(user string) (credential meta.Credential, known bool) {
	madeUp := s.makeUp(user)
	if credential, known = s.image().Credential(user, s.mechanism); known {
		return credential, true
	}
	return madeUp, false
}

// makeUp returns a credential that no password fits. Its salt is the same on every node and at every try, as a real
// one is; the cluster's id, which nobody is told before a login, keeps a stranger from working it out.
func (s *SCRAM) makeUp(name string) meta.Credential {
	bits := new(big.Int).SetBytes(s.mechanism.HMAC([]byte("salt "+s.image().ClusterID), []byte(name)))
	size := s.mechanism.Hash().Size()
	salt := bits.Rsh(bits, uint(8*size-saltBits)).Text(saltBase)
	return meta.Credential{
		Mechanism: s.mechanism, Iterations: meta.MinIterations, Salt: []byte(salt), StoredKey: make([]byte, size),
	}
}

func (s *SCRAM) withPassword(ctx context.Context, credential meta.Credential, password string) (meta.Credential, error) {
	if err := s.salting.Acquire(ctx, 1); err != nil {
		return meta.Credential{}, err
	}
	defer s.salting.Release(1)
	salted, err := s.mechanism.Salt(password, credential.Salt, credential.Iterations)
	return credential.WithKeys(salted), err
}

type scramExchange struct {
	*SCRAM
	first clientFirst
	// challenge is the server-first-message, and empty until it is sent. The nonce is the one in it.
	challenge, nonce string
}

// Step implements Exchange.
func (e *scramExchange) Step(ctx context.Context, fromClient []byte) (toClient []byte, login *Login, err error) {
	switch {
	case len(fromClient) > maxSCRAMBytes:
		err = errTooLong
	case e.challenge == "":
		return e.open(string(fromClient))
	default:
		toClient, login, err = e.conclude(ctx, string(fromClient))
	}
	if err != nil {
		return nil, nil, &Failure{Claimed: e.first.user, Reason: err}
	}
	return toClient, login, nil
}

func (e *scramExchange) open(message string) (toClient []byte, _ *Login, err error) {
	if e.first, err = parseClientFirst(message); err != nil {
		return nil, nil, &Failure{Reason: err}
	}
	if err := checkActAs(e.first.user, e.first.actAs); err != nil {
		return nil, nil, err
	}
	// A token has no stored credential. It is not given the salt that is made up for a user of the same name, which
	// would show that there is no such user.
	credential, _ := e.credential(e.first.user)
	if e.first.byToken {
		credential = e.tokenSalt()
	}
	e.nonce = e.first.nonce + rand.Text()
	salt := base64.StdEncoding.EncodeToString(credential.Salt)
	e.challenge = fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, salt, credential.Iterations)
	return []byte(e.challenge), nil, nil
}

// tokenSalt returns a token's credential without its keys. No user's name holds a zero byte.
func (e *scramExchange) tokenSalt() meta.Credential { return e.makeUp("\x00" + e.first.user) }

func (e *scramExchange) conclude(ctx context.Context, message string) ([]byte, *Login, error) {
	final, err := parseClientFinal(message)
	switch {
	case err != nil:
		return nil, nil, err
	case final.nonce != e.nonce && final.nonce != e.first.nonce+e.nonce: // librdkafka before 2.6.1 sends the second
		return nil, nil, errWrongNonce
	case final.header != e.first.header && final.header != "n,,": // Kafka never looks, so a client may always send "n,,"
		return nil, nil, errWrongHeader
	}
	signed := []byte(e.first.bare + "," + e.challenge + "," + final.withoutProof)
	credential, login, err := e.lookUp(ctx)
	switch proved := proves(final.proof, credential, signed); {
	case err != nil:
		return nil, nil, err
	case !proved:
		return nil, nil, errWrongPassword
	default:
		return base64.StdEncoding.AppendEncode([]byte("v="), e.mechanism.HMAC(credential.ServerKey, signed)), login, nil
	}
}

// lookUp returns what to check the proof against, and what it would prove. It looks anew, since a password may have
// been changed, or a token expired, since the first message.
func (e *scramExchange) lookUp(ctx context.Context) (meta.Credential, *Login, error) {
	name := e.first.user
	if !e.first.byToken {
		credential, known := e.credential(name)
		if !known {
			return credential, nil, errUnknownUser
		}
		return credential, &Login{Principal: auth.User(name)}, nil
	}
	credential := e.tokenSalt()
	switch found, known := e.image().Token(name); {
	case e.signer == nil:
		return credential, nil, errNoTokens
	case !known:
		return credential, nil, errUnknownToken
	case found.Expired(time.Now()):
		return credential, nil, errExpiredToken
	default:
		credential, err := e.withPassword(ctx, credential, e.signer.Password(name))
		return credential, &Login{Principal: found.Owner, Expires: time.UnixMilli(found.ExpiresMs), ByToken: true}, err
	}
}

// proves reports whether a proof hides the client key that the stored key is the hash of.
func proves(proof []byte, credential meta.Credential, signed []byte) bool {
	clientKey := credential.Mechanism.HMAC(credential.StoredKey, signed)
	if len(proof) != len(clientKey) {
		return false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	hash := credential.Mechanism.Hash()
	hash.Write(clientKey)
	return hmac.Equal(hash.Sum(nil), credential.StoredKey)
}
