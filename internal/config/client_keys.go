package config

import "slices"

// IsClientSecurity reports whether ReadClient knows a key of the ssl, sasl or security family.
func IsClientSecurity(key string) bool {
	return slices.Contains([]string{"security.protocol", "ssl.protocol", "sasl.mechanism", allowedURLsKey}, key) ||
		slices.ContainsFunc(slices.Concat(tlsSettings, saslSettings, oauthSettings), func(d setting) bool {
			return d.name == key
		})
}
