//go:build !linux

package floor

import (
	"context"
	"errors"
)

// Measure needs Linux's sendfile and thread clocks.
func Measure(context.Context, string, string, int) (Result, error) {
	return Result{}, errors.ErrUnsupported
}
