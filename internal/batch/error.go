package batch

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrHeavy is TryAdmit's answer for a batch that is too much work for an event loop. Call Admit elsewhere.
var ErrHeavy = errors.New("the batch is too heavy to check on an event loop")

// Error says why a batch is refused, with the code that Kafka gives for the same fault.
type Error struct {
	Code    *kerr.Error
	Message string
	Records []RecordError // the first records at fault, where the fault lies with particular records
	// Unframed says that the bytes were not one batch of the current format.
	Unframed bool
}

// RecordError is the fault of one record.
type RecordError struct {
	Index   int32 // from 0, within the batch
	Message string
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code }

func refuse(code *kerr.Error, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
