package resources

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/internal/meta"
)

type topicSpec struct {
	TopicName  string              `field:"topicName"`
	Partitions int32               `field:"partitions"`
	Replicas   int16               `field:"replicas"`
	Config     map[string]*setting `field:"config"`
}

// A Topic is a valid KafkaTopic.
type Topic struct {
	Resource
	// Name is the topic's name in the cluster.
	Name string

	nameField  string
	partitions int32 // 0 for the broker's default, or for as many as there are
	replicas   int16 // the same
	config     map[string]string
}

// IsInternal reports whether a topic is the cluster's own, which no resource may manage.
func IsInternal(topic string) bool { return meta.IsInternal(topic) || topic == "__cluster_metadata" }

func (d *decoder) topic(node *yaml.Node) *Topic {
	m, resource, ok := readManifest[topicSpec](d, node)
	if !ok {
		return nil
	}
	t := &Topic{
		Resource: resource, Name: cmp.Or(m.Spec.TopicName, m.Metadata.Name), nameField: "metadata.name",
		partitions: m.Spec.Partitions, replicas: m.Spec.Replicas, config: map[string]string{},
	}
	if m.Spec.TopicName != "" {
		t.nameField = "spec.topicName"
	}
	if err := meta.CheckTopicName(t.Name); err != nil {
		d.refuse(t.nameField, `want up to 249 ASCII letters, digits, '.', '_' and '-', not %q`, shortened(t.Name))
	} else if IsInternal(t.Name) && t.Hold == "" {
		d.refuse(t.nameField, "%s is the cluster's own topic, and no resource may manage it", t.Name)
	}
	for _, written := range slices.Sorted(maps.Keys(m.Spec.Config)) {
		key, field := strings.ToLower(written), "spec.config."+shortened(written)
		switch _, repeated := t.config[key]; {
		case repeated:
			d.refuse(field, "it is given twice")
		case m.Spec.Config[written] == nil:
			d.refuse(field, "it has no value; leave it out for the default")
		case max(len(key), len(*m.Spec.Config[written])) > maxTextBytes:
			d.refuse(field, "it is longer than %d bytes", maxTextBytes)
		default:
			t.config[key], d.lines["spec.config."+shortened(key)] = string(*m.Spec.Config[written]), d.lines[field]
		}
	}
	return t
}
