package controller

import (
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const minISRKey = "min.insync.replicas"

const (
	// maxConfigBytes bounds the keys and values of one topic, group or broker.
	maxConfigBytes = 256 << 10
	// maxConfiguredGroups is how many groups may have settings of their own.
	maxConfiguredGroups = 100_000
	// maxSubscriptions bounds the work of a request about a client's metrics, which is matched against them all.
	maxSubscriptions = 256
)

func (d *decision) alterConfig(request peer.Alteration) peer.Result {
	switch request.Scope {
	case config.TopicScope:
		return peer.Result{Err: d.alterTopic(request)}
	case config.GroupScope:
		return peer.Result{Err: d.alterGroup(request)}
	case config.SubscriptionScope:
		return peer.Result{Err: d.alterSubscription(request)}
	case config.NodeScope, config.ClusterScope:
		return peer.Result{Err: d.alterBroker(request)}
	}
	return peer.Result{Err: wire.Errorf(kerr.InvalidRequest, "Scope %d of settings is not known.", request.Scope)}
}

// alterGroup does not ask whether the group exists. As in Kafka, settings may come first, and outlive it.
func (d *decision) alterGroup(request peer.Alteration) error {
	if err := d.image().RequireLevel(meta.LevelCoordinators, "settings for groups"); err != nil {
		return err
	}
	current := d.image().GroupConfig(request.Group)
	values, err := d.altered(current, request)
	if err != nil || maps.Equal(values, current) {
		return err
	}
	if current == nil && d.image().ConfiguredGroupCount() >= maxConfiguredGroups {
		return wire.Errorf(kerr.PolicyViolation,
			"%d groups have settings, which is the limit; delete those of groups that are gone.", maxConfiguredGroups)
	}
	if err = d.emit(meta.ConfigureGroup(request.Group, values)); err == nil {
		d.account.note("Altered the settings of a group", "group", request.Group, "keys", keysOf(request))
	}
	return err
}

// alterSubscription creates a subscription with its first setting, and removes it with its last.
func (d *decision) alterSubscription(request peer.Alteration) error {
	if err := d.image().RequireLevel(meta.LevelSecurity, "subscriptions to client metrics"); err != nil {
		return err
	}
	current := d.image().Subscription(request.Subscription)
	values, err := d.altered(current, request)
	if err != nil || maps.Equal(values, current) {
		return err
	}
	if current == nil && d.image().SubscriptionCount() >= maxSubscriptions {
		return wire.Errorf(kerr.PolicyViolation,
			"There are %d subscriptions to client metrics, which is the limit; delete some.", maxSubscriptions)
	}
	if err = d.emit(meta.Subscribe(request.Subscription, values)); err == nil {
		d.account.note("Altered a subscription to client metrics", "name", request.Subscription, "keys", keysOf(request))
	}
	return err
}

func (d *decision) alterTopic(request peer.Alteration) error {
	topic, err := d.topic(request.Topic)
	if err != nil {
		return err
	}
	values, err := d.altered(topic.Config, request)
	if err != nil || maps.Equal(values, topic.Config) { // tools that reconcile send that all the time
		return err
	}
	records, err := d.retier(topic, values)
	if err == nil {
		err = d.emit(append(records, meta.ConfigureTopic(topic.ID, values))...)
	}
	if err == nil {
		d.account.note("Altered the settings of a topic", "topic", topic.Name, "keys", keysOf(request))
		d.sweepTopic(d.image().TopicByID(topic.ID), "the topic's settings changed", replicated)
	}
	return err
}

func (d *decision) alterBroker(request peer.Alteration) error {
	id := meta.AllBrokers
	if request.Scope == config.NodeScope {
		if id = request.Broker; d.image().Broker(id) == nil {
			return wire.Errorf(kerr.BrokerIDNotRegistered, "Broker %d is not registered.", id)
		}
	}
	if config.SetsStores(request.Changes) {
		if err := d.image().RequireLevel(meta.LevelSecurity, "dynamic key and trust stores"); err != nil {
			return err
		}
	}
	current := d.image().BrokerConfig(id)
	values, err := d.altered(current, request)
	if err != nil || maps.Equal(values, current) {
		return err
	}
	if err := d.emit(meta.ConfigureBroker(id, values)); err != nil {
		return err
	}
	if id == meta.AllBrokers {
		d.account.note("Altered the default settings of brokers", "keys", keysOf(request))
	} else {
		d.account.note("Altered the settings of a broker", "broker", id, "keys", keysOf(request))
	}
	d.loadSettings()
	d.settleAll("the cluster's settings changed")
	return nil
}

// adoptMinISR makes a broker's static minimum the cluster's default if that is unset and the controller's own is lower.
// Otherwise writes would be less safe than the broker's file says.
func (d *decision) adoptMinISR(r peer.Registration) error {
	_, set := d.image().BrokerConfig(meta.AllBrokers)[minISRKey]
	if set || r.MinISR <= d.settings.Topic(nil).MinInSyncReplicas {
		return nil
	}
	d.account.note("Took the cluster's min.insync.replicas from a broker", "broker", r.ID, "value", r.MinISR)
	change := config.Change{Key: minISRKey, Op: config.Set, Value: new(strconv.Itoa(r.MinISR))}
	return d.alterBroker(peer.Alteration{Scope: config.ClusterScope, Changes: []config.Change{change}})
}

// keysOf is what may be logged of a request: some values are secrets.
func keysOf(request peer.Alteration) []string {
	keys := make([]string, len(request.Changes))
	for i, change := range request.Changes {
		keys[i] = change.Key
	}
	return keys
}

// altered returns the settings that a request leaves.
func (d *decision) altered(current map[string]string, request peer.Alteration) (map[string]string, error) {
	kept := current
	if request.Replace {
		kept = map[string]string{}
		if mark, growing := current[growingKey]; growing && request.Scope == config.TopicScope {
			kept[growingKey] = mark // Clients are never shown it, so they cannot have meant to drop it.
		}
	}
	return d.alter(request.Scope, kept, request.Changes)
}

// alter applies changes, within what the log can store.
func (d *decision) alter(
	scope config.Scope, current map[string]string, changes []config.Change,
) (map[string]string, error) {
	values, err := d.settings.Alter(scope, current, changes)
	if err != nil {
		return nil, err
	}
	total := 0
	for key, value := range values {
		if !utf8.ValidString(value) {
			return nil, wire.Errorf(kerr.InvalidConfig, "The value of %s is not UTF-8.", key)
		}
		total += len(key) + len(value)
	}
	if total > maxConfigBytes {
		return nil, wire.Errorf(kerr.InvalidConfig, "The settings take %d bytes; the limit is %d.", total, maxConfigBytes)
	}
	return values, nil
}
