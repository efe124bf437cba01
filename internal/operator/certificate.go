package operator

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm-io/klamm/internal/resources"
)

const (
	certManager = "cert-manager.io"
	// issuedSuffix names the Secret that cert-manager writes. The user's own has the same under Strimzi's keys.
	issuedSuffix              = "-issued"
	validityDays, renewalDays = 365, 30
)

// certify asks cert-manager for the user's certificate, and copies it once it is there and whenever it is renewed.
func (o *operator) certify(ctx context.Context, r *resource, user *resources.User, secret *userSecret) error {
	issued, err := o.getOwned(ctx, o.secrets, r, "v1", "Secret", r.GetName()+issuedSuffix)
	if err != nil {
		return err
	}
	certificate, err := o.getOwned(ctx, o.certificates, r, certManager+"/v1", "Certificate", r.GetName())
	if err != nil {
		return err
	}
	days := func(count int16) string { return (time.Duration(count) * 24 * time.Hour).String() }
	wanted := certificate.DeepCopy()
	o.own(wanted, r)
	wanted.Object["spec"] = map[string]any{
		"commonName": r.GetName(), "secretName": issued.GetName(),
		"secretTemplate": map[string]any{"annotations": map[string]any{ownerAnnotation: o.owner(r)}},
		"issuerRef":      map[string]any{"group": certManager, "kind": o.IssuerKind, "name": o.Issuer},
		"duration":       days(cmp.Or(user.ValidityDays, validityDays)), "renewBefore": days(cmp.Or(user.RenewalDays, renewalDays)),
		"usages":     []any{"client auth", "digital signature", "key encipherment"},
		"privateKey": map[string]any{"encoding": "PKCS8", "rotationPolicy": "Always"},
	}
	if certificate, err = save(ctx, o.certificates, certificate, wanted); apierrors.IsNotFound(err) {
		return notReady("CertificatePending", "cert-manager is not installed: %w", err)
	} else if err != nil {
		return err
	}
	values := valuesOf(issued)
	if values["tls.crt"] != "" {
		if err := copyCertificate(ctx, values, secret); err != nil {
			return err
		}
	}
	if ready := conditionOf(certificate, "Ready"); ready["status"] != "True" || values["tls.crt"] == "" {
		return notReady("CertificatePending", "waiting for cert-manager to issue the Certificate %s: %v",
			r.GetName(), cmp.Or(ready["message"], any("it has not answered yet")))
	}
	return nil
}

func copyCertificate(ctx context.Context, issued map[string]string, secret *userSecret) error {
	had := valuesOf(secret.object)
	values := map[string]string{
		"ca.crt": issued["ca.crt"], "user.crt": issued["tls.crt"], "user.key": issued["tls.key"],
		"user.p12": had["user.p12"], "user.password": cmp.Or(had["user.password"], resources.NewPassword()),
	}
	// A key store is salted anew each time, so it is made only when what it holds has changed.
	if had["user.crt"] != values["user.crt"] || had["user.p12"] == "" || had["user.password"] == "" {
		store, err := keyStore(values["user.crt"], values["user.key"], values["user.password"])
		if err != nil {
			return notReady("InvalidSecret", "Secret %s: %w", secret.GetName()+issuedSuffix, err)
		}
		values["user.p12"] = string(store)
	}
	return secret.write(ctx, values, "")
}

func keyStore(certificates, key, password string) ([]byte, error) {
	pair, err := tls.X509KeyPair([]byte(certificates), []byte(key))
	if err != nil {
		return nil, err
	}
	chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
	if err != nil {
		return nil, err
	}
	return pkcs12.Modern2023.Encode(pair.PrivateKey, chain[0], chain[1:], password)
}
