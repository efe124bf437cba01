// Package endpoint calls the one URL of a service that security rests on: an issuer of tokens, or a policy agent.
package endpoint

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// MaxBytes is the largest answer that is read.
	MaxBytes = 1 << 20
	// MaxCalls is how many connections stay open for later calls.
	MaxCalls    = 64
	idleTimeout = time.Minute
)

// Endpoint is an http, https or file URL. It follows no redirect and uses no proxy, so it talks to that URL alone.
type Endpoint struct {
	url    *url.URL
	client *http.Client
	certs  *certs.Source // nil if the system's authorities are trusted
}

// Open makes no call. The settings may be nil.
func Open(address string, settings *config.TLS, timeout time.Duration, logger *slog.Logger) (*Endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the URL does not parse") // the cause would quote a password in it
	}
	transport := &http.Transport{MaxIdleConnsPerHost: MaxCalls, IdleConnTimeout: idleTimeout}
	e := &Endpoint{url: parsed, client: &http.Client{
		Transport:     transport,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if settings != nil {
		if e.certs, err = certs.Open(settings, logger); err != nil {
			return nil, err
		}
		transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: e.certs.Client(parsed.Hostname())}
			return dialer.DialContext(ctx, network, address)
		}
	}
	return e, nil
}

// String is the URL without the parts that may hold a secret.
func (e *Endpoint) String() string {
	shown := *e.url
	shown.User, shown.RawQuery = nil, ""
	return shown.String()
}

// Cause takes the URL, whose query may hold a secret, out of an HTTP client's error.
func Cause(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// IsFile reports whether the URL names a file.
func (e *Endpoint) IsFile() bool { return e.url.Scheme == "file" }

// Client is for a library that makes the calls itself.
func (e *Endpoint) Client() *http.Client { return e.client }

// Get reads the document or the file.
func (e *Endpoint) Get(ctx context.Context) ([]byte, error) {
	if !e.IsFile() {
		return e.call(ctx, http.MethodGet, nil)
	}
	file, err := os.Open(e.url.Opaque + e.url.Path) // a relative path is opaque
	if err != nil {
		return nil, err
	}
	return readAll(file)
}

// Post sends JSON, and returns the answer.
func (e *Endpoint) Post(ctx context.Context, body []byte) ([]byte, error) {
	return e.call(ctx, http.MethodPost, body)
}

// StatusError is an answer other than 200: the service is there, and has refused this call.
type StatusError int

func (s StatusError) Error() string {
	return fmt.Sprintf("the answer is HTTP %d %s", int(s), http.StatusText(int(s)))
}

func (e *Endpoint) call(ctx context.Context, method string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		// This is not sent. It lets the transport try again on a kept connection that the service has just closed.
		request.Header["Idempotency-Key"] = nil
	}
	response, err := e.client.Do(request) //nolint:bodyclose // readAll closes it
	if err != nil {
		return nil, Cause(err)
	}
	answer, err := readAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, StatusError(response.StatusCode)
	}
	return answer, err
}

func readAll(from io.ReadCloser) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, MaxBytes+1))
	if len(content) > MaxBytes {
		err = fmt.Errorf("the answer is over %d bytes", MaxBytes)
	}
	return content, errors.Join(err, from.Close())
}

// Close is for when the last call has ended.
func (e *Endpoint) Close() {
	e.client.CloseIdleConnections()
	if e.certs != nil {
		e.certs.Close()
	}
}
