// Package survey asks a cluster, as an ordinary client, the questions that take more than one request.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
)

// AskEach puts a question to several brokers at once. It returns the answers of those that gave one before ctx ended,
// and the gravest failure of the others.
func AskEach[Answer any](
	ctx context.Context, cluster *kgo.Client, brokers []int32,
	question func(context.Context, int32, kmsg.Requestor) (Answer, error),
) (answers map[int32]Answer, failure error) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	answers = map[int32]Answer{}
	for _, id := range brokers {
		asking.Go(func() {
			answer, err := question(ctx, id, cluster.Broker(int(id)))
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				answers[id] = answer
			} else {
				failure = Gravest(failure, fmt.Errorf("broker %d: %w", id, err))
			}
		})
	}
	asking.Wait()
	return answers, failure
}

// Refused is the error that a reply carries, in the broker's own words if it has any.
func Refused(code int16, message *string) error {
	err := kerr.TypedErrorForCode(code)
	switch {
	case err == nil:
		return nil
	case message == nil || *message == "":
		return err
	}
	return worded{err, phrase.Printable(strings.TrimSuffix(*message, "."), "")}
}

// IsDenial reports whether an error is for lack of rights.
func IsDenial(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return code != nil && strings.HasSuffix(code.Message, "AUTHORIZATION_FAILED")
}

// Gravest is the first error, but a lack of rights does not hide a fault.
func Gravest(errs ...error) error {
	for _, err := range errs {
		if err != nil && !IsDenial(err) {
			return err
		}
	}
	return cmp.Or(errs...)
}

type worded struct {
	code  *kerr.Error
	words string
}

func (w worded) Error() string { return fmt.Sprintf("%s (%s)", w.words, w.code.Message) }
func (w worded) Unwrap() error { return w.code }
