package dial

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/config"
)

// secureAgainst runs Secure with a server on the other end of a pipe.
func secureAgainst(t *testing.T, d *Dialer, serve func(net.Conn)) error {
	near, far := net.Pipe()
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	go serve(far)
	_, err := d.Secure(t.Context(), near, "localhost:9092")
	return err
}

func answering(reply []byte) func(net.Conn) {
	return func(socket net.Conn) {
		go func() { _, _ = io.Copy(io.Discard, socket) }()
		_, _ = socket.Write(reply)
	}
}

func handshakeReply(reply kmsg.SASLHandshakeResponse) []byte {
	body := reply.AppendTo(make([]byte, 4))
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func trusting(t *testing.T, authority certstest.Authority) *Dialer {
	d, err := New(config.PeerSecurity{TLS: &config.TLS{
		Trust: config.Store{Certificates: string(authority.TrustStore(certstest.PEM))}, VerifyHostName: true,
	}}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func withPassword() *Dialer {
	return &Dialer{mechanism: plain.Auth{User: "u", Pass: "p"}.AsMechanism()}
}

func TestAMismatchedListenerIsARefusalWithARemedy(t *testing.T) {
	foreign := certstest.NewAuthority(t)
	encrypting := trusting(t, certstest.NewAuthority(t))
	for remedy, c := range map[string]struct {
		dialer *Dialer
		serve  func(net.Conn)
	}{
		"listener is SSL or SASL_SSL": {encrypting, answering([]byte("HTTP/1.1 400"))},
		"ssl.truststore": {encrypting, func(socket net.Conn) {
			_ = tls.Server(socket, foreign.Config(foreign.Issue("server"))).Handshake()
		}},
		"listener needs TLS": {withPassword(), answering([]byte{21, 3, 3, 0, 2, 2, 10})},
		`takes ["GSSAPI"]`: {withPassword(), answering(handshakeReply(kmsg.SASLHandshakeResponse{
			ErrorCode: kerr.UnsupportedSaslMechanism.Code, SupportedMechanisms: []string{"GSSAPI"},
		}))},
	} {
		if err := secureAgainst(t, c.dialer, c.serve); !IsRefusal(err) || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want a refusal with %q", err, remedy)
		}
	}
}

func TestAFrozenNodeIsGivenUpAsSoonAsWithoutSecurity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, d := range []*Dialer{trusting(t, certstest.NewAuthority(t)), withPassword()} {
			began := time.Now()
			err := secureAgainst(t, d, func(net.Conn) {})
			if !errors.Is(err, os.ErrDeadlineExceeded) || IsRefusal(err) || time.Since(began) != patience {
				t.Errorf("got %v after %s", err, time.Since(began))
			}
		}
	})
}

func TestAnIssuerThatIsDownDoesNotPassForADeadNode(t *testing.T) {
	d := &Dialer{mechanism: plain.Plain(func(context.Context) (plain.Auth, error) {
		return plain.Auth{}, os.NewSyscallError("connect", syscall.ECONNREFUSED)
	})}
	err := secureAgainst(t, d, answering(handshakeReply(kmsg.SASLHandshakeResponse{})))
	if !IsRefusal(err) || errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

func FuzzALoginNeedsTwoSoundReplies(f *testing.F) {
	accepted := (&kmsg.SASLAuthenticateResponse{Version: loginVersion}).AppendTo(make([]byte, 4))
	sound := slices.Concat(handshakeReply(kmsg.SASLHandshakeResponse{}), binary.BigEndian.AppendUint32(nil, uint32(len(accepted))), accepted)
	f.Add(sound)
	f.Add(handshakeReply(kmsg.SASLHandshakeResponse{ErrorCode: kerr.UnsupportedSaslMechanism.Code, SupportedMechanisms: []string{"A"}}))
	f.Fuzz(func(t *testing.T, replies []byte) {
		err := logIn(t.Context(), recording{replies: bytes.NewReader(replies)}, withPassword().mechanism, "host:9092")
		if err == nil && len(replies) < len(sound) || err != nil && bytes.Equal(replies, sound) {
			t.Fatalf("got %v", err)
		}
	})
}

// recording is a connection that answers from memory.
type recording struct {
	net.Conn
	replies io.Reader
}

func (r recording) Read(into []byte) (int, error) { return r.replies.Read(into) }
func (recording) Write(data []byte) (int, error)  { return len(data), nil }
func (recording) SetDeadline(time.Time) error     { return nil }
