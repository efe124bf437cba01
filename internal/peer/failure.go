package peer

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// A failure is an error on its way to another node.
type failure struct {
	Code    int16  `json:"code"`
	Message string `json:"message"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	code := kerr.UnknownServerError
	errors.As(err, &code)
	return &failure{Code: code.Code, Message: err.Error()}
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	code := kerr.TypedErrorForCode(f.Code)
	if code == nil {
		code = kerr.UnknownServerError
	}
	return &wire.Error{Code: code, Message: f.Message}
}
