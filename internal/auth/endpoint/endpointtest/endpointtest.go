// Package endpointtest connects an endpoint to a handler with no socket between them, for tests under synctest.
package endpointtest

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/auth/endpoint"
)

// Serve returns an endpoint whose calls the handler answers.
func Serve(t testing.TB, path string, timeout time.Duration, handler http.Handler) *endpoint.Endpoint {
	t.Helper()
	e, err := endpoint.Open("http://service.invalid"+path, nil, timeout, nil)
	if err != nil {
		t.Fatal(err)
	}
	e.Client().Transport = transport{handler}
	return e
}

type transport struct{ http.Handler }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	t.ServeHTTP(recorder, request)
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}
