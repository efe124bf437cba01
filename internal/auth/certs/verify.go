package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// errNotYetValid is the one fault of a store that time mends.
var errNotYetValid = errors.New("is not valid before")

func checkDates(keys []tls.Certificate) error {
	for _, key := range keys {
		switch now, leaf := time.Now(), key.Leaf; {
		case now.After(leaf.NotAfter):
			return fmt.Errorf("the certificate %q expired at %s", leaf.Subject, leaf.NotAfter.Format(time.RFC3339))
		case now.Before(leaf.NotBefore):
			return fmt.Errorf("the certificate %q %w %s", leaf.Subject, errNotYetValid, leaf.NotBefore.Format(time.RFC3339))
		}
	}
	return nil
}

func (m *material) verifyServer(host string, presented []*x509.Certificate) error {
	options := x509.VerifyOptions{Roots: m.config.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range presented[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := presented[0].Verify(options)
	if err != nil || !m.verifyHostName {
		return err
	}
	// Java takes the common name for a certificate's host if it names no other, and many clusters rely on that.
	leaf := *presented[0]
	if len(leaf.DNSNames) == 0 && !slices.ContainsFunc(chains[0], limitsNames) {
		leaf.DNSNames = []string{leaf.Subject.CommonName}
	}
	return leaf.VerifyHostname(host)
}

// limitsNames is true of an authority whose limits a common name would get around.
func limitsNames(authority *x509.Certificate) bool {
	return len(authority.PermittedDNSDomains)+len(authority.ExcludedDNSDomains) > 0
}
