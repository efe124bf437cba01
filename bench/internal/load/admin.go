package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/await"
)

// errNotYet marks a state that a healthy cluster leaves by itself.
var errNotYet = errors.New("not yet")

func newClient(target Target) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(target.Bootstrap...), kgo.ClientID(clientID), kgo.DialTLSConfig(target.TLS),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(tries) * 10 * time.Millisecond }))
}

// within gives a step a limited time, and its error a subject.
func within(ctx context.Context, timeout time.Duration, doing string, step func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := step(limited); {
	case err == nil:
		return nil
	case limited.Err() != nil && ctx.Err() == nil:
		return fmt.Errorf("%s: timed out after %v: %w", doing, timeout, err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}

// persist is within for a step that is repeated while it fails in a way that may pass.
func persist(ctx context.Context, timeout time.Duration, doing string, step func(context.Context) error) error {
	return within(ctx, timeout, doing, func(ctx context.Context) error {
		var earlier error
		for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 20*time.Millisecond) {
			err := step(ctx)
			if err != nil && ctx.Err() != nil {
				return cmp.Or(earlier, err) // it says more than that time ran out
			}
			if !errors.Is(err, errNotYet) && !kerr.IsRetriable(err) || !await.Sleep(ctx, pause) {
				return err
			}
			earlier = err
		}
	})
}

func (r *Run) persist(ctx context.Context, doing string, step func(context.Context) error) error {
	return persist(ctx, r.target.timeout(), doing, step)
}
