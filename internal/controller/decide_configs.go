package controller

import (
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxConfigBytes bounds the keys and values of one topic or broker.
const maxConfigBytes = 256 << 10

func (d *decision) alterConfig(request peer.Alteration) peer.Result {
	if request.Scope == config.TopicScope {
		return peer.Result{Err: d.alterTopic(request)}
	}
	return peer.Result{Err: d.alterBroker(request)}
}

func (d *decision) alterTopic(request peer.Alteration) error {
	topic, err := d.topic(request.Topic)
	if err != nil {
		return err
	}
	changed, err := d.reconfigure(topic.Config, request, func(values map[string]string) *record.Record {
		return meta.ConfigureTopic(topic.ID, values)
	})
	if changed {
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
	changed, err := d.reconfigure(d.image().BrokerConfig(id), request, func(values map[string]string) *record.Record {
		return meta.ConfigureBroker(id, values)
	})
	if !changed {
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
	const key = "min.insync.replicas"
	if _, set := d.image().BrokerConfig(meta.AllBrokers)[key]; set || r.MinISR <= d.settings.Topic(nil).MinInSyncReplicas {
		return nil
	}
	d.account.note("Took the cluster's min.insync.replicas from a broker", "broker", r.ID, "value", r.MinISR)
	change := config.Change{Key: key, Op: config.Set, Value: new(strconv.Itoa(r.MinISR))}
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

// reconfigure writes nothing for a request that changes nothing, which tools that reconcile send all the time.
func (d *decision) reconfigure(
	current map[string]string, request peer.Alteration, toRecord func(map[string]string) *record.Record,
) (changed bool, err error) {
	kept := current
	if request.Replace {
		kept = nil
	}
	values, err := d.alter(request.Scope, kept, request.Changes)
	if err != nil || maps.Equal(values, current) {
		return false, err
	}
	err = d.emit(toRecord(values))
	return err == nil, err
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
