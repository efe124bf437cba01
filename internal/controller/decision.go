package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxDecisionBytes bounds the records that one admin request may ask for.
	maxDecisionBytes = 8 << 20
	// maxEntryBytes is where a decision goes on in another log entry. Only one larger step, such as the creation of a
	// topic, makes a larger entry.
	maxEntryBytes = 256 << 10
)

// A decision turns one request or event into records, without I/O. It replays them as it goes, so each item of a
// request is judged against the items before it.
//
// A long decision spans several entries, and a change of controller may cut it short after any of them. So the state
// must be safe after every step, and settleAll finishes what was left.
type decision struct {
	static  *config.Settings
	now     time.Time
	base    *meta.Image // its index is of an entry that is committed
	newID   func() uuid.UUID
	builder *meta.Builder
	reports reports

	settings *config.Settings // with the dynamic ones
	// upcoming is the state that a broker is about to be given, which partitions are settled against beforehand.
	upcoming *meta.Broker

	entries           [][]*record.Record
	bytes, entryBytes int
	entryLimit        int
	account           account
	// provisional says that, if it writes nothing, the answer is harmless even from a deposed controller.
	provisional bool
	// broken is set when a record does not replay. That is a bug, and the records must not reach the log.
	broken error
}

func newDecision(base *meta.Image, static *config.Settings, reports reports, now time.Time) *decision {
	d := &decision{
		static: static, now: now, base: base, newID: uuid.New, builder: meta.NewBuilder(base), reports: reports,
		entryLimit: maxEntryBytes,
	}
	d.loadSettings()
	return d
}

func (d *decision) loadSettings() { d.settings = settingsAt(d.image(), d.static) }

func settingsAt(image *meta.Image, static *config.Settings) *config.Settings {
	cluster, node := image.BrokerConfig(meta.AllBrokers), image.BrokerConfig(static.Broker.NodeID)
	if len(cluster)+len(node) == 0 {
		return static
	}
	return static.WithDynamic(cluster, node)
}

func (d *decision) image() *meta.Image { return d.builder.View() }

// emit is write for what a client asks, which is refused beyond a limit.
func (d *decision) emit(records ...*record.Record) error {
	if d.bytes+proto.Size(&record.Batch{Records: records}) > maxDecisionBytes {
		return wire.Errorf(kerr.PolicyViolation,
			"One request may change %d bytes of metadata; send the rest in another.", maxDecisionBytes)
	}
	d.write(records...)
	return d.broken
}

// write takes one step: its records commit together.
func (d *decision) write(records ...*record.Record) {
	if err := d.builder.Replay(records...); err != nil {
		d.broken = err
		return
	}
	size := proto.Size(&record.Batch{Records: records})
	if len(d.entries) == 0 || d.entryBytes+size > d.entryLimit {
		d.entries, d.entryBytes = append(d.entries, nil), 0
	}
	last := &d.entries[len(d.entries)-1]
	*last = append(*last, records...)
	d.bytes, d.entryBytes = d.bytes+size, d.entryBytes+size
}

// broker returns a broker as this decision will leave it, or nil.
func (d *decision) broker(id int32) *meta.Broker {
	if d.upcoming != nil && d.upcoming.ID == id {
		return d.upcoming
	}
	return d.image().Broker(id)
}

// topic finds a topic that a request names.
func (d *decision) topic(name string) (*meta.Topic, error) {
	if topic := d.image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "Topic %q does not exist.", name)
}

// named starts a draft of a partition that a client names.
func (d *decision) named(name peer.TopicPartition) (*draft, error) {
	topic, err := d.topic(name.Topic)
	if err != nil {
		return nil, err
	}
	return d.identified(peer.PartitionID{Topic: topic.ID, Partition: name.Partition})
}

// identified starts a draft of a partition that a broker names.
func (d *decision) identified(id peer.PartitionID) (*draft, error) {
	topic := d.image().TopicByID(id.Topic)
	if topic == nil {
		return nil, wire.Errorf(kerr.UnknownTopicID, "No topic has id %s.", id.Topic)
	}
	if id.Partition < 0 || int(id.Partition) >= len(topic.Partitions) {
		return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "Topic %q has no partition %d.", topic.Name, id.Partition)
	}
	p := &draft{d: d, topic: topic}
	p.load(id.Partition)
	return p, nil
}

// discard turns the decision into a trial, of which nothing is written or logged.
func (d *decision) discard() {
	d.builder, d.entries, d.account = meta.NewBuilder(d.base), nil, account{}
}
