package balance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/survey"
)

const (
	shortestPoll, longestPoll = 10 * time.Millisecond, time.Second
	// troubleWait is how long errors are borne with, which outlasts the fencing of a broker and an election.
	troubleWait = time.Minute
	// DefaultStallTime is the usual value of Mover.StallTime.
	DefaultStallTime = 5 * time.Minute
)

var errStalled = errors.New("no move has come nearer to its end")

type outcome int

const (
	idle outcome = iota
	advanced
	over
)

// poll repeats a step until it is over, more slowly while nothing happens.
func poll(ctx context.Context, step func(context.Context) (outcome, error)) error {
	for pause, lastGood := shortestPoll, time.Now(); ; {
		got, err := step(ctx)
		switch {
		case err == nil && got == over:
			return nil
		case err == nil:
			lastGood = time.Now()
		case ctx.Err() == nil && (survey.IsDenial(err) || errors.Is(err, errStalled) || time.Since(lastGood) > troubleWait):
			return err
		}
		if pause = min(pause*3/2, longestPoll); err == nil && got == advanced {
			pause = shortestPoll
		}
		if !await.Sleep(ctx, pause) || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// A stallWatch notices when the same moves have had no less left to copy for too long.
type stallWatch struct {
	limit time.Duration
	moves []ID
	least int64
	since time.Time
}

func (w *stallWatch) check(running []RunningMove) error {
	var (
		moves []ID
		left  int64
	)
	for _, move := range running {
		moves, left = append(moves, move.ID), left+move.Bytes-move.Copied
	}
	if len(moves) == 0 || left < w.least || !slices.Equal(moves, w.moves) {
		w.moves, w.least, w.since = moves, left, time.Now()
	} else if time.Since(w.since) > w.limit {
		return fmt.Errorf("%w in %s, among them that of %s to brokers %v; see that those are up, and that no throttle "+
			"is below the rate of writes", errStalled, w.limit, running[0].ID, running[0].Target)
	}
	return nil
}
