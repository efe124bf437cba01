// Package uuid is the 16-byte identifier that Kafka gives clusters, topics and directories.
package uuid

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// UUID prints as Kafka prints one: 22 characters of URL-safe base64. The zero value means "none".
type UUID [16]byte

// New returns a random id. It never starts with a dash, which command lines would take for a flag.
func New() UUID {
	for {
		var id UUID
		rand.Read(id[:])
		if id.String()[0] != '-' {
			return id
		}
	}
}

// IsZero reports whether the id is unset.
func (id UUID) IsZero() bool { return id == UUID{} }

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *UUID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("%q is not an id: want 22 characters of URL-safe base64", text)
	}
	*id = UUID(raw)
	return nil
}
