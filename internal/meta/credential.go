package meta

import (
	"cmp"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/wire"
)

// Mechanism is a SCRAM mechanism, by its number in Kafka's protocol.
type Mechanism int8

// The mechanisms.
const (
	ScramSHA256 Mechanism = 1
	ScramSHA512 Mechanism = 2
)

// Kafka's bounds on the iterations of a credential.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

// maxSaltBytes keeps the first reply of a login small.
const maxSaltBytes = 1024

// Mechanisms returns every mechanism.
func Mechanisms() [2]Mechanism { return [...]Mechanism{ScramSHA256, ScramSHA512} }

// ParseMechanism finds a mechanism by its SASL name.
func ParseMechanism(name string) (mechanism Mechanism, known bool) {
	for _, mechanism := range Mechanisms() {
		if mechanism.String() == name {
			return mechanism, true
		}
	}
	return 0, false
}

func (m Mechanism) String() string {
	switch m {
	case ScramSHA256:
		return "SCRAM-SHA-256"
	case ScramSHA512:
		return "SCRAM-SHA-512"
	}
	return "UNKNOWN"
}

// Hash returns a new hash of the mechanism.
func (m Mechanism) Hash() hash.Hash {
	if m == ScramSHA256 {
		return sha256.New()
	}
	return sha512.New()
}

// Salt returns the salted password of RFC 5802. As in Kafka, the password is not normalized.
func (m Mechanism) Salt(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.Hash, password, salt, int(iterations), m.Hash().Size())
}

// HMAC signs a message with the mechanism's hash.
func (m Mechanism) HMAC(key, message []byte) []byte {
	mac := hmac.New(m.Hash, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// A Credential checks a user's password by one mechanism. It is not enough to log in with.
type Credential struct {
	User                       string
	Mechanism                  Mechanism
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// WithKeys returns the credential with the keys that RFC 5802 derives from a salted password.
func (c Credential) WithKeys(saltedPassword []byte) Credential {
	stored := c.Mechanism.Hash()
	stored.Write(c.Mechanism.HMAC(saltedPassword, []byte("Client Key")))
	c.StoredKey, c.ServerKey = stored.Sum(nil), c.Mechanism.HMAC(saltedPassword, []byte("Server Key"))
	return c
}

// CheckUser refuses a user name or a mechanism that no credential can have.
func CheckUser(user string, mechanism Mechanism) error {
	switch {
	case user == "":
		return wire.Errorf(kerr.UnacceptableCredential, "The user name is empty.")
	case mechanism != ScramSHA256 && mechanism != ScramSHA512:
		return wire.Errorf(kerr.UnsupportedSaslMechanism, "SCRAM mechanism %d is not known.", mechanism)
	}
	return CheckText(kerr.UnacceptableCredential, "The user name", user)
}

// Check refuses a credential, with or without its keys, that may not be stored.
func (c Credential) Check() error {
	switch err := CheckUser(c.User, c.Mechanism); {
	case err != nil:
		return err
	case c.Iterations < MinIterations || c.Iterations > MaxIterations:
		return wire.Errorf(kerr.UnacceptableCredential, "A credential takes %d to %d iterations, not %d.",
			MinIterations, MaxIterations, c.Iterations)
	case len(c.Salt) > maxSaltBytes:
		return wire.Errorf(kerr.UnacceptableCredential, "The salt is %d bytes long, and the limit is %d.",
			len(c.Salt), maxSaltBytes)
	}
	return nil
}

func (c Credential) compare(other Credential) int {
	return cmp.Or(strings.Compare(c.User, other.User), cmp.Compare(c.Mechanism, other.Mechanism))
}

func (c Credential) size() int {
	return len(c.User) + len(c.Salt) + len(c.StoredKey) + len(c.ServerKey)
}

// Credential returns a user's credential for a mechanism.
func (m *Image) Credential(user string, mechanism Mechanism) (credential Credential, found bool) {
	return m.credentials.get(Credential{User: user, Mechanism: mechanism})
}

// Credentials yields every credential, by user and then mechanism.
func (m *Image) Credentials() iter.Seq[Credential] { return m.credentials.all }

// CredentialUsage measures the credentials.
func (m *Image) CredentialUsage() Usage { return m.credentials.usage() }

// SetCredential is the record that creates or replaces a credential.
func SetCredential(c Credential) *record.Record {
	return &record.Record{Type: &record.Record_Credential{Credential: &record.Credential{
		User: c.User, Mechanism: int32(c.Mechanism), Iterations: c.Iterations,
		Salt: c.Salt, StoredKey: c.StoredKey, ServerKey: c.ServerKey,
	}}}
}

// RemoveCredential is the record that deletes a credential.
func RemoveCredential(user string, mechanism Mechanism) *record.Record {
	r := &record.RemoveCredential{User: user, Mechanism: int32(mechanism)}
	return &record.Record{Type: &record.Record_RemoveCredential{RemoveCredential: r}}
}

func credentialOf(r *record.Credential) Credential {
	return Credential{
		User: r.GetUser(), Mechanism: Mechanism(r.GetMechanism()), Iterations: r.GetIterations(),
		Salt: r.GetSalt(), StoredKey: r.GetStoredKey(), ServerKey: r.GetServerKey(),
	}
}
