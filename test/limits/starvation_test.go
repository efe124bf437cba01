package limits_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

// rounds is how often a well-behaved client must get through while the others misbehave.
const rounds = 10

// A nuisance is a kind of client. It behaves so until its connection ends, and then comes back.
type nuisance struct {
	name    string
	clients int
	behave  func(net.Conn)
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// trickling sends a start, and then a byte at a time.
func trickling(start []byte) func(net.Conn) {
	return func(conn net.Conn) {
		for _, err := conn.Write(start); err == nil; _, err = conn.Write([]byte{'x'}) {
			pace()
			pace()
		}
	}
}

// deaf sends requests without end, and reads nothing.
func deaf(request []byte) func(net.Conn) {
	many := bytes.Repeat(request, 100)
	return func(conn net.Conn) {
		for err := error(nil); err == nil; {
			_, err = conn.Write(many)
		}
	}
}

func flooding(request []byte) func(net.Conn) {
	return func(conn net.Conn) {
		go deaf(request)(conn)
		silent(conn)
	}
}

// pester returns once each client has connected. They go on until the test ends.
func (n nuisance) pester(t *testing.T, address string, secure *tls.Config) {
	var arrived, left sync.WaitGroup
	t.Cleanup(left.Wait)
	arrived.Add(n.clients)
	for range n.clients {
		left.Go(func() {
			for arrive := sync.OnceFunc(arrived.Done); t.Context().Err() == nil; pace() {
				socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
				if arrive(); err != nil {
					continue
				}
				conn, stop := socket, context.AfterFunc(t.Context(), func() { _ = socket.Close() })
				if secure != nil {
					conn = tls.Client(socket, secure)
				}
				n.behave(conn)
				stop()
				_ = socket.Close()
			}
		})
	}
	arrived.Wait()
}

func kafkaNuisances() []nuisance {
	announced := func(size, sent int) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(size)), make([]byte, sent)...)
	}
	versions, metadata := frameOf(&kmsg.ApiVersionsRequest{}), frameOf(&kmsg.MetadataRequest{Version: 9})
	return []nuisance{
		{"silent", 1000, silent},
		{"a byte at a time of a large request", 500, trickling(announced(4_000_000, 0))},
		{"a byte at a time of a small request", 1200, trickling(announced(100_000, 0))},
		{"stalled halfway", 48, trickling(announced(4_000_000, 2_000_000))},
		{"never reading", 16, deaf(versions)},
		{"flooding", 16, flooding(metadata)},
		{"reconnecting", 100, func(net.Conn) {}},
	}
}

func TestNoKindOfClientStarvesTheOthers(t *testing.T) {
	authority := certstest.NewAuthority(t)
	stores, trusting := broker.Pairs(authority.Settings(certstest.PEM, authority.Issue("broker"))), authority.Config()
	trusting.ServerName = "localhost"
	for _, listener := range []struct {
		name, protocol string
		secure         *tls.Config // of the nuisances
		login          []kgo.Opt
	}{
		{"plaintext", "PLAINTEXT", nil, nil},
		{"TLS", "SSL", trusting, []kgo.Opt{kgo.DialTLSConfig(trusting)}},
		{"TLS without a handshake", "SSL", nil, []kgo.Opt{kgo.DialTLSConfig(trusting)}},
		{"SASL without a login", "SASL_PLAINTEXT", nil, []kgo.Opt{kgo.SASL(plain.Auth{User: "calm", Pass: "secret"}.AsMechanism())}},
	} {
		for _, n := range kafkaNuisances() {
			t.Run(listener.name+"/"+n.name, func(t *testing.T) {
				h, address := newHeld(t), broker.FreeAddress(t)
				h.Overrides = slices.Concat(h.Overrides, stores, []string{
					fmt.Sprintf("listeners=CLIENT://%s,INTERNAL://%s", address, h.Address), "inter.broker.listener.name=INTERNAL",
					"listener.security.protocol.map=INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,CLIENT:" + listener.protocol,
					"sasl.enabled.mechanisms=PLAIN", "klamm.sasl.allow.plaintext.secrets=true", "listener.name.client.plain." +
						`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_calm="secret";`,
				})
				h.start(address, listener.login...)
				n.pester(t, address, listener.secure)
				for range rounds {
					h.serves(t)
					pace()
				}
				newcomer := broker.Client(t, address, append(listener.login, kgo.DefaultProduceTopic(target))...)
				broker.Must(t, newcomer.ProduceSync(broker.Context(t), kgo.StringRecord("new")).FirstErr())
				t.Logf("peak: %d MiB", h.lives(t))
			})
		}
	}
}

func TestNoKindOfHTTPClientStarvesAProbe(t *testing.T) {
	const head = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n"
	for _, n := range []nuisance{
		{"silent", 1000, silent},
		{"a byte at a time of a header", 1000, trickling([]byte(head + "Slow: "))},
		{"a byte at a time of a body", 300, trickling([]byte(head + "Content-Length: 100000\r\n\r\n"))},
		{"never reading", 200, deaf([]byte(head + "\r\n"))},
		{"flooding", 16, flooding([]byte(head + "\r\n"))},
	} {
		t.Run(n.name, func(t *testing.T) {
			address := broker.FreeAddress(t)
			h := startHeld(t, "klamm.http.listener="+address)
			n.pester(t, address, nil)
			probe := http.Client{Timeout: broker.Patience / 3, Transport: &http.Transport{DisableKeepAlives: true}}
			for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
				// On a loaded machine the probe itself can be slower than a full listener allows.
				broker.Await(t, path, func() bool {
					reply, err := probe.Get("http://" + address + path)
					return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
				})
				h.serves(t)
			}
			t.Logf("peak: %d MiB", h.lives(t))
		})
	}
}
