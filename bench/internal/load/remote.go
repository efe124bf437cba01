package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// remote is an agent that has a plan, and waits for the start.
type remote struct {
	address string
	plan    plan
	start   io.Closer
	reports *json.Decoder
	cancel  context.CancelCauseFunc
}

// openAgent returns once the agent has connected to the brokers. It is let go when the context ends.
func openAgent(ctx context.Context, address, token string, p plan) (*remote, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	rest, start := io.Pipe()
	context.AfterFunc(ctx, func() { start.CloseWithError(context.Cause(ctx)) })
	r := &remote{address: address, plan: p, start: start, cancel: cancel}
	// The agent's own complaint about a broker, after one timeout, should come first.
	defer r.limit(2 * p.Timeout)()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+phasePath,
		io.MultiReader(bytes.NewReader(encoded), rest))
	if err != nil {
		return nil, r.blame(err)
	}
	request.Header.Set("Authorization", bearer(token))
	// A transport of its own uses no proxy, and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, r.blame(cmp.Or(context.Cause(ctx), err))
	}
	context.AfterFunc(ctx, func() { _ = response.Body.Close() }) // it was only read
	r.reports = json.NewDecoder(io.LimitReader(response.Body, maxMessageBytes))
	_, err = r.read()
	return r, err
}

// limit gives up on the agent after a time, unless the function that it returns is called first.
func (r *remote) limit(timeout time.Duration) (stop func() bool) {
	return time.AfterFunc(timeout, func() { r.cancel(fmt.Errorf("timed out after %v", timeout)) }).Stop
}

func (r *remote) blame(err error) error { return fmt.Errorf("agent %s: %w", r.address, err) }

func (r *remote) read() (*outcome, error) {
	var next report
	if err := r.reports.Decode(&next); err != nil {
		return nil, r.blame(err)
	}
	if next.Error != "" {
		return nil, r.blame(fmt.Errorf("%q", next.Error))
	}
	return next.Outcome, nil
}

func (r *remote) run(context.Context) (outcome, error) {
	// A phase can overrun by a timeout each in sending, in consuming and in committing.
	defer r.limit(r.plan.Phase.Duration + 4*r.plan.Timeout)()
	if err := r.start.Close(); err != nil {
		return outcome{}, r.blame(err)
	}
	measured, err := r.read()
	if err != nil {
		return outcome{}, err
	}
	buckets := len(newHistogram().Export().Counts)
	if measured == nil || measured.Latency == nil || len(measured.Latency.Counts) != buckets {
		return outcome{}, r.blame(errors.New("its report is incomplete; does it have the coordinator's version?"))
	}
	return *measured, nil
}
