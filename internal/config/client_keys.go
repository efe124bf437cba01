package config

import "slices"

// IsClientSecurity reports whether ReadClient knows a key of the ssl, sasl, klamm.sasl or security family.
func IsClientSecurity(key string) bool {
	others := []string{"security.protocol", "ssl.protocol", "sasl.mechanism", allowedURLsKey, jaasFileKey, kerberosFileKey}
	return slices.Contains(others, key) ||
		slices.ContainsFunc(slices.Concat(tlsSettings, saslSettings, oauthSettings), func(d setting) bool {
			return d.name == key
		})
}
