package certs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
)

// policy is the part of a configuration that is in no store.
type policy struct {
	oldest, newest uint16
	suites         []uint16 // of TLS 1.2; nil for Go's choice
	clientAuth     tls.ClientAuthType
	verifyHostName bool
}

func newPolicy(settings *config.TLS, logger *slog.Logger) (policy, error) {
	p := policy{oldest: tls.VersionTLS12, newest: tls.VersionTLS13, verifyHostName: settings.VerifyHostName}
	switch settings.ClientAuth {
	case "required":
		p.clientAuth = tls.RequireAndVerifyClientCert
	case "requested":
		p.clientAuth = tls.VerifyClientCertIfGiven
	}
	enabled := func(name string) bool {
		return len(settings.Protocols) == 0 || slices.Contains(settings.Protocols, name)
	}
	has12, has13 := enabled("TLSv1.2"), enabled("TLSv1.3")
	if !has12 && !has13 {
		return p, fmt.Errorf("ssl.enabled.protocols is %q; it needs TLSv1.2 or TLSv1.3", settings.Protocols)
	}
	if len(settings.CipherSuites) > 0 {
		// As in Java, a version is off if none of its suites is listed.
		chosen := sortSuites(settings.CipherSuites)
		has12, has13, p.suites = has12 && len(chosen.tls12) > 0, has13 && len(chosen.tls13) > 0, chosen.tls12
		if !has12 && !has13 {
			return p, fmt.Errorf("ssl.cipher.suites %q has no suite that can be used with ssl.enabled.protocols; list "+
				"one such as TLS_AES_256_GCM_SHA384 for TLSv1.3 or TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 for TLSv1.2",
				settings.CipherSuites)
		}
		if len(chosen.unusable) > 0 {
			logger.Warn("Some of ssl.cipher.suites are unknown or unsafe, and are left out", "suites", chosen.unusable)
		}
		if has13 && len(chosen.unlisted13) > 0 {
			logger.Warn("ssl.cipher.suites cannot restrict TLS 1.3, whose other suites stay on", "suites", chosen.unlisted13)
		}
	}
	if !has12 {
		p.oldest = tls.VersionTLS13
	}
	if !has13 {
		p.newest = tls.VersionTLS12
	}
	return p, nil
}

type suiteChoice struct {
	tls12, tls13         []uint16
	unlisted13, unusable []string
}

func sortSuites(names []string) suiteChoice {
	choice := suiteChoice{unusable: slices.Clone(names)}
	for _, suite := range tls.CipherSuites() {
		listed, is13 := slices.Contains(names, suite.Name), slices.Contains(suite.SupportedVersions, tls.VersionTLS13)
		switch {
		case listed && is13:
			choice.tls13 = append(choice.tls13, suite.ID)
		case listed:
			choice.tls12 = append(choice.tls12, suite.ID)
		case is13:
			choice.unlisted13 = append(choice.unlisted13, suite.Name)
		}
		choice.unusable = slices.DeleteFunc(choice.unusable, func(name string) bool { return name == suite.Name })
	}
	return choice
}
