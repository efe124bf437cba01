// Package wire holds the codecs of the hot path, Produce and Fetch, which read in place and append to the caller's
// buffer. Every other API uses kmsg.
package wire

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxMessageBytes keeps an error message that quotes the request from outgrowing a string on the wire.
const maxMessageBytes = 1000

// Error is a refusal meant for a client: one of Kafka's codes, and a message that names the cause.
type Error struct {
	Code    *kerr.Error
	Message string
}

// Errorf returns an *Error.
func Errorf(code *kerr.Error, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code }

// Status is an error as a reply carries it. On success the message is null.
func Status(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	text := err.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "")
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known.Code, &text
	}
	return kerr.UnknownServerError.Code, &text
}

// TopicExists has exactly Kafka's sentence, since scripts and clients look for it.
func TopicExists(name string) error {
	return Errorf(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
}
