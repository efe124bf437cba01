package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/config"
)

// end is a source with its files and its log.
type end struct {
	*Source
	settings config.TLS
	log      sharedLog
}

// sharedLog is read while the source still polls.
type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newEnd(t *testing.T, trusted certstest.Authority, own *certstest.Identity, change func(*config.TLS)) *end {
	t.Helper()
	files := trusted.Settings(certstest.PEM, own)
	e := &end{settings: config.TLS{
		Key:   config.Store{Location: files["ssl.keystore.location"]},
		Trust: config.Store{Location: files["ssl.truststore.location"]}, VerifyHostName: true, ClientAuth: "required",
	}}
	if change != nil {
		change(&e.settings)
	}
	e.Source = must(Open(&e.settings, slog.New(slog.NewTextHandler(&e.log, nil))))
	t.Cleanup(e.Close)
	return e
}

// handshake returns what the client saw, and what went wrong at either end.
func handshake(server, client *tls.Config) (tls.ConnectionState, error) {
	near, far := net.Pipe()
	var serverErr error
	var serving sync.WaitGroup
	serving.Go(func() {
		_, serverErr = tls.Server(&buffered{Conn: far}, server).Write([]byte{1})
	})
	socket := tls.Client(&buffered{Conn: near}, client)
	_, err := io.ReadFull(socket, make([]byte, 1))
	serving.Wait()
	return socket.ConnectionState(), errors.Join(err, serverErr, near.Close(), far.Close())
}

// buffered gives a pipe the buffer of a socket, since both ends write at once when one refuses the other.
type buffered struct {
	net.Conn
	sent chan struct{}
}

func (l *buffered) Write(data []byte) (int, error) {
	before, sent, copied := l.sent, make(chan struct{}), bytes.Clone(data)
	l.sent = sent
	go func() {
		defer close(sent)
		if before != nil {
			<-before
		}
		_, _ = l.Conn.Write(copied) // the reader reports what is missing
	}()
	return len(data), nil
}

func wantServedAs(t *testing.T, server *tls.Config, client *end, name string) {
	t.Helper()
	state, err := handshake(server, client.Client("localhost"))
	if err != nil || state.PeerCertificates[0].Subject.CommonName != name {
		t.Fatalf("got %v; want the certificate of %s", err, name)
	}
}

func awaitReload() {
	time.Sleep(2 * pollInterval)
	synctest.Wait()
}

func TestAReplacedStoreIsUsedAndABadOneIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := certstest.NewAuthority(t)
		server, client := newEnd(t, authority, authority.Issue("old"), nil), newEnd(t, authority, authority.Issue("c"), nil)
		listener, path, next := server.Server(), server.settings.Key.Location, authority.Issue("new")
		expired := authority.Sign(&x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now()})
		for i, spoil := range []func(){
			func() { certstest.Replace(t, path, next.KeyStore(certstest.PEM)[:500]) },
			func() { certstest.Replace(t, path, expired.KeyStore(certstest.PEM)) },
			func() { _ = os.Remove(path) },
		} {
			spoil()
			awaitReload()
			awaitReload()
			wantServedAs(t, listener, client, "old")
			if warnings := strings.Count(server.log.String(), "level=WARN"); warnings != i+1 {
				t.Fatalf("after %d bad files the log is:\n%s", i+1, &server.log)
			}
		}
		renewed := authority.Issue("new")
		certstest.Replace(t, path, renewed.KeyStore(certstest.PEM))
		awaitReload()
		wantServedAs(t, listener, client, "new")
		if got, want := server.Expiry(), authority.Chain[0].NotAfter; !got.Equal(want) {
			t.Errorf("the expiry is %s, want the authority's, %s", got, want)
		}
	})
}

func TestACertificateThatComesEarlyWaitsForItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := certstest.NewAuthority(t)
		server := newEnd(t, authority, authority.Issue("old"), nil)
		before := server.Expiry()
		early := authority.Sign(&x509.Certificate{
			NotBefore: time.Now().Add(time.Minute), NotAfter: time.Now().Add(time.Hour),
		})
		certstest.Replace(t, server.settings.Key.Location, early.KeyStore(certstest.PEM))
		awaitReload()
		waiting := server.Expiry()
		time.Sleep(time.Minute)
		synctest.Wait()
		if !waiting.Equal(before) || !server.Expiry().Equal(early.Chain[0].NotAfter) ||
			strings.Count(server.log.String(), "level=WARN") != 1 {
			t.Errorf("the expiry went from %s by %s to %s:\n%s", before, waiting, server.Expiry(), &server.log)
		}
	})
}

func TestATrustStoreThatIsStillGrowingIsNotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority, added := certstest.NewAuthority(t), certstest.NewAuthority(t)
		server, client := newEnd(t, authority, authority.Issue("s"), nil), newEnd(t, authority, authority.Issue("c"), nil)
		for _, content := range [][]byte{added.TrustStore(certstest.PEM), added.TrustStore(certstest.PEM, authority)} {
			certstest.Replace(t, server.settings.Trust.Location, content)
			time.Sleep(pollInterval)
			synctest.Wait()
			wantServedAs(t, server.Server(), client, "s")
		}
	})
}

func TestASwappedSymlinkIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority, data := certstest.NewAuthority(t), filepath.Join(t.TempDir(), "..data")
		mount := func(name string) { // as Kubernetes does
			directory := filepath.Dir(authority.Settings(certstest.PEM, authority.Issue(name))["ssl.keystore.location"])
			must(0, errors.Join(os.Symlink(directory, data+"_tmp"), os.Rename(data+"_tmp", data)))
		}
		mount("old")
		server := newEnd(t, authority, nil, func(s *config.TLS) { s.Key.Location = filepath.Join(data, "keystore") })
		mount("new")
		awaitReload()
		wantServedAs(t, server.Server(), newEnd(t, authority, authority.Issue("c"), nil), "new")
	})
}

func TestARemovedAuthorityEndsAtOnceEvenBesideABadKeyStore(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		synctest.Test(t, func(t *testing.T) {
			authority := certstest.NewAuthority(t)
			server, resuming := newEnd(t, authority, authority.Issue("s"), nil), authority.Config(authority.Issue("c"))
			resuming.ServerName, resuming.MaxVersion = "localhost", version
			resuming.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			listener := server.Server()
			must(handshake(listener, resuming))
			certstest.Replace(t, server.settings.Key.Location, nil)
			certstest.Replace(t, server.settings.Trust.Location, certstest.NewAuthority(t).TrustStore(certstest.PEM))
			awaitReload()
			_, err := handshake(listener, resuming)
			wantError(t, err, "certificate")
			_, err = handshake(authority.Config(authority.Issue("other")), server.Client("localhost"))
			wantError(t, err, "unknown authority")
		})
	}
}

func TestAFailedReconfigurationChangesNothing(t *testing.T) {
	authority := certstest.NewAuthority(t)
	server, client := newEnd(t, authority, authority.Issue("old"), nil), newEnd(t, authority, authority.Issue("c"), nil)
	next, own := server.settings, authority.Issue("new")
	next.Key = config.Store{PrivateKey: string(own.KeyPEM()), Certificates: string(own.ChainPEM())}
	broken := next
	broken.Trust.Location += ".missing"
	wantError(t, server.Reconfigure(&broken), "ssl.truststore.location", "no such file")
	wantServedAs(t, server.Server(), client, "old")
	must(0, server.Reconfigure(&next))
	wantServedAs(t, server.Server(), client, "new")

	_, err := OpenServer(&config.TLS{}, slog.New(slog.DiscardHandler))
	wantError(t, err, "ssl.keystore.location")
}

