package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/web/profiles"
)

// The requests go straight to the handler, and no socket is opened.
func TestWhoMayTakeProfiles(t *testing.T) {
	const local, far, served = "127.0.0.1:1", "192.0.2.1:1", "200 goroutine profile"
	bare := Access{Guard: auth.NewGuard(nil, nil, nil), HTTP: config.HTTP{Open: true}}
	secured := Access{
		HTTP:      config.HTTP{NeedsLogin: true, Open: true},
		Guard:     auth.NewGuard(acl.New(func() *meta.Image { return nil }, false), []auth.Principal{auth.User("admin")}, nil),
		Passwords: []sasl.PasswordChecker{sasl.NewPlain(map[string]string{"user_admin": "a", "user_app": "a"})},
	}
	for name, c := range map[string]struct {
		access                                Access
		origin, profile, from, user, by, want string
	}{
		"from this machine":   {bare, "http://localhost:9644", "goroutine?debug=1", local, "", "", served},
		"by IPv6":             {bare, "http://[::1]:9644", "goroutine?debug=1", local, "", "none", served},
		"from another":        {bare, "http://localhost", "goroutine", far, "", "", "403 without a login"},
		"by a name of a page": {bare, "http://page.example", "goroutine", local, "", "", "403 without a login"},
		"by another site":     {bare, "http://localhost", "profile", local, "", "cross-site", "403 another site"},
		"the command line":    {bare, "http://localhost", "cmdline", local, "", "", "404"},
		"for too long":        {bare, "http://localhost", "profile?seconds=51", local, "", "", "400 seconds must be"},
		"without a login":     {secured, "http://localhost", "goroutine", local, "", "", "401"},
		"without the right":   {secured, "https://n", "goroutine", far, "app", "", "403 this needs Alter"},
		"by an administrator": {secured, "https://n", "goroutine?debug=1", far, "admin", "", served},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, c.origin+"/debug/pprof/"+c.profile, nil), httptest.NewRecorder()
		request.RemoteAddr = c.from
		request.Header.Set("Sec-Fetch-Site", c.by)
		if c.user != "" {
			request.SetBasicAuth(c.user, "a")
		}
		routes(Options{Access: c.access, Profiles: profiles.Serve, Logger: slog.New(slog.DiscardHandler)}).ServeHTTP(reply, request)
		if got := fmt.Sprint(reply.Code, " ", reply.Body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %.80q, want %q", name, got, c.want)
		}
	}
}
