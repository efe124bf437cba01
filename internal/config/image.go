package config

import (
	"fmt"
	"path/filepath"
	"strings"
)

// imageSecrets is where Kafka's image looks for stores and their passwords.
const imageSecrets = "/etc/kafka/secrets"

// imageStore is a variable of that image, as a key, which names a file there, and the setting that it stands in for.
type imageStore struct{ key, setting string }

var imageStores = []imageStore{
	{"ssl.keystore.filename", "ssl.keystore.location"},
	{"ssl.truststore.filename", "ssl.truststore.location"},
	{"ssl.keystore.credentials", "ssl.keystore.password"},
	{"ssl.key.credentials", "ssl.key.password"},
	{"ssl.truststore.credentials", "ssl.truststore.password"},
}

func (l *loader) adoptImageStores() {
	given := l.providers.given
	for _, store := range imageStores {
		name := strings.TrimSpace(given[store.key])
		if _, set := given[store.setting]; set || name == "" {
			continue
		}
		path := filepath.Join(imageSecrets, name)
		if strings.HasSuffix(store.setting, ".location") {
			l.static[store.setting] = path
		} else if content, err := readSettingsText(path); err != nil {
			l.faults[store.setting] = fmt.Errorf("%s: %s: %w", store.key, quote(path), err)
		} else {
			l.static[store.setting] = strings.TrimSpace(content)
		}
	}
}

// adoptImageDefaults replaces the defaults that suit a laptop: nobody could reach a container's loopback.
func (l *loader) adoptImageDefaults() {
	defaults := map[string]string{"listeners": "PLAINTEXT://:9092", "klamm.http.listener": "0.0.0.0:9644"}
	if !l.IsSet("log.dirs") {
		defaults["log.dir"] = "/var/lib/kafka/data"
	}
	if !l.IsSet("listeners") && l.get(votersKey) == "" && l.get(bootstrapKey) == "" {
		defaults["advertised.listeners"] = "PLAINTEXT://localhost:9092" // for clients of a published port
	}
	for key, usual := range defaults {
		if !l.IsSet(key) && l.valid(key) {
			l.static[key] = usual
		}
	}
}
