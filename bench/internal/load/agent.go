package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// DefaultAgentAddress is where an agent listens unless it is told otherwise.
const DefaultAgentAddress = "127.0.0.1:9099"

// A phase is one POST, streamed both ways, so that an agent keeps nothing and its load ends with the connection:
// the coordinator sends a plan, the agent connects and reports, the coordinator ends its body to start all agents at
// once, and the agent reports the outcome.
const (
	phasePath       = "/v1/phase"
	maxMessageBytes = 64 << 20
	// startTimeout is how long an agent waits for a plan, and then for the other agents.
	startTimeout = 5 * time.Minute
)

type report struct {
	Error   string   `json:",omitempty"`
	Outcome *outcome `json:",omitempty"`
}

// AgentOptions is how a load host is reached, and how it reaches brokers.
type AgentOptions struct {
	// Token is what a coordinator must present. It travels in the clear.
	Token string
	// TLS is for cases that use it. Without it, brokers are checked against the host's own authorities.
	TLS *tls.Config
}

// ServeAgent makes load for a coordinator, one phase at a time, until the context ends.
// Whoever reaches it can aim that load, so off loopback it needs a token.
func ServeAgent(ctx context.Context, listener net.Listener, options AgentOptions) error {
	if address, ok := listener.Addr().(*net.TCPAddr); options.Token == "" && (!ok || !address.IP.IsLoopback()) {
		return errors.Join(fmt.Errorf("an agent on %s needs a token, since that is not loopback", listener.Addr()),
			listener.Close())
	}
	routes := http.NewServeMux()
	routes.Handle("POST "+phasePath, &agent{options, make(chan struct{}, 1)})
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: startTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports what matters
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type agent struct {
	AgentOptions
	busy chan struct{}
}

func (a *agent) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	control := http.NewResponseController(w)
	send := func(r report) error { return cmp.Or(json.NewEncoder(w).Encode(r), control.Flush()) }
	var measured outcome
	err := control.EnableFullDuplex()
	if status, refused := a.admit(request); refused != nil {
		w.WriteHeader(status)
		err = refused
	} else {
		if err == nil {
			measured, err = a.phase(request, control, func() error { return send(report{}) })
		}
		<-a.busy
	}
	last := report{Outcome: &measured}
	if err != nil {
		last = report{Error: err.Error()}
	}
	_ = send(last) // if it fails, nobody is left to tell
}

// admit takes the agent for a request, or says why not.
func (a *agent) admit(request *http.Request) (status int, err error) {
	got, want := sha256.Sum256([]byte(request.Header.Get("Authorization"))), sha256.Sum256([]byte(bearer(a.Token)))
	if a.Token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return http.StatusUnauthorized, errors.New("the token is wrong or missing")
	}
	// A web page could otherwise post to an agent on its visitor's loopback.
	if request.Header.Get("Origin") != "" {
		return http.StatusForbidden, errors.New("an agent takes no requests from browsers")
	}
	select {
	case a.busy <- struct{}{}:
		return http.StatusOK, nil
	default:
		return http.StatusConflict, errors.New("it is busy with another phase")
	}
}

func bearer(token string) string { return "Bearer " + token }

func (a *agent) phase(request *http.Request, control *http.ResponseController, ready func() error) (outcome, error) {
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	body := io.LimitReader(request.Body, maxMessageBytes)
	s, err := a.open(ctx, body)
	if err != nil {
		return outcome{}, err
	}
	if err := ready(); err != nil {
		return outcome{}, err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return outcome{}, err
	}
	if err := control.SetReadDeadline(time.Time{}); err != nil {
		return outcome{}, err
	}
	return s.run(ctx)
}

func (a *agent) open(ctx context.Context, body io.Reader) (*share, error) {
	var p plan
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	batches, err := newStock(p.Shape)
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if p.TLS {
		secure = cmp.Or(a.TLS, &tls.Config{})
	}
	return openShare(ctx, &p, batches, secure)
}
