package sasl

import (
	"errors"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth"
)

func testPlain() *Plain {
	return NewPlain(map[string]string{
		"username": "broker", "password": "own", "user_alice": "sécret", "user_a_b": "under", "user_empty": "",
	})
}

func failureOf(t *testing.T, err error) *Failure {
	t.Helper()
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		t.Fatalf("got %v, want a Failure", err)
	}
	return failure
}

func TestPlainAdmitsItsUsers(t *testing.T) {
	for token, user := range map[string]string{"\x00alice\x00sécret": "alice", "a_b\x00a_b\x00under": "a_b"} {
		answer, login, err := testPlain().Begin().Step(t.Context(), []byte(token))
		if err != nil || *login != (Login{Principal: auth.User(user)}) || answer == nil || len(answer) > 0 {
			t.Errorf("%q: got %q, %v, %v", token, answer, login, err)
		}
	}
}

func TestPlainRefusesInKafkasWords(t *testing.T) {
	const invalid = "Authentication failed: Invalid username or password"
	for token, told := range map[string]string{
		"\x00alice\x00hunter2":        invalid,
		"\x00alice\x00sécret2":        invalid,
		"\x00mallory\x00hunter2":      invalid,
		"\x00broker\x00own":           invalid,
		"\x00empty\x00hunter2":        invalid,
		"a_b\x00alice\x00hunter2":     invalid,
		"\x00empty\x00":               "Authentication failed: password not specified",
		"\x00\x00hunter2":             "Authentication failed: username not specified",
		"hunter2":                     "Invalid SASL/PLAIN response: expected 3 tokens, got 1",
		"\x00alice\x00sécret\x00\x00": "Invalid SASL/PLAIN response: expected 3 tokens, got 4",
		"a_b\x00alice\x00sécret": "Authentication failed: Client requested an " +
			"authorization id that is different from username",
	} {
		answer, login, err := testPlain().Begin().Step(t.Context(), []byte(token))
		failure := failureOf(t, err)
		if answer != nil || login != nil || failure.Told != told ||
			strings.Contains(failure.Claimed+err.Error(), "hunter2") {
			t.Errorf("%q: got %q, %v, %+v", token, answer, login, failure)
		}
	}
}

func FuzzPlainAdmitsOnlyThePassword(f *testing.F) {
	f.Add("alice\x00alice\x00sécret")
	f.Add("\x00empty\x00")
	plain := NewPlain(map[string]string{"user_alice": "sécret", "user_empty": ""})
	f.Fuzz(func(t *testing.T, token string) {
		_, login, err := plain.Begin().Step(t.Context(), []byte(token))
		right := strings.TrimPrefix(token, "alice") == "\x00alice\x00sécret"
		if right != (login != nil) || right != (err == nil) {
			t.Fatalf("got %v, %v", login, err)
		}
	})
}
