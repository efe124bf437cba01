package config

import "testing"

func TestKafkasOtherSettingsAreDescribed(t *testing.T) {
	entries := with(t, "metrics.num.samples=3", "request.timeout.ms=soon", "ssl.provider=private").DescribeBroker()
	equal(t, show(entries, "replica.fetch.min.bytes"), "1/5 replica.fetch.min.bytes=1/5 read-only")
	equal(t, show(entries, "remote.log.reader.threads"), "10/5 remote.log.reader.threads=10/5")
	equal(t, show(entries, "metrics.num.samples"), "3/4 metrics.num.samples=3/4 metrics.num.samples=2/5 read-only")
	for _, entry := range entries {
		if entry.Name == "request.timeout.ms" || entry.Name == "ssl.provider" {
			equal(t, entry.Sensitive && entry.Value == nil, true)
		}
	}
}
