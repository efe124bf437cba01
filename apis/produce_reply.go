package apis

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const produceStorageErrorAt = 4

// answer writes the reply. With acks=0 there is none, and closing the connection is the only way to tell of an error.
func (p *producer) answer(call *produceCall, now time.Time) error {
	if call.body.Acks == 0 {
		for i := range call.writes {
			if w := &call.writes[i]; w.Err != nil {
				return fmt.Errorf("a produce with acks=0 failed: %w", w.Err)
			}
		}
		return nil
	}
	out, leaders := p.conn.Output(), hints{server: p.server, listener: p.conn.Listener()}
	reply, writes := wire.BeginProduceReply(out.Bytes, call.Header, len(call.topics)), call.writes
	for i := range call.topics {
		ref, count := &call.topics[i].ref, call.body.Topics[i].Partitions
		reply.BeginTopic(ref.name, ref.id, count)
		for j := range count {
			result := writes[j].result()
			if result.Code != 0 {
				result.Leader = leaders.after(result.Code, ref, call.byID, result.Index)
				call.route.errors.add(result.Code)
			}
			reply.Partition(&result)
		}
		reply.EndTopic()
		writes = writes[count:]
	}
	out.Bytes = reply.End(p.meter.ThrottleMillis(now), leaders.brokers...)
	return nil
}

func (w *write) result() wire.ProduceResult {
	result := wire.ProduceResult{Index: w.index, BaseOffset: -1, LogAppendTime: -1, LogStart: -1}
	if w.partition != nil && w.reachedLog() {
		result.LogStart = w.partition.Start()
	}
	if w.Err == nil {
		if result.BaseOffset = w.Offset; w.topic.Rules.LogAppendTime || w.Retried {
			result.LogAppendTime = w.Timestamp
		}
		return result
	}
	result.Code = codeAt(w.Err, w.call.Version, produceStorageErrorAt)
	if _, bare := w.Err.(*kerr.Error); !bare { //nolint:errorlint // a code that is wrapped comes with a message
		result.Message = w.Err.Error()
	}
	if refusal, ok := errors.AsType[*batch.Error](w.Err); ok {
		for _, record := range refusal.Records {
			result.RecordErrors = append(result.RecordErrors, wire.RecordError(record))
		}
	}
	return result
}

// reachedLog reports whether Kafka would tell where the log starts, by which a producer judges a refused sequence.
func (w *write) reachedLog() bool {
	if w.Err == nil {
		return true
	}
	if refusal, ok := errors.AsType[*batch.Error](w.Err); ok && refusal.Unframed || w.unconfirmed {
		return false
	}
	switch replica.KafkaError(w.Err) {
	case kerr.NotLeaderForPartition, kerr.KafkaStorageError, kerr.MessageTooLarge, kerr.RecordListTooLarge,
		kerr.CorruptMessage, kerr.InvalidRequiredAcks, kerr.InvalidTopicException, kerr.UnsupportedCompressionType,
		kerr.TransactionalIDAuthorizationFailed:
		return false
	case kerr.InvalidProducerEpoch:
		return !w.call.transactional // a transaction's epoch is checked before the append
	default:
		return true
	}
}
