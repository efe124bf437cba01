package client_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(ctx context.Context, address string, role client.Role, pairs ...string) (*client.Client, error) {
	properties := must(client.LoadProperties("", append(pairs, "bootstrap.servers="+address)))
	return client.Connect(ctx, client.Config{
		Properties: properties, Role: role, Timeout: time.Minute, Warnings: io.Discard,
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// refusingAddress is the near end of a connection: nothing listens on it, and no other test can take it.
func refusingAddress(t *testing.T) string {
	conn := must(net.Dial("tcp", listen(t).Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func TestOneBootstrapServerIsEnough(t *testing.T) {
	dead, silent := refusingAddress(t), listen(t).Addr().String()
	_, err := connect(t.Context(), dead, 0)
	wantError(t, err, "no broker answers at "+dead, "--bootstrap-server")

	cluster, err := connect(t.Context(), dead+", "+silent+",PLAINTEXT://"+nodetest.Start(t).Address, 0)
	if err != nil {
		t.Fatal(err)
	}
	cluster.Close()
}

func TestSilentBootstrapServerTimesOut(t *testing.T) {
	_, err := client.Connect(t.Context(), client.Config{
		Properties: client.Properties{"bootstrap.servers": listen(t).Addr().String()}, Timeout: 50 * time.Millisecond,
	})
	wantError(t, err, "silent for 50ms")
}

func TestWrongAdvertisedAddressIsNamed(t *testing.T) {
	wrong := map[string]string{"refused": refusingAddress(t), "another cluster": nodetest.Start(t).Address}
	for cause, address := range wrong {
		_, err := connect(t.Context(), nodetest.Start(t, "advertised.listeners=PLAINTEXT://"+address).Address, 0)
		wantError(t, err, address, cause, "advertised.listeners")
	}
}

func TestNothingWaitsForEverOnAStoppedBroker(t *testing.T) {
	var cluster *client.Client
	if !t.Run("until the node stops", func(t *testing.T) {
		cluster = must(connect(t.Context(), nodetest.Start(t).Address, client.Produces, "delivery.timeout.ms=200"))
		must(cluster.PartitionsForWriting(t.Context(), "orders"))
		must(cluster.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).First())
	}) {
		return
	}
	defer cluster.Close()
	delivery := cluster.StartDelivery(t.Context())
	defer delivery.Stop()
	cluster.Produce(delivery.Context(), &kgo.Record{Topic: "orders"}, delivery.Settle)
	wantError(t, delivery.Flush(), "no record was acknowledged for 200ms")

	cluster.AddConsumeTopics("orders")
	if _, err := cluster.Poll(t.Context(), 0, 50*time.Millisecond); !errors.Is(err, client.ErrIdle) {
		t.Errorf("polling: %v", err)
	}
}

// selfSigned returns a certificate for 127.0.0.1 and its key, as PEM.
func selfSigned() (certificate, key string) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	return encode("CERTIFICATE", signed), encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func relay(front net.Listener, target string) {
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	for {
		outer, err := front.Accept()
		if err != nil {
			return
		}
		if inner, err := net.Dial("tcp", target); err == nil {
			go pipe(inner, outer)
			go pipe(outer, inner)
		}
	}
}

func TestMutualTLS(t *testing.T) {
	certificate, key := selfSigned()
	front := tls.NewListener(listen(t), &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(certificate), []byte(key)))},
		ClientAuth:   tls.RequireAnyClientCert,
	})
	address := front.Addr().String()
	go relay(front, nodetest.Start(t, "advertised.listeners=PLAINTEXT://"+address).Address)

	// A properties file hands over PEM on one line.
	pairs := []string{
		"security.protocol=SSL", "ssl.keystore.key=" + strings.ReplaceAll(key, "\n", " "),
		"ssl.keystore.certificate.chain=" + strings.ReplaceAll(certificate, "\n", ""),
	}
	_, err := connect(t.Context(), address, 0, pairs...)
	wantError(t, err, "unknown authority")

	cluster, err := connect(t.Context(), address, 0, append(pairs, "ssl.truststore.certificates="+certificate)...)
	if err != nil {
		t.Fatal(err)
	}
	cluster.Close()
}
