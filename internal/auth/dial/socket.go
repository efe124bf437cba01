package dial

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
)

// readAheadBytes lets several TLS records share a system call.
const readAheadBytes = 64 << 10

type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func newReadAhead(socket net.Conn) *readAhead {
	return &readAhead{socket, bufio.NewReaderSize(socket, readAheadBytes)}
}

func (r *readAhead) Read(into []byte) (int, error) { return r.reader.Read(into) }

// secureSocket explains errors on every call, since in TLS 1.3 a refused certificate shows only at the first read.
type secureSocket struct{ *tls.Conn }

func (s *secureSocket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	return n, explain(err)
}

func (s *secureSocket) Write(data []byte) (int, error) {
	n, err := s.Conn.Write(data)
	return n, explain(err)
}

// Close sends no closing alert, which could wait for a frozen node. Frames say where they end.
func (s *secureSocket) Close() error { return s.NetConn().Close() }

// A refusal is a failure that trying again will not mend until someone changes something.
type refusal struct {
	cause  error
	remedy string
}

func (r *refusal) Error() string { return fmt.Sprintf("%v; %s", r.cause, r.remedy) }
func (r *refusal) Unwrap() error { return r.cause }

// Refusal marks the error for packages that do not import this one.
func (*refusal) Refusal() {}

// IsRefusal reports whether an error already names its remedy.
func IsRefusal(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

// explain adds the remedy to an error of TLS, and leaves others alone.
func explain(err error) error {
	if err == nil {
		return nil
	}
	var (
		wrongHost  x509.HostnameError
		unverified *tls.CertificateVerificationError
		notTLS     tls.RecordHeaderError
		network    *net.OpError
	)
	switch {
	case errors.As(err, &wrongHost):
		return &refusal{err, "add that host to the certificate's subject alternative names, use an address that it has, " +
			"or leave ssl.endpoint.identification.algorithm empty"}
	case errors.As(err, &unverified):
		return &refusal{err, "the other end needs a current certificate for servers, from an authority in this end's " +
			"ssl.truststore"}
	case errors.As(err, &notTLS):
		return &refusal{err, "check that the other end's listener is SSL or SASL_SSL"}
	case errors.As(err, &network) && network.Op == "remote error": // an alert
		return &refusal{err, "check that this end's ssl.keystore has a current certificate for clients, from an " +
			"authority that the other end trusts, and that both share ssl.enabled.protocols and ssl.cipher.suites"}
	}
	return err
}
