// Package certs turns Kafka's key and trust stores into TLS configurations that follow their files, and certificates
// into principals.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// pollInterval is how often the files are read. Reading, unlike a watch, sees through swapped symlinks and mounts.
const pollInterval = time.Second

// A Source is one end of TLS connections. New connections get what its files hold now; open ones are left alone.
type Source struct {
	logger  *slog.Logger
	serves  bool
	current atomic.Pointer[material]
	stop    context.CancelFunc
	polling sync.WaitGroup

	mu     sync.Mutex
	policy policy
	keys   *watched[[]tls.Certificate]
	trust  *watched[*x509.CertPool]
}

// material is what a handshake needs. It never changes.
type material struct {
	config         *tls.Config
	verifyHostName bool
}

// Open reads the stores of one who dials, which may have no key. The caller closes the source.
func Open(settings *config.TLS, logger *slog.Logger) (*Source, error) {
	return (&Source{logger: logger}).open(settings)
}

// OpenServer is Open for a listener, which must have a key.
func OpenServer(settings *config.TLS, logger *slog.Logger) (*Source, error) {
	return (&Source{logger: logger, serves: true}).open(settings)
}

func (s *Source) open(settings *config.TLS) (*Source, error) {
	if err := s.Reconfigure(settings); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.polling.Go(func() { s.poll(ctx) })
	return s, nil
}

// Reconfigure reads the stores of other settings. After an error the source is as it was.
func (s *Source) Reconfigure(settings *config.TLS) error {
	if s.serves && !settings.Key.IsSet() {
		return errors.New("a TLS listener needs a certificate: set ssl.keystore.location, or ssl.keystore.key and " +
			"ssl.keystore.certificate.chain")
	}
	policy, policyErr := newPolicy(settings, s.logger)
	keys, keysErr := watch("ssl.keystore", settings.Key, readKeys)
	trust, trustErr := watch("ssl.truststore", settings.Trust, readTrust)
	if err := errors.Join(policyErr, keysErr, trustErr); err != nil {
		return err
	}
	if err := checkDates(keys.value); err != nil {
		s.logger.Warn("Others will refuse this certificate", "file", settings.Key.Location, "reason", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy, s.keys, s.trust = policy, keys, trust
	s.publishLocked()
	return nil
}

func (s *Source) poll(ctx context.Context) {
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ticks:
			s.reload()
		case <-ctx.Done():
			return
		}
	}
}

// reload takes each store on its own, so that a bad key store cannot keep an authority trusted.
func (s *Source) reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	newKeys := s.keys.reload(s.logger, checkDates)
	newTrust := s.trust.reload(s.logger, func(*x509.CertPool) error { return nil })
	if newKeys || newTrust {
		s.publishLocked()
	}
}

func (s *Source) publishLocked() {
	s.current.Store(&material{verifyHostName: s.policy.verifyHostName, config: &tls.Config{
		Certificates: s.keys.value,
		RootCAs:      s.trust.value,
		ClientCAs:    s.trust.value,
		ClientAuth:   s.policy.clientAuth,
		MinVersion:   s.policy.oldest,
		MaxVersion:   s.policy.newest,
		CipherSuites: s.policy.suites,
		// Connections last for hours, so resuming saves little, and a ticket could outlive a removed authority.
		SessionTicketsDisabled: true,
		// Small first records help a browser to start drawing. Here a frame is of use only when whole.
		DynamicRecordSizingDisabled: true,
	}})
}

// Server returns a listener's configuration, which follows the source.
func (s *Source) Server() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return s.current.Load().config, nil
	}}
}

// Client returns the configuration for one connection to a host. It does not follow the source.
func (s *Source) Client(host string) *tls.Config {
	current := s.current.Load()
	client := current.config.Clone()
	client.ServerName = host
	// crypto/tls can neither check a chain without the name nor take the name from the subject, as Java does.
	client.InsecureSkipVerify = true
	client.VerifyConnection = func(state tls.ConnectionState) error {
		if err := current.verifyServer(host, state.PeerCertificates); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return client
}

// Expiry is when the first certificate in the key store's chains runs out. It is zero without a key store.
func (s *Source) Expiry() (first time.Time) {
	for _, own := range s.current.Load().config.Certificates {
		for _, certificate := range parseCertificates(own.Certificate) {
			if first.IsZero() || certificate.NotAfter.Before(first) {
				first = certificate.NotAfter
			}
		}
	}
	return first
}

// Close stops following the files.
func (s *Source) Close() {
	s.stop()
	s.polling.Wait()
}
