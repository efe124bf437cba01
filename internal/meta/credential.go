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

	"github.com/klamm-io/klamm/internal/meta/record"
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

func (c Credential) compare(other Credential) int {
	return cmp.Or(strings.Compare(c.User, other.User), cmp.Compare(c.Mechanism, other.Mechanism))
}

// Credential returns a user's credential for a mechanism.
func (m *Image) Credential(user string, mechanism Mechanism) (credential Credential, found bool) {
	return m.credentials.get(Credential{User: user, Mechanism: mechanism})
}

// Credentials yields every credential, by user and then mechanism.
func (m *Image) Credentials() iter.Seq[Credential] { return m.credentials.all }

// CredentialCount is the number of credentials.
func (m *Image) CredentialCount() int { return m.credentials.len() }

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
