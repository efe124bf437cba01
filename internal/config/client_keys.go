package config

import "slices"

// ClientSecurityKeys are those of the ssl, sasl, klamm.sasl and security families that ReadClient knows.
func ClientSecurityKeys() []string {
	keys := []string{"security.protocol", "ssl.protocol", "sasl.mechanism", allowedURLsKey, jaasFileKey, kerberosFileKey}
	for _, d := range slices.Concat(tlsSettings, saslSettings, oauthSettings) {
		keys = append(keys, d.name)
	}
	return keys
}
