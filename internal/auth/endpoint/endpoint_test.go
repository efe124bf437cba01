package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/auth/endpoint/endpointtest"
	"github.com/klamm-io/klamm/internal/config"
)

func TestARedirectIsNotFollowed(t *testing.T) {
	service := http.NewServeMux()
	service.Handle("/keys", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	service.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	_, err := endpointtest.Serve(t, "/keys", time.Minute, service).Get(t.Context())
	if !errors.Is(err, endpoint.StatusError(http.StatusTemporaryRedirect)) {
		t.Errorf("got %v", err)
	}
}

func TestASecretInTheURLIsNotShown(t *testing.T) {
	e := endpointtest.Serve(t, "/keys?key=s3cret", time.Minute, http.NotFoundHandler())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Get(ended); err == nil || strings.Contains(fmt.Sprint(e, err), "s3cret") {
		t.Errorf("%s: got %v", e, err)
	}
}

func TestAnAnswerIsBounded(t *testing.T) {
	for size, fits := range map[int]bool{endpoint.MaxBytes: true, endpoint.MaxBytes + 1: false} {
		service := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", size)) })
		if _, err := endpointtest.Serve(t, "/", time.Minute, service).Get(t.Context()); (err == nil) != fits {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestHTTPSNeedsATrustedCertificateForTheHost(t *testing.T) {
	private, logger := certstest.NewAuthority(t), slog.New(slog.DiscardHandler)
	trust := &config.TLS{
		Trust:     config.Store{Certificates: string(private.TrustStore(certstest.PEM))},
		Protocols: []string{"TLSv1.3"}, VerifyHostName: true,
	}
	for name, c := range map[string]struct {
		server   *certstest.Identity
		settings *config.TLS
		trusted  bool
	}{
		"private authority":    {private.Issue("issuer"), trust, true},
		"another host":         {private.Issue("issuer", "other.invalid"), trust, false},
		"another authority":    {certstest.NewAuthority(t).Issue("issuer"), trust, false},
		"system's authorities": {private.Issue("issuer"), nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			server.TLS, server.Config.ErrorLog = private.Config(c.server), slog.NewLogLogger(logger.Handler(), 0)
			server.StartTLS()
			defer server.Close()
			e, err := endpoint.Open(server.URL, c.settings, time.Minute, logger)
			if err != nil {
				t.Fatal(err)
			}
			defer e.Close()
			if _, err := e.Get(t.Context()); (err == nil) != c.trusted {
				t.Errorf("got %v", err)
			}
		})
	}
}
