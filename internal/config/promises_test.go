package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/promise"
)

func TestPromisedSettings(t *testing.T) {
	var lines []string
	for scope, settings := range map[string][]setting{
		"broker": brokerCatalog, "topic": topicCatalog, "group": groupCatalog, "subscription": subscriptionSettings,
	} {
		for _, d := range settings {
			name := scope + " " + d.name
			lines = append(lines, fmt.Sprintf("%s %s = %q", name, strings.ToLower(d.kind.wire.String()), d.initial))
			if d.live {
				lines = append(lines, name+" is live")
			}
			if words, listed := strings.CutPrefix(d.kind.allowed, "one of "); listed {
				for word := range strings.SplitSeq(strings.TrimSuffix(words, ", or nothing"), ", ") {
					lines = append(lines, name+" takes "+word)
				}
			}
		}
	}
	promise.Of(t, "settings").Keep(t, lines)
}
