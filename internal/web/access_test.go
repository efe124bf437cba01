package web

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

type trail []string

func (*trail) Wants(kind auth.EventKind) bool { return kind <= auth.LoginFailed }
func (a *trail) Record(e auth.Event) {
	*a = append(*a, fmt.Sprint(e.Who.Principal, " ", e.Who.Address, " ", e.API, " ", e.Action.Name+e.Reason))
}

func TestWhoMayReadWhat(t *testing.T) {
	const local, far = "127.0.0.1:1", "192.0.2.1:1"
	login, open := config.HTTP{NeedsLogin: true}, config.HTTP{NeedsLogin: true, Open: true}
	for name, c := range map[string]struct {
		settings             config.HTTP
		url, from, user      string
		wantReply, wantEvent string
	}{
		"no login":            {login, "http://n/metrics", local, "", "401 log in", ""},
		"on loopback":         {login, "http://n/metrics", local, "admin:hunter2", "200 page", ""},
		"over TLS":            {login, "https://n/metrics", far, "admin:hunter2", "200 page", ""},
		"declared open":       {open, "http://n/metrics", far, "", "200 page", ""},
		"health":              {login, "http://n/healthz", far, "", "200 ok", ""},
		"readiness":           {login, "http://n/readyz", far, "", "503 not ready", ""},
		"readiness of a user": {login, "https://n/readyz", far, "app:hunter2", "503 not ready", ""},
		"readiness of admin":  {login, "https://n/readyz", far, "admin:hunter2", "503 orders-0", ""},
		"in the clear": {login, "http://n/metrics", far, "admin:hunter2", "403 credentials from other hosts",
			"User:ANONYMOUS 192.0.2.1 GET /metrics credentials from other hosts"},
		"wrong password": {login, "https://n/metrics", far, "admin:hunter3", "401 the credentials are invalid",
			"User:admin 192.0.2.1 GET /metrics the password is wrong"},
		"no rights": {login, "https://n/metrics", far, "app:hunter2", "403 this needs Describe",
			"User:app 192.0.2.1 GET /metrics kafka-cluster"},
		"ACLs without logins": {config.HTTP{}, "http://n/metrics", local, "", "403 this needs Describe",
			"User:ANONYMOUS 127.0.0.1 GET /metrics kafka-cluster"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var events trail
			var log strings.Builder
			noACLs := acl.New(func() *meta.Image { return nil }, false)
			handler := routes(Options{
				WriteMetrics: func(w io.Writer, _ Visible) { fmt.Fprint(w, "page") },
				Ready:        func() error { return errors.New("orders-0 is out of sync") },
				Logger:       slog.New(slog.NewTextHandler(&log, nil)),
				Access: Access{
					HTTP: c.settings, Guard: auth.NewGuard(noACLs, []auth.Principal{auth.User("admin")}, &events),
					Passwords: []sasl.PasswordChecker{
						sasl.NewPlain(map[string]string{"user_admin": "hunter2", "user_app": "hunter2"}),
					},
					Failed: func() {},
				},
			})
			request, reply := httptest.NewRequest(http.MethodGet, c.url, nil), httptest.NewRecorder()
			request.RemoteAddr = c.from
			if user, password, ok := strings.Cut(c.user, ":"); ok {
				request.SetBasicAuth(user, password)
			}
			handler.ServeHTTP(reply, request)
			got, event := fmt.Sprint(reply.Code, " ", reply.Body), strings.Join(events, "\n")
			if !strings.HasPrefix(got, c.wantReply) || !strings.HasPrefix(event, c.wantEvent) || (event == "") != (c.wantEvent == "") {
				t.Errorf("%s: got %q and the event %q, want %q and %q", name, got, event, c.wantReply, c.wantEvent)
			}
			if strings.Contains(got+event+log.String(), "hunter") {
				t.Errorf("%s: a password is shown: %s %s %s", name, got, event, &log)
			}
		})
	}
}
