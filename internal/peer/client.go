package peer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// The pause between rounds of looking for the active controller doubles from the first to the last.
	firstPause, lastPause = time.Millisecond, 100 * time.Millisecond
	// Further calls on behalf of clients wait for their turn. A broker's own calls never do.
	maxForwardedCalls = 64
)

// here stands for the address of the controller in this process.
const here = "this node"

var errDeposed = errors.New("another controller has become the active one")

// ClientOptions is what a Client needs.
type ClientOptions struct {
	Host      *Host
	Bootstrap []string
	// Local is this node's controller, if it has one, and Address is where other nodes reach that.
	Local   Local
	Address string
}

// Client is the active controller, wherever that is. A call looks for it until the call's context ends.
type Client struct {
	options   ClientOptions
	forwarded chan struct{}
	pool      pool

	mu        sync.Mutex
	voters    []string
	preferred string // the address to try first
	active    string // the last to say, in a heartbeat's reply, that it is active
	flights   map[*flight]struct{}
	trouble   error // why the last try failed, or nil if it did not
}

// A flight is one try of a call.
type flight struct {
	address string
	cancel  context.CancelCauseFunc
	// committed is set once a request that cannot be repeated may have arrived. Client.mu guards it.
	committed bool
}

// NewClient returns a client that has not dialled anyone yet.
func NewClient(options ClientOptions) *Client {
	c := &Client{options: options, forwarded: make(chan struct{}, maxForwardedCalls), flights: map[*flight]struct{}{}}
	c.pool.idle = map[string][]idleLink{}
	return c
}

// Close closes the connections. No call may be running.
func (c *Client) Close() { c.pool.close() }

// Trouble says why the active controller could not be reached at the last try, if it could not.
func (c *Client) Trouble() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trouble
}

// Addresses lists where a controller may be, the likeliest first.
func (c *Client) Addresses() (addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := slices.Concat([]string{c.preferred}, c.voters, c.options.Bootstrap)
	if c.options.Local != nil {
		known = slices.Insert(known, 1, here)
	}
	for _, address := range known {
		if address = c.resolve(address); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (c *Client) resolve(address string) string {
	if address != "" && address == c.options.Address {
		return here
	}
	return address
}

// learn takes the word of the controller at an address that it is active, and calls off the tries at any other.
func (c *Client) learn(active string, voters []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := range c.flights {
		if f.address != active && (!f.committed || c.active == f.address) {
			f.cancel(errDeposed)
		}
	}
	c.preferred, c.active, c.voters = active, active, voters
}

// call tries the controllers in rounds, following their hints, until one gives an answer.
func call[Args, Result any](ctx context.Context, c *Client, m method[Args, Result], args Args) (Result, error) {
	var result Result
	if m.traits&forwarded != 0 {
		select {
		case c.forwarded <- struct{}{}:
			defer func() { <-c.forwarded }()
		case <-ctx.Done():
			return result, c.timedOut()
		}
	}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		for round := c.newRound(); len(round.left) > 0 && ctx.Err() == nil; {
			address := round.next()
			result, again, err := try(ctx, c, address, m, args)
			if !again {
				return result, err
			}
			round.heed(c, err)
		}
		if !await.Sleep(ctx, pause) {
			return result, c.timedOut()
		}
	}
}

// A round tries each address at most once.
type round struct{ left, tried []string }

func (c *Client) newRound() *round {
	if local := c.options.Local; local != nil && local.Active() {
		return &round{left: []string{here}}
	}
	return &round{left: c.Addresses()}
}

func (r *round) next() string {
	address := r.left[0]
	r.left, r.tried = r.left[1:], append(r.tried, address)
	return address
}

// heed goes where a failure points. If that has been tried, the rest would point there too, or keep the call waiting.
func (r *round) heed(c *Client, failure error) {
	var notActive *NotActive
	switch {
	case errors.Is(failure, errDeposed):
		r.left = nil
	case !errors.As(failure, &notActive) || notActive.Leader == "":
	case slices.Contains(r.tried, c.resolve(notActive.Leader)):
		r.left = nil
	default:
		leader := c.resolve(notActive.Leader)
		r.left = slices.Insert(slices.DeleteFunc(r.left, func(a string) bool { return a == leader }), 0, leader)
	}
}

// try makes a call at one address, and says whether it should be made again.
func try[Args, Result any](
	ctx context.Context, c *Client, address string, m method[Args, Result], args Args,
) (result Result, again bool, err error) {
	flying, f := c.takeOff(ctx, address)
	answered := true
	if address == here {
		c.commit(f, m.traits)
		result, err = m.invoke(c.options.Local, flying, args)
		if err != nil && ctx.Err() == nil && flying.Err() != nil {
			answered, err = false, errDeposed
		}
	} else {
		var reply answer
		if reply, err = c.send(flying, f, m.name, m.traits, args); err == nil {
			err = reply.decode(&result)
		} else {
			answered = false
		}
	}
	var notActive *NotActive
	reached := answered && !errors.As(err, &notActive)
	switch committed := c.land(ctx, f, reached, err); {
	case !answered && committed:
		return result, false, wire.Errorf(kerr.RequestTimedOut,
			"The controller at %s did not answer, so the change may or may not have been made: %v.", address, err)
	case reached && m.traits&repeatable != 0 && ctx.Err() == nil:
		// It has stepped down or stopped while it worked on the call.
		return result, errors.Is(err, kerr.NotController) || errors.Is(err, kerr.RequestTimedOut), err
	}
	return result, !reached, err
}

func (c *Client) send(ctx context.Context, f *flight, name string, t traits, args any) (answer, error) {
	link := c.pool.take(c.options.Host, f.address)
	pooled := link.socket
	err := link.connect(ctx)
	if err == nil && link.socket == pooled && t&repeatable == 0 {
		err = link.ping(ctx) // the controller may have gone since, and this is the last moment to go elsewhere
	}
	defer c.pool.put(link)
	if err != nil {
		return answer{}, err
	}
	request, err := encodeRequest(ctx, name, args)
	if err != nil {
		return answer{Error: failureOf(err)}, nil
	}
	c.commit(f, t)
	return link.ask(ctx, request)
}

func (c *Client) takeOff(ctx context.Context, address string) (context.Context, *flight) {
	f := &flight{address: address}
	ctx, f.cancel = context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flights[f] = struct{}{}
	return ctx, f
}

func (c *Client) commit(f *flight, t traits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.committed = t&repeatable == 0
}

func (c *Client) land(ctx context.Context, f *flight, reached bool, err error) (committed bool) {
	f.cancel(nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, f)
	if reached {
		c.preferred, c.trouble = f.address, nil
	} else if ctx.Err() == nil || c.trouble == nil {
		c.trouble = err
	}
	return f.committed
}

func (c *Client) timedOut() error {
	const message = "No active controller answered in time; most of the quorum's voters must be up and in touch."
	if trouble := c.Trouble(); trouble != nil {
		return wire.Errorf(kerr.RequestTimedOut, "%s The last try: %v", message, trouble)
	}
	return wire.Errorf(kerr.RequestTimedOut, message)
}
