package meta

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// nextCredential is what lies between two credentials. A password may itself hold brackets and spaces.
	nextCredential = regexp.MustCompile(`\][\s,;]+SCRAM-`)
	// nextField is a key and its value, which may hold a comma if it is quoted.
	nextField = regexp.MustCompile(`(?s)^\s*([a-z]+)=(?:"(.*?)"|([^,]*))(?:,|$)`)
)

// ParseCredentials reads credentials as kafka-storage's --add-scram takes them, with white space between them:
// MECHANISM=[name=N,password=P] or MECHANISM=[name=N,salt=BASE64,saltedpassword=BASE64], and optionally iterations=I.
// An error quotes none of the text.
func ParseCredentials(text string) (credentials []Credential, err error) {
	for text = strings.TrimSpace(text); text != ""; {
		one, rest := text, ""
		if gap := nextCredential.FindStringIndex(text); gap != nil {
			one, rest = text[:gap[0]+len("]")], text[gap[1]-len("SCRAM-"):]
		}
		credential, err := parseCredential(one)
		if err != nil {
			return nil, fmt.Errorf("credential %d: %w", len(credentials)+1, err)
		}
		credentials, text = append(credentials, credential), rest
	}
	return credentials, nil
}

func parseCredential(text string) (c Credential, err error) {
	name, list, _ := strings.Cut(text, "=[")
	list, closed := strings.CutSuffix(list, "]")
	mechanism, known := ParseMechanism(name)
	if !known || !closed {
		return c, errors.New("want SCRAM-SHA-256 or SCRAM-SHA-512, then =[name=NAME,password=PASSWORD]")
	}
	fields, err := parseFields(list)
	if err != nil {
		return c, err
	}
	iterations, err := strconv.ParseInt(cmp.Or(fields["iterations"], strconv.Itoa(MinIterations)), 10, 32)
	if err != nil {
		return c, errors.New("iterations is not a number")
	}
	c = Credential{User: fields["name"], Mechanism: mechanism, Iterations: int32(iterations), Salt: []byte(rand.Text())}
	if fields["salt"] != "" {
		if c.Salt, err = base64.StdEncoding.DecodeString(fields["salt"]); err != nil {
			return c, errors.New("salt is not base64")
		}
	}
	if err := c.Check(); err != nil {
		return c, err
	}
	salted, err := c.saltedPassword(fields)
	return c.WithKeys(salted), err
}

func parseFields(list string) (map[string]string, error) {
	fields, keys := map[string]string{}, []string{"name", "password", "salt", "saltedpassword", "iterations"}
	for list != "" {
		field := nextField.FindStringSubmatch(list)
		if field == nil || !slices.Contains(keys, field[1]) {
			return nil, fmt.Errorf("want KEY=VALUE with a key of %s; quote a value that holds a comma", strings.Join(keys, ", "))
		}
		fields[field[1]], list = field[2]+field[3], list[len(field[0]):]
	}
	return fields, nil
}

func (c Credential) saltedPassword(fields map[string]string) ([]byte, error) {
	if password := fields["password"]; password != "" {
		return c.Mechanism.Salt(password, c.Salt, c.Iterations)
	}
	if fields["saltedpassword"] == "" || fields["salt"] == "" {
		return nil, errors.New("give password, or both salt and saltedpassword")
	}
	salted, err := base64.StdEncoding.DecodeString(fields["saltedpassword"])
	if err != nil {
		return nil, errors.New("saltedpassword is not base64")
	}
	return salted, nil
}
