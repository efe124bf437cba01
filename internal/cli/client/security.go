package client

import (
	"crypto/tls"
	"crypto/x509"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// security returns what security.protocol asks for. A setting of that protocol which nothing here reads
// is an error: going on without it could connect less safely than the user meant to.
func (s *settings) security() (encryption *tls.Config, authentication []sasl.Mechanism) {
	protocol := s.choice("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	inForce := map[string]bool{
		"security": true, "ssl": strings.HasSuffix(protocol, "SSL"), "sasl": strings.HasPrefix(protocol, "SASL"),
	}
	if inForce["ssl"] {
		encryption = s.encryption()
	}
	if inForce["sasl"] {
		authentication = []sasl.Mechanism{s.authentication()}
	}
	for _, key := range s.unreadKeys() {
		if family, _, _ := strings.Cut(key, "."); inForce[family] && s.values[key] != "" {
			s.fail("the security setting %q cannot be honoured; remove it to connect without it", key)
		}
	}
	return encryption, authentication
}

func (s *settings) encryption() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.choice("ssl.protocol", "TLSv1.3", "TLSv1.2", "TLS") == "TLSv1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	const hostCheck = "ssl.endpoint.identification.algorithm"
	if value, given := s.values[hostCheck]; given && value == "" {
		s.fail("host names are always verified; remove the empty %s", hostCheck)
	}
	s.choice(hostCheck, "https")

	if trusted := s.pem("ssl.truststore", "certificates"); trusted != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(trusted) {
			s.fail("ssl.truststore holds no PEM certificate; export JKS and PKCS12 stores as PEM")
		}
	}
	if own := s.pem("ssl.keystore", "certificate.chain", "key"); own != nil {
		certificate, err := tls.X509KeyPair(own, own)
		if err != nil {
			s.fail("ssl.keystore needs a certificate and its unencrypted key, as PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config
}

// pem returns a store's text, from its file and from the properties that hold it inline, or nil if it has none.
func (s *settings) pem(store string, inline ...string) (text []byte) {
	s.choice(store+".type", "PEM")
	if path := s.text(store+".location", ""); path != "" {
		var err error
		if text, err = ReadText(path, maxSettingsFileBytes); err != nil {
			s.fail("%s.location: %w", store, err)
		}
	}
	// A properties file joins continued lines, and PEM needs its markers on lines of their own.
	markers := regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z ]+-----)\s*`)
	for _, part := range inline {
		value := markers.ReplaceAllString(s.text(store+"."+part, ""), "\n$1\n")
		text = append(text, strings.ReplaceAll(value, "\n\n", "\n")...)
	}
	return text
}

func (s *settings) authentication() sasl.Mechanism {
	if s.values["sasl.mechanism"] == "" {
		s.fail("sasl.mechanism defaults to GSSAPI, which cannot be honoured; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	login := jaasOptions(s.text("sasl.jaas.config", ""))
	if login["username"] == "" || login["password"] == "" {
		s.fail(`sasl.jaas.config needs username="..." and password="..."`)
	}
	salted := scram.Auth{
		User: login["username"], Pass: login["password"], IsToken: strings.EqualFold(login["tokenauth"], "true"),
	}
	switch s.choice("sasl.mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512") {
	case "SCRAM-SHA-256":
		return salted.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return salted.AsSha512Mechanism()
	default:
		return plain.Auth{User: salted.User, Pass: salted.Pass}.AsMechanism()
	}
}

// jaasOptions returns the name=value options of a JAAS login entry. Values may be quoted, with backslash escapes.
func jaasOptions(entry string) map[string]string {
	option := regexp.MustCompile(`(?s)(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	escape := regexp.MustCompile(`(?s)\\(.)`)
	options := map[string]string{}
	for _, match := range option.FindAllStringSubmatch(entry, -1) {
		options[match[1]] = escape.ReplaceAllString(match[2]+match[3]+match[4], "$1")
	}
	return options
}
