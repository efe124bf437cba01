package resources

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const maxPasswordBytes = 4096

// secret is a Secret among the manifests, which is there only to give passwords.
type secret struct {
	*origin
	namespace string
	values    map[string]string
}

func (d *decoder) secret(node *yaml.Node) (name string, s secret) {
	var m struct {
		APIVersion ignored           `field:"apiVersion"`
		Kind       ignored           `field:"kind"`
		Metadata   metadata          `field:"metadata" required:""`
		Type       ignored           `field:"type"`
		Immutable  ignored           `field:"immutable"`
		Data       map[string]string `field:"data"`
		StringData map[string]string `field:"stringData"`
	}
	d.decode(node, reflect.ValueOf(&m).Elem(), "")
	s = secret{d.origin, m.Metadata.Namespace, map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(m.Data)) {
		value, err := base64.StdEncoding.DecodeString(strings.TrimSpace(m.Data[key]))
		if err != nil {
			d.refuse("data."+shortened(key), "it is not base64; plain text goes under stringData")
		}
		s.values[key] = string(value)
	}
	maps.Copy(s.values, m.StringData)
	return m.Metadata.Name, s
}

// NewPassword returns 130 random bits as letters and digits.
func NewPassword() string { return rand.Text() }

// CleanPassword drops the line end that echo and editors leave in a Secret's value.
func CleanPassword(value string) (string, error) {
	password := strings.TrimRight(strings.TrimPrefix(value, "\ufeff"), "\r\n")
	if password == "" || len(password) > maxPasswordBytes || strings.ContainsAny(password, "\r\n") || !utf8.ValidString(password) {
		return "", fmt.Errorf("a password is one line of 1 to %d bytes of UTF-8", maxPasswordBytes)
	}
	return password, nil
}

// PasswordIn takes the user's password from the values of the Secret that it names.
func (u *User) PasswordIn(values map[string]string) (string, error) {
	from := u.PasswordFrom
	value, found := values[from.Key]
	if !found {
		return "", u.Refuse(PasswordField+".key", "Secret %q has no key %q", shortened(from.Name), shortened(from.Key))
	}
	password, err := CleanPassword(value)
	if err != nil {
		return "", u.Refuse(PasswordField+".key", "Secret %q: %w", shortened(from.Name), err)
	}
	return password, nil
}

// NoSecret is the problem of a user whose password's Secret is not where it must be.
func (u *User) NoSecret(where string) error {
	return u.Refuse(PasswordField+".name", "there is no Secret %q %s", shortened(u.PasswordFrom.Name), where)
}
