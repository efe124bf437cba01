package resources

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ownSetting is one that is set on the topic itself.
type ownSetting = kmsg.DescribeConfigsResponseResourceConfig

// losesRecords has the settings on which records depend, and says whether going from one value to another can lose some.
var losesRecords = map[string]func(from, to string) bool{
	"retention.ms": isLowered, "retention.bytes": isLowered, "delete.retention.ms": isLowered, "min.compaction.lag.ms": isLowered,
	"min.insync.replicas":            isLowered,
	"unclean.leader.election.enable": func(from, to string) bool { return from == "false" && to == "true" },
	"remote.storage.enable":          func(from, to string) bool { return from == "true" && to == "false" },
	"cleanup.policy": func(from, to string) bool {
		return slices.ContainsFunc(strings.Split(to, ","), func(policy string) bool { return !strings.Contains(from, policy) })
	},
}

func isLowered(from, to string) bool {
	limit := func(text string) int64 {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil && number >= 0 {
			return number
		}
		return math.MaxInt64 // none
	}
	return limit(to) < limit(from)
}

// checkReset refuses to lose records over a line that a manifest lacks. One who means it writes the value.
func (t *Topic) checkReset(own ownSetting) error {
	loses := losesRecords[own.Name]
	fallback, known := defaultOf(own)
	if loses == nil || known && !loses(*own.Value, fallback) {
		return nil
	}
	if known {
		fallback = " of " + fallback
	}
	return t.Refuse("spec.config."+own.Name, `the topic has %s, and the default%s could lose records; `+
		`write the value that you want here, or run "klamm topic alter %s --delete-config %s"`, *own.Value, fallback, t.Name, own.Name)
}

// defaultOf returns what a setting would be without the topic's own value, unless the broker withholds that.
func defaultOf(own ownSetting) (value string, known bool) {
	for _, synonym := range own.ConfigSynonyms {
		millis := map[string]int64{"log.retention.minutes": 60_000, "log.retention.hours": 3_600_000}[synonym.Name]
		switch {
		case synonym.Source == kmsg.ConfigSourceDynamicTopicConfig:
		case synonym.Value == nil:
			return "", false
		case millis == 0:
			return *synonym.Value, true
		default:
			count, err := strconv.ParseInt(*synonym.Value, 10, 32)
			return strconv.FormatInt(max(count*millis, -1), 10), err == nil
		}
	}
	if own.Name == "remote.storage.enable" { // no broker setting stands behind it
		return "false", true
	}
	return "", false
}
