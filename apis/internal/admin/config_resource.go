package admin

import (
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// A resource is something that has settings, as the config APIs name it.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// scope checks a resource's name. A broker answers only for its own settings: clients know to ask each one.
func (r resource) scope(self int32) (config.Scope, error) {
	if r.kind == kmsg.ConfigResourceTypeTopic {
		return config.TopicScope, meta.CheckTopicName(r.name)
	}
	if r.kind == kmsg.ConfigResourceTypeGroupConfig {
		return config.GroupScope, checkGroupName(r.name)
	}
	if r.kind == kmsg.ConfigResourceTypeClientMetrics {
		return config.SubscriptionScope, checkSubscriptionName(r.name)
	}
	if r.kind != kmsg.ConfigResourceTypeBroker {
		return 0, wire.Errorf(kerr.InvalidRequest,
			"Only topics, groups, client metrics and brokers have settings, not resources of type %d (%s).",
			int8(r.kind), r.kind)
	}
	if r.name == "" {
		return config.ClusterScope, nil
	}
	if id, err := strconv.ParseInt(r.name, 10, 32); err != nil || int32(id) != self {
		return 0, wire.Errorf(kerr.InvalidRequest,
			"This is broker %d, not %q; use that id, or an empty name for the defaults of all brokers.", self, r.name)
	}
	return config.NodeScope, nil
}

func checkGroupName(id string) error {
	switch {
	case id == "":
		return wire.Errorf(kerr.InvalidRequest, "Name a group: their defaults are broker settings.")
	case len(id) > math.MaxInt16 || !utf8.ValidString(id):
		return wire.Errorf(kerr.InvalidRequest, "A group's id must be UTF-8 of at most %d bytes.", math.MaxInt16)
	}
	return nil
}

func checkSubscriptionName(name string) error {
	if name == "" || len(name) > math.MaxInt16 || !utf8.ValidString(name) {
		return wire.Errorf(kerr.InvalidRequest, "A subscription's name must be UTF-8 of 1 to %d bytes.", math.MaxInt16)
	}
	return nil
}

// A describer lists settings for one request. It works out only once the lists that many resources share.
type describer struct {
	settings                     *config.Settings
	plainTopic, broker, defaults func() []config.Entry
}

func newDescriber(settings *config.Settings) describer {
	return describer{
		settings:   settings,
		plainTopic: sync.OnceValue(func() []config.Entry { return settings.DescribeTopic(nil) }),
		broker:     sync.OnceValue(settings.DescribeBroker),
		defaults:   sync.OnceValue(settings.DescribeClusterDefaults),
	}
}

func (d describer) topic(topic *meta.Topic) []config.Entry {
	if len(topic.Config) == 0 {
		return d.plainTopic()
	}
	return d.settings.DescribeTopic(topic.Config)
}

func (d describer) resource(image *meta.Image, r resource) ([]config.Entry, error) {
	scope, err := r.scope(d.settings.Broker.NodeID)
	switch {
	case err != nil:
		return nil, err
	case scope == config.NodeScope:
		return d.broker(), nil
	case scope == config.ClusterScope:
		return d.defaults(), nil
	case scope == config.GroupScope:
		return d.settings.DescribeGroup(image.GroupConfig(r.name)), nil
	case scope == config.SubscriptionScope:
		return config.DescribeSubscription(image.Subscription(r.name)), nil
	}
	topic := image.Topic(r.name)
	if topic == nil {
		return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "Topic %q does not exist.", r.name)
	}
	return d.topic(topic), nil
}
