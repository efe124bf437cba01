package apis_test

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node"
)

func TestMain(m *testing.M) {
	// The library's first summary starts a goroutine that never ends, and so must not be in a bubble.
	metrics.NewSet().NewSummaryExt("first", time.Minute, []float64{1})
	m.Run()
}

// PLAIN's tokens for the users of withLogins.
const (
	asAlice   = "\x00alice\x00alice-secret"
	asBob     = "\x00bob\x00bob-secret"
	asMallory = "\x00alice\x00guessed-secret"
)

// withLogins makes the first listener, LOGIN, demand SASL, beside a plaintext one. Only carol has SCRAM.
func withLogins(overrides ...string) []string {
	return slices.Concat([]string{
		"listeners=LOGIN://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "inter.broker.listener.name=PLAINTEXT",
		"listener.security.protocol.map=LOGIN:SASL_PLAINTEXT,PLAINTEXT:PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", "klamm.sasl.allow.plaintext.secrets=true",
		"listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required " +
			`user_alice="alice-secret" user_bob="bob-secret" user_carol="carol-secret";`,
		"klamm.first.users=SCRAM-SHA-256=[name=carol,password=carol-secret] " +
			"SCRAM-SHA-512=[name=carol,password=carol-secret]",
		"delegation.token.secret.key=token-key", "connection.failed.authentication.delay.ms=1",
		"klamm.http.listener=127.0.0.1:0", "klamm.http.metrics.open=true",
	}, overrides)
}

func handshake(mechanism string) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
}

func authenticate(token string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}
}

func (c *client) shakeHands(mechanism string) {
	c.Helper()
	wantCode(c, "SaslHandshake", ask[*kmsg.SASLHandshakeResponse](c, handshake(mechanism)).ErrorCode, nil)
}

// logIn returns how long the session lasts.
func (c *client) logIn(plainToken string) time.Duration {
	c.Helper()
	c.shakeHands("PLAIN")
	response := ask[*kmsg.SASLAuthenticateResponse](c, authenticate(plainToken))
	wantCode(c, "SaslAuthenticate", response.ErrorCode, nil)
	return time.Duration(response.SessionLifetimeMillis) * time.Millisecond
}

// converse runs one of franz-go's mechanisms to its end.
func (c *client) converse(mechanism sasl.Mechanism, send func(token []byte) []byte) {
	c.Helper()
	session, token, err := mechanism.Authenticate(c.Context(), "")
	for done := false; !done && err == nil; {
		done, token, err = session.Challenge(send(token))
	}
	must(c, err)
}

func (c *client) logInBy(mechanism sasl.Mechanism, version int16) (lifetime time.Duration) {
	c.Helper()
	c.shakeHands(mechanism.Name())
	c.converse(mechanism, func(token []byte) []byte {
		request := &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: token}
		response := ask[*kmsg.SASLAuthenticateResponse](c, request)
		wantCode(c, "SaslAuthenticate", response.ErrorCode, nil)
		lifetime = time.Duration(response.SessionLifetimeMillis) * time.Millisecond
		return response.SASLAuthBytes
	})
	return lifetime
}

// expectFailure sends a token that must end the connection, after a reply.
func (c *client) expectFailure(token string, code error, message string) {
	c.Helper()
	response := ask[*kmsg.SASLAuthenticateResponse](c, authenticate(token))
	wantCode(c, "SaslAuthenticate", response.ErrorCode, code)
	equal(c, "message", *response.ErrorMessage, message)
	c.expectClosed()
}

// expectServed asks for something that needs a login and no right.
func (c *client) expectServed(want error) {
	c.Helper()
	wantCode(c, "ListGroups", ask[*kmsg.ListGroupsResponse](c, new(kmsg.ListGroupsRequest)).ErrorCode, want)
}

// issueToken also shows who the connection is.
func (c *client) issueToken(life time.Duration) *kmsg.CreateDelegationTokenResponse {
	c.Helper()
	request := &kmsg.CreateDelegationTokenRequest{Version: 2, MaxLifetimeMillis: life.Milliseconds()}
	return ask[*kmsg.CreateDelegationTokenResponse](c, request)
}

// pipeListener is a listener for synctest, whose clock stands still while anything waits for a real socket.
type pipeListener struct {
	arriving chan net.Conn
	closed   chan struct{}
	close    func()
}

func newPipeListener() *pipeListener {
	closed := make(chan struct{})
	return &pipeListener{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arriving:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error { l.close(); return nil }

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9092} }

func (l *pipeListener) dial(t testing.TB) *client {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	l.arriving <- far
	return &client{TB: t, conn: lateDeadlines{near}}
}

// lateDeadlines lets a read find out that the other end has closed, as with a socket.
type lateDeadlines struct{ net.Conn }

func (c lateDeadlines) SetReadDeadline(deadline time.Time) error {
	_ = c.Conn.SetReadDeadline(deadline)
	return nil
}

// bubble is a node whose listeners are pipes, and whose time is synctest's.
type bubble struct {
	*testing.T
	listeners []*pipeListener

	mu  sync.Mutex
	log strings.Builder
}

func (b *bubble) Listen(string) (net.Listener, error) {
	b.listeners = append(b.listeners, newPipeListener())
	return b.listeners[len(b.listeners)-1], nil
}

func (*bubble) Dial(context.Context, string) (net.Conn, error) { return nil, io.ErrClosedPipe }

func (b *bubble) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *bubble) logged() string {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.String()
}

func (b *bubble) connect() *client { return b.listeners[0].dial(b.T) }

func inBubble(t *testing.T, overrides []string, test func(*bubble)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		overrides = append(withLogins(overrides...), "klamm.http.listener=", "log.dirs=/data")
		settings, err := config.Load(config.Input{Overrides: overrides})
		must(t, err)
		b := &bubble{T: t}
		started, err := node.Start(t.Context(), node.Options{Settings: settings, Files: memdisk.New(), Network: b, Log: b})
		must(t, err)
		defer func() { must(t, started.Close()) }()
		test(b)
	})
}
