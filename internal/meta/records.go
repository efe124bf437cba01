package meta

import (
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

// maxRun bounds the memory that a few bytes of a record can stand for.
const maxRun = 1000

// FoundCluster is the record that gives a new cluster its id.
func FoundCluster(id string) *record.Record {
	return &record.Record{Type: &record.Record_Cluster{Cluster: &record.Cluster{Id: id}}}
}

// RegisterBroker is the record of one run of a broker.
func RegisterBroker(broker *Broker) *record.Record {
	r := &record.Broker{Id: broker.ID, Epoch: broker.Epoch, Rack: broker.Rack}
	for _, e := range broker.Endpoints {
		r.Endpoints = append(r.Endpoints, &record.Endpoint{Listener: e.Listener, Host: e.Host, Port: e.Port})
	}
	return &record.Record{Type: &record.Record_Broker{Broker: r}}
}

// RenewLeader is the record that starts a new leader epoch in every partition that a broker leads.
func RenewLeader(broker int32) *record.Record {
	return &record.Record{Type: &record.Record_RenewLeader{RenewLeader: &record.RenewLeader{BrokerId: broker}}}
}

// ConfigureBroker is the record that replaces the dynamic settings of a broker, or of AllBrokers.
func ConfigureBroker(broker int32, values map[string]string) *record.Record {
	r := &record.BrokerConfig{BrokerId: broker, Values: values}
	return &record.Record{Type: &record.Record_BrokerConfig{BrokerConfig: r}}
}

// ReserveProducerIDs is the record that marks every producer id below next as handed out.
func ReserveProducerIDs(next int64) *record.Record {
	return &record.Record{Type: &record.Record_ProducerIds{ProducerIds: &record.ProducerIds{Next: next}}}
}

// CreateTopic is the records that create a topic.
func CreateTopic(topic *Topic) []*record.Record {
	records := []*record.Record{
		{Type: &record.Record_Topic{Topic: &record.Topic{Id: topic.ID[:], Name: topic.Name}}},
		AddPartitions(topic.ID, topic.Partitions),
	}
	if len(topic.Config) > 0 {
		records = append(records, ConfigureTopic(topic.ID, topic.Config))
	}
	return records
}

// AddPartitions is the record that adds partitions after a topic's last.
func AddPartitions(topic uuid.UUID, partitions []Partition) *record.Record {
	r := &record.Partitions{TopicId: topic[:]}
	var run *record.PartitionRun
	for _, p := range partitions {
		if run == nil || run.Count == maxRun || !p.equal(partitionOf(run)) {
			run = &record.PartitionRun{Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, Isr: p.ISR}
			r.Runs = append(r.Runs, run)
		}
		run.Count++
	}
	return &record.Record{Type: &record.Record_Partitions{Partitions: r}}
}

// ConfigureTopic is the record that replaces a topic's overrides.
func ConfigureTopic(topic uuid.UUID, values map[string]string) *record.Record {
	r := &record.TopicConfig{TopicId: topic[:], Values: values}
	return &record.Record{Type: &record.Record_TopicConfig{TopicConfig: r}}
}

// RemoveTopic is the record that deletes a topic.
func RemoveTopic(topic uuid.UUID) *record.Record {
	return &record.Record{Type: &record.Record_RemoveTopic{RemoveTopic: &record.RemoveTopic{Id: topic[:]}}}
}