func TestServersAreVerifiedAsJavaDoes(t *testing.T) {
	authority := certstest.NewAuthority(t)
	subjectOnly := func() *x509.Certificate { return &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}} }
	limited := certstest.Authority{Identity: authority.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "limited"}, IsCA: true, BasicConstraintsValid: true,
		PermittedDNSDomains: []string{"example"},
	})}
	for name, c := range map[string]struct {
		server             *certstest.Identity
		checked, unchecked bool
	}{
		"its name":                 {authority.Intermediate().Issue("x", "broker"), true, true},
		"another name":             {authority.Issue("x", "other"), false, true},
		"only a subject":           {authority.Sign(subjectOnly()), true, true},
		"a subject beside a name":  {authority.Issue("broker", "other"), false, true},
		"a subject outside limits": {limited.Sign(subjectOnly()), false, true},
		"another authority":        {certstest.NewAuthority(t).Issue("x", "broker"), false, false},
	} {
		for check, want := range map[bool]bool{true: c.checked, false: c.unchecked} {
			client := newEnd(t, authority, nil, func(s *config.TLS) { s.VerifyHostName = check })
			if _, err := handshake(authority.Config(c.server), client.Client("broker")); (err == nil) != want {
				t.Errorf("%s, with the host check %t: got %v", name, check, err)
			}
		}
	}
}

func TestClientAuth(t *testing.T) {
	authority := certstest.NewAuthority(t)
	foreign := certstest.NewAuthority(t)
	stranger := authority.Config()
	stranger.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &foreign.Config(foreign.Issue("c")).Certificates[0], nil
	}
	clients := []*tls.Config{authority.Config(authority.Issue("c")), authority.Config(), stranger}
	for mode, want := range map[string][]bool{
		"none": {true, true, true}, "requested": {true, true, false}, "required": {true, false, false},
	} {
		server := newEnd(t, authority, authority.Issue("s"), func(s *config.TLS) { s.ClientAuth = mode })
		var got []bool
		for _, client := range clients {
			client.ServerName = "localhost"
			_, err := handshake(server.Server(), client)
			got = append(got, err == nil)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s admits the trusted, the nameless and the stranger: %v, want %v", mode, got, want)
		}
	}
}

func TestProtocolsAndSuites(t *testing.T) {
	const modern, older = "TLS_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	authority := certstest.NewAuthority(t)
	for _, c := range []struct{ protocols, suites, versions, warning string }{
		{"TLSv1.2 TLSv1.3", "", "TLS 1.2,TLS 1.3", ""},
		{"TLSv1.1 TLSv1.2", "", "TLS 1.2", ""},
		{"TLSv1.3", "", "TLS 1.3", ""},
		{"TLSv1.2 TLSv1.3", older, "TLS 1.2", ""},
		{"TLSv1.2 TLSv1.3", modern, "TLS 1.3", "cannot restrict TLS 1.3"},
		{"TLSv1.2", older + " TLS_RSA_WITH_RC4_128_SHA", "TLS 1.2", "RC4"},
	} {
		server := newEnd(t, authority, authority.Issue("s"), func(s *config.TLS) {
			s.Protocols, s.CipherSuites, s.ClientAuth = strings.Fields(c.protocols), strings.Fields(c.suites), "none"
		})
		var versions []string
		for version := uint16(tls.VersionTLS11); version <= tls.VersionTLS13; version++ {
			client := authority.Config()
			client.ServerName, client.MinVersion, client.MaxVersion = "localhost", version, version
			if state, err := handshake(server.Server(), client); err == nil {
				versions = append(versions, tls.VersionName(version))
				if suite := tls.CipherSuiteName(state.CipherSuite); strings.Contains(c.suites, older) && suite != older {
					t.Errorf("%+v: got the suite %s", c, suite)
				}
			}
		}
		log := server.log.String()
		if strings.Join(versions, ",") != c.versions || !strings.Contains(log, c.warning) ||
			(c.warning == "") != (log == "") {
			t.Errorf("%+v: got %q, and the log %q", c, versions, log)
		}
	}
	for _, unusable := range []config.TLS{
		{CipherSuites: []string{"TLS_DHE_RSA_WITH_AES_256_GCM_SHA384"}},
		{CipherSuites: []string{older}, Protocols: []string{"TLSv1.3"}},
		{Protocols: []string{"TLSv1.1"}},
	} {
		_, err := Open(&unusable, slog.New(slog.DiscardHandler))
		wantError(t, err, "ssl.enabled.protocols")
	}
}
