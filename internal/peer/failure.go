package peer

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// A failure is an error on its way to another node.
type failure struct {
	Code      int16      `json:"code"`
	Message   string     `json:"message"`
	NotActive *NotActive `json:"notActive,omitempty"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	code := kerr.UnknownServerError
	errors.As(err, &code)
	f := &failure{Code: code.Code, Message: err.Error()}
	errors.As(err, &f.NotActive)
	return f
}

func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.NotActive != nil:
		return f.NotActive
	}
	code := kerr.TypedErrorForCode(f.Code)
	if code == nil {
		code = kerr.UnknownServerError
	}
	return &wire.Error{Code: code, Message: f.Message}
}
