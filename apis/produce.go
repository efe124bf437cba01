package apis

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// pipelineDepth is how many of a connection's produces may be unanswered.
	pipelineDepth = 64
	// keptWrites is the most partitions of a request whose memory is kept for the next.
	keptWrites            = 4096
	produceStorageErrorAt = 4
	allAcks               = -1
)

// producer is a connection's produces, from their frames to their replies.
type producer struct {
	appender
	calls     []*produceCall // unanswered, oldest first
	clearance clearance
	// The first call waits for one partition at a time.
	watcher replica.Watcher
	watch   replica.Watch
}

type produceCall struct {
	request
	body   wire.ProduceRequest
	topics []topicRef
	writes []write
	// confirmed is how many of the writes are ready to be answered.
	confirmed int
	blamed    int // records that the reply names as faulty
	// appended is when all of its writes were in their logs, or zero until they are.
	appended      time.Time
	transactional bool
}

// write is one partition's part of a produce.
type write struct {
	segstore.Append
	call      *produceCall
	ref       *topicRef
	index     int32
	topic     *replica.Topic
	partition *replica.Partition
	// records lies in the frame, and is dropped once the write is settled.
	records []byte
	next    *write // for the same partition
	// verifications counts the calls to the transaction's coordinator.
	verifications int8
	unconfirmed   bool // the coordinator has refused
}

func (s *session) startProduce(r request) error {
	if s.producer == nil {
		s.producer = &producer{}
		s.producer.init(s.server, s.conn, &s.meter)
		s.producer.watcher.Wake = s.conn.Wake
	}
	call := s.server.produceCalls.Get().(*produceCall)
	if err := call.body.Read(r.rest, r.Version); err != nil {
		return r.malformed(err)
	}
	if err := s.clearProduce(&r, &call.body); err != nil {
		return err
	}
	if err := s.conn.Grow(len(call.body.Partitions) * int(unsafe.Sizeof(write{}))); err != nil {
		return err
	}
	s.meter.ChargeBytes(meta.ProducerByteRate, clientIDStart+len(r.clientID)+len(r.rest), r.began)
	call.request, call.confirmed, call.blamed, call.appended = r, 0, 0, time.Time{}
	call.topics = slices.Grow(call.topics[:0], len(call.body.Topics))
	call.writes = slices.Grow(call.writes[:0], len(call.body.Partitions))
	for i := range call.body.Topics {
		topic := &call.body.Topics[i]
		call.topics = append(call.topics, s.server.keep(&topic.Topic))
		refusal := s.producer.clearance.refusal(i)
		for _, partition := range call.body.Partitions[len(call.writes):][:topic.Partitions] {
			call.writes = append(call.writes, write{
				call: call, ref: &call.topics[i], index: partition.Index, records: partition.Records,
			})
			s.producer.stage(&call.writes[len(call.writes)-1], refusal)
		}
		topic.Name = nil
	}
	s.producer.clearance.reset()
	clear(call.body.Partitions)
	call.dropFrame()
	s.producer.calls = append(s.producer.calls, call)
	return nil
}

// admits reports whether the next request may start.
func (p *producer) admits(isProduce bool) bool {
	return p == nil || len(p.calls) == 0 || isProduce && len(p.calls) < pipelineDepth
}

func (p *producer) advance(now time.Time) error {
	if !p.appendStaged(now) || len(p.calls) == 0 {
		return nil
	}
	answered, finished := 0, time.Now()
	p.meter.ChargeTime(finished.Sub(now), finished)
	for i := len(p.calls) - 1; i >= 0 && p.calls[i].appended.IsZero(); i-- {
		p.calls[i].noteAppended(finished)
	}
	defer func() { p.calls = slices.Delete(p.calls, 0, answered) }()
	for _, call := range p.calls {
		if call.body.Acks != 0 && !p.confirm(call, finished) {
			return nil
		}
		if err := p.answer(call, finished); err != nil {
			return err
		}
		call.remote = finished.Sub(call.appended)
		call.answered(finished)
		if answered++; cap(call.writes) <= keptWrites && cap(call.topics) <= keptWrites {
			clear(call.writes)
			call.from, call.topic = nil, nil
			p.server.produceCalls.Put(call)
		}
	}
	p.watcher.Follow(&p.watch, nil)
	return nil
}

// noteAppended lets go of the last that the call holds of its frame.
func (c *produceCall) noteAppended(now time.Time) {
	c.transactional, c.body.TransactionalID = len(c.body.TransactionalID) > 0, nil
	if c.appended = now; len(c.writes) > 0 {
		c.topic, c.partition = c.writes[0].topic, c.writes[0].index
	}
}

// confirm reports whether all of a call's writes may be answered. If not, the connection is woken once they might.
func (p *producer) confirm(call *produceCall, now time.Time) bool {
	for ; call.confirmed < len(call.writes); call.confirmed++ {
		w := &call.writes[call.confirmed]
		if w.Err != nil {
			continue
		}
		acknowledged, err := w.partition.Acknowledges(&w.Append, call.body.Acks == allAcks)
		if !acknowledged && err == nil {
			p.watcher.Follow(&p.watch, w.partition)
			p.watcher.Collect()
			acknowledged, err = w.partition.Acknowledges(&w.Append, call.body.Acks == allAcks)
		}
		if w.Err = err; acknowledged || err != nil {
			continue
		}
		call.topic, call.partition = w.topic, w.index
		// Kafka holds only acks=all to the timeout, but no write may wait for ever.
		deadline := call.began.Add(time.Duration(call.body.TimeoutMillis) * time.Millisecond)
		if call.body.Acks == 1 {
			deadline = deadline.Add(time.Minute)
		}
		if now.Before(deadline) {
			p.conn.WakeBy(now, deadline)
			return false
		}
		w.Err = kerr.RequestTimedOut
	}
	return true
}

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
		count := call.body.Topics[i].Partitions
		reply.BeginTopic(call.topics[i].name, call.topics[i].id, count)
		for j := range count {
			result := writes[j].result()
			result.Leader = leaders.after(result.Code, &call.topics[i], call.Version >= wire.ProduceTopicIDs, result.Index)
			call.route.errors.add(result.Code)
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

func (p *producer) memory() (bytes int) {
	if p == nil {
		return 0
	}
	for _, call := range p.calls {
		bytes += len(call.writes)*int(unsafe.Sizeof(write{})) + len(call.topics)*int(unsafe.Sizeof(wire.RequestTopic{}))
	}
	return bytes + len(p.retrying)*retryingBytes
}

func (p *producer) close() {
	if p != nil {
		p.watcher.Follow(&p.watch, nil)
	}
}
