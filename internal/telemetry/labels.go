package telemetry

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/label"
)

const (
	// clientPrefix begins the name of every metric from a client, and of none of the broker's own.
	clientPrefix = "klamm_client_"
	// exportedPrefix goes before the name of a client's label that is taken, as Prometheus itself does it.
	exportedPrefix = "exported_"
	principalLabel = "principal"

	maxLabels          = 16
	maxLabelValueBytes = 1024
)

// takenLabels are those that the broker adds, or that mean something to Prometheus.
var takenLabels = []string{
	principalLabel, config.ByInstanceID.String(), config.ByClientID.String(), config.BySoftwareName.String(),
	config.BySoftwareVersion.String(), config.BySourceAddress.String(), "job", "instance", "le", "quantile",
}

// A subject is something that a label names, and that not every reader may learn of.
type subject struct {
	resource kmsg.ACLResourceType
	name     string
}

var subjectLabels = map[string]kmsg.ACLResourceType{
	"topic": kmsg.ACLResourceTypeTopic, "group_id": kmsg.ACLResourceTypeGroup,
	"transactional_id": kmsg.ACLResourceTypeTransactionalId,
}

type labelSet struct {
	text     string // in order of name, each after a comma
	subjects []subject
}

// labels turns a message's attributes into labels. It leaves out empty ones, which to Prometheus are not there.
func (d *decoder) labels(message []byte, attributes tag) (set labelSet, lost loss) {
	var names, pairs []string
	for attribute := range d.each(message, attributes) {
		key, value := d.attribute(attribute)
		if value == "" {
			continue
		}
		if len(key) > maxNameBytes || len(value) > maxLabelValueBytes || len(names) == maxLabels {
			return labelSet{}, oversized
		}
		name := labelName(key)
		if slices.Contains(names, name) {
			return labelSet{}, duplicate
		}
		names, pairs = append(names, name), append(pairs, pair(name, value))
		if resource, ok := subjectLabels[name]; ok {
			set.subjects = append(set.subjects, subject{resource, value})
		}
	}
	slices.Sort(pairs)
	set.text = strings.Join(pairs, "")
	return set, kept
}

func pair(name, value string) string { return "," + name + `="` + label.Value(value) + `"` }

func labelName(key string) string {
	name := identifier(key)
	if name == "" || !isLetter(rune(name[0])) || slices.Contains(takenLabels, name) {
		return exportedPrefix + name
	}
	return name
}

// identifier puts an underscore for each character that a name cannot have.
func identifier(name string) string {
	return strings.Map(func(r rune) rune {
		if isLetter(r) || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
