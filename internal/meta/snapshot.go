package meta

import "github.com/klamm-io/klamm/internal/meta/record"

// Snapshot encodes the image, but for its index, as the batch that builds it from the zero Image. Equal images give
// equal bytes, whatever their history.
func (m *Image) Snapshot() ([]byte, error) {
	batch := record.NewEncoder()
	if m.ClusterID != "" {
		batch.Add(FoundCluster(m.ClusterID))
	}
	if m.Level > 0 {
		batch.Add(RaiseLevel(m.Level))
	}
	for id, levels := range m.controllers.Scan {
		batch.Add(SetController(id, levels))
	}
	epochs := &record.BrokerEpochs{Last: m.LastBrokerEpoch}
	batch.Add(&record.Record{Type: &record.Record_BrokerEpochs{BrokerEpochs: epochs}})
	for _, broker := range m.Brokers() {
		batch.Add(SetBroker(broker))
	}
	for id, values := range m.brokerConfigs.Scan {
		batch.Add(ConfigureBroker(id, values))
	}
	for id, values := range m.groupConfigs.Scan {
		batch.Add(ConfigureGroup(id, values))
	}
	for name, values := range m.Subscriptions() {
		batch.Add(Subscribe(name, values))
	}
	for _, mirror := range m.Mirrors() {
		batch.Add(SetMirror(mirror))
	}
	if m.ProducerIDFloor > 0 {
		batch.Add(RaiseProducerIDs(m.ProducerIDFloor, m.NextProducerID))
	} else if m.NextProducerID > 0 {
		batch.Add(ReserveProducerIDs(m.NextProducerID))
	}
	for topic := range m.Topics() {
		batch.Add(CreateTopic(topic)...)
	}
	removed := &record.RemovedTopics{}
	for _, id := range m.RemovedTopics() {
		removed.Ids = append(removed.Ids, id[:])
	}
	batch.Add(&record.Record{Type: &record.Record_RemovedTopics{RemovedTopics: removed}})
	m.addSecurity(batch)
	return batch.Bytes()
}

func (m *Image) addSecurity(batch *record.Encoder) {
	for acl := range m.ACLs() {
		batch.Add(AddACL(acl))
	}
	for credential := range m.Credentials() {
		batch.Add(SetCredential(credential))
	}
	for quota := range m.Quotas() {
		batch.Add(SetQuota(quota))
	}
	for token := range m.Tokens() {
		batch.Add(SetToken(token))
	}
}
