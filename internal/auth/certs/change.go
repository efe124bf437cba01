package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
)

// CheckChange says why a running node should not take other stores, if it should not.
func CheckChange(change config.StoreChange) error {
	keys, keysErr := watch("ssl.keystore", change.New.Key, readKeys)
	trust, trustErr := watch("ssl.truststore", change.New.Trust, readTrust)
	if err := errors.Join(keysErr, trustErr); err != nil || len(keys.value) == 0 {
		return err
	}
	if err := checkDates(keys.value); err != nil {
		return err
	}
	// The old file may be gone, or hold the new store already.
	if old, err := watch("ssl.keystore", change.Old.Key, readKeys); err == nil && len(old.value) > 0 {
		if err := checkNames(chainOf(old.value)[0], chainOf(keys.value)[0], change.New); err != nil {
			return err
		}
	}
	if !change.BetweenNodes {
		return nil
	}
	// Other nodes are taken to trust what this one does, and to have certificates like its own.
	pools := []*x509.CertPool{trust.value}
	if old, err := watch("ssl.truststore", change.Old.Trust, readTrust); err == nil {
		pools = append(pools, old.value)
	}
	return checkTrusted(chainOf(keys.value), pools)
}

func chainOf(keys []tls.Certificate) []*x509.Certificate {
	return parseCertificates(keys[0].Certificate)
}

func checkNames(old, next *x509.Certificate, settings *config.TLS) error {
	if !settings.AllowNewSubject && old.Subject.String() != next.Subject.String() {
		return errors.New("the certificate has another subject, which needs ssl.allow.dn.changes=true")
	}
	kept := alternativeNames(next)
	if !settings.AllowFewerNames &&
		slices.ContainsFunc(alternativeNames(old), func(name string) bool { return !slices.Contains(kept, name) }) {
		return errors.New("the certificate drops a host name or an address, which needs ssl.allow.san.changes=true")
	}
	return nil
}

func alternativeNames(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		names = append(names, address.String())
	}
	return names
}

func checkTrusted(chain []*x509.Certificate, pools []*x509.CertPool) error {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	for _, options.Roots = range pools {
		if _, err := chain[0].Verify(options); err != nil {
			return fmt.Errorf("nodes would not trust each other; first add the new authority to every trust store, "+
				"then change the keys, then remove the old authority: %w", err)
		}
	}
	return nil
}
