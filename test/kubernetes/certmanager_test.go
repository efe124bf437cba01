package kubernetes

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/kube"
)

// certManager issues what Certificates ask for, and nothing more.
type certManager struct {
	*cluster
	// authorities go by the names of their Secrets, and issued holds the generation that each Secret is of.
	authorities map[string]certstest.Authority
	issued      map[string]string
}

func newCertManager(c *cluster) *certManager {
	return &certManager{cluster: c, authorities: map[string]certstest.Authority{}, issued: map[string]string{}}
}

func (m *certManager) step() {
	for _, certificate := range m.list("cert-manager.io/v1", "Certificate") {
		spec, generation := certificate.At("spec"), certificate.Text("metadata", "generation")
		secret := spec.Text("secretName")
		if m.issued[secret] == generation {
			continue
		}
		issuer := m.get("cert-manager.io/v1", "Issuer", spec.Text("issuerRef", "name")).At("spec")
		authority, exists := m.authorities[issuer.Text("ca", "secretName")]
		switch {
		case issuer.At("selfSigned") != nil && spec.Text("isCA") == "true":
			m.authorities[secret] = certstest.NewAuthority(m.t)
			m.store(spec, m.authorities[secret].Identity)
		case exists:
			m.store(spec, authority.Sign(requested(spec)))
		default:
			continue
		}
		m.issued[secret] = generation
		m.Patch(certificate.Path()+"/status",
			kube.Object{"status": kube.Object{"conditions": []kube.Object{{"type": "Ready", "status": "True"}}}})
	}
}

// renew has the next step issue a Secret's certificate again.
func (m *certManager) renew(secret string) { delete(m.issued, secret) }

func requested(spec kube.Object) *x509.Certificate {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: spec.Text("commonName"), Organization: spec.Texts("subject", "organizations")},
		DNSNames: spec.Texts("dnsNames"),
	}
	for name, usage := range map[string]x509.ExtKeyUsage{"server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth} {
		if slices.Contains(spec.Texts("usages"), name) {
			template.ExtKeyUsage = append(template.ExtKeyUsage, usage)
		}
	}
	return template
}

func (m *certManager) store(spec kube.Object, identity *certstest.Identity) {
	encode := func(certificate *x509.Certificate) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	data := map[string]string{
		"tls.key": string(identity.KeyPEM()), "tls.crt": encode(identity.Chain[0]), "ca.crt": encode(identity.Chain[len(identity.Chain)-1]),
	}
	for _, format := range spec.List("additionalOutputFormats") {
		if format.Text("type") == "CombinedPEM" {
			data["tls-combined.pem"] = data["tls.key"] + "\n" + data["tls.crt"]
		}
	}
	m.putSecret(spec.Text("secretName"), data)
	if template := spec.At("secretTemplate"); template != nil {
		m.Patch(kube.Path("v1", "Secret", namespace, spec.Text("secretName")), kube.Object{"metadata": template})
	}
}
