// Package wire holds the codecs of the hot path, Produce and Fetch, which read in place and append to the caller's
// buffer. Every other API uses kmsg.
package wire

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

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
