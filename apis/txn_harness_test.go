package apis_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// The latest versions of Produce and EndTxn in each protocol.
type txnProtocol struct{ produce, end int16 }

func oldProtocol() txnProtocol { return txnProtocol{11, 4} }
func newProtocol() txnProtocol { return txnProtocol{12, 5} }

func txnProtocols() map[string]txnProtocol {
	return map[string]txnProtocol{"old": oldProtocol(), "new": newProtocol()}
}

func smallCoordinators(overrides ...string) []string {
	return append(overrides, "transaction.state.log.num.partitions=1", "offsets.topic.num.partitions=1")
}

// transactor is a transactional producer that sends one request at a time. A copy of it is a zombie to be.
type transactor struct {
	*client // of the coordinator
	batch.Producer
	id       string
	protocol txnProtocol
}

// coordinatorOf returns the broker that coordinates a transactional id, once there is one.
func (c *client) coordinatorOf(id string) (broker int32) {
	c.eventually("a coordinator", func() bool {
		request := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: id, CoordinatorType: 1}
		found := ask[*kmsg.FindCoordinatorResponse](c, request)
		broker = found.NodeID
		return found.ErrorCode == 0
	})
	return broker
}

func (c *client) transactor(id string, protocol txnProtocol, timeoutMillis int32) transactor {
	c.Helper()
	c.coordinatorOf(id)
	p := transactor{client: c, id: id, protocol: protocol, Producer: batch.Producer{ID: -1, Epoch: -1}}
	wantCode(c, "initialising", p.initialise(5, timeoutMillis), nil)
	return p
}

func (p *transactor) initialise(version int16, timeoutMillis int32) (code int16) {
	response := ask[*kmsg.InitProducerIDResponse](p.client, &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: &p.id, TransactionTimeoutMillis: timeoutMillis,
		ProducerID: p.ID, ProducerEpoch: p.Epoch,
	})
	if response.ErrorCode == 0 {
		p.Producer = batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
	}
	return response.ErrorCode
}

// add returns the names of the partitions' codes. From v4 it only verifies.
func (p *transactor) add(version int16, name string, partitions ...int32) string {
	response := ask[*kmsg.AddPartitionsToTxnResponse](p.client, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, VerifyOnly: true,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: name, Partitions: partitions}},
		}},
	})
	var names []string
	for i := range partitions {
		if version < 4 {
			names = append(names, codeName(response.Topics[0].Partitions[i].ErrorCode))
		} else {
			names = append(names, codeName(response.Transactions[0].Topics[0].Partitions[i].ErrorCode))
		}
	}
	return strings.Join(names, " ")
}

func codeName(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

func (p *transactor) addOffsets(version int16) (code int16) {
	return ask[*kmsg.AddOffsetsToTxnResponse](p.client, &kmsg.AddOffsetsToTxnRequest{
		Version: version, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: "group",
	}).ErrorCode
}

func (p *transactor) produceRequest(t topic, partition, sequence int32, text string) *kmsg.ProduceRequest {
	message := values(text).Message()
	message.Attributes |= 0x10 // transactional
	message.ProducerID, message.ProducerEpoch, message.FirstSequence = p.ID, p.Epoch, sequence
	request := t.produce(partition, batchtest.Encode(message))
	request.Version, request.TransactionID = p.protocol.produce, &p.id
	return request
}

// writeTo writes to a partition on its leader, as the protocol has it. The sequence is the one that the leader expects.
func (p *transactor) writeTo(leader *client, t topic, partition int32, text string) {
	p.Helper()
	if p.protocol == oldProtocol() {
		equal(p, "adding", p.add(3, t.name, partition), "ok")
	}
	leader.produce(p.produceRequest(t, partition, p.nextSequence(leader, t, partition), text), nil)
}

func (p *transactor) nextSequence(leader *client, t topic, partition int32) int32 {
	request := &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: []int32{partition}}},
	}
	described := ask[*kmsg.DescribeProducersResponse](leader, request).Topics[0].Partitions[0]
	for _, known := range described.ActiveProducers {
		if known.ProducerID == p.ID && known.ProducerEpoch == int32(p.Epoch) {
			return known.LastSequence + 1
		}
	}
	return 0
}

func (p *transactor) put(t topic, text string) { p.Helper(); p.writeTo(p.client, t, 0, text) }

func (p *transactor) end(commit bool, want error) {
	p.Helper()
	response := ask[*kmsg.EndTxnResponse](p.client, &kmsg.EndTxnRequest{
		Version: p.protocol.end, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit,
	})
	wantCode(p, fmt.Sprint("EndTxn v", p.protocol.end), response.ErrorCode, want)
	if want == nil && p.protocol.end >= 5 {
		p.Producer = batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
	}
}

func (p *transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
	return ask[*kmsg.DescribeTransactionsResponse](p.client, request).TransactionStates[0]
}

func (p *transactor) awaitState(state string) {
	p.Helper()
	p.eventually(state, func() bool { return p.describe().State == state })
}

func (p *transactor) forceAbort(name string, partition, coordinatorEpoch int32) (code int16) {
	request := &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: coordinatorEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{partition}}},
	}}}
	return ask[*kmsg.WriteTxnMarkersResponse](p.client, request).Markers[0].Topics[0].Partitions[0].ErrorCode
}

// committedContent is what a read_committed consumer sees in a topic's first partition, which this broker must lead.
// It returns only if no transaction is left open there.
func (c *client) committedContent(t topic) string {
	c.Helper()
	const last = "."
	c.put(t, 0, values(last))
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.conn.RemoteAddr().String()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: {0: kgo.NewOffset().AtStart()}}))
	must(c, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var texts []string
	for {
		fetches := consumer.PollFetches(ctx)
		must(c, fetches.Err())
		for record := range fetches.RecordsAll() {
			if string(record.Value) == last {
				return strings.Join(texts, " ")
			}
			texts = append(texts, string(record.Value))
		}
	}
}
