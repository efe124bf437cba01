package apis

import (
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// pipelineDepth is how many of a connection's produces may be unanswered.
	pipelineDepth = 64
	// keptWrites is the most partitions of a request whose memory is kept for the next.
	keptWrites = 4096
	allAcks    = -1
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
	byID   bool
	topics []produceTopic // as in the body
	writes []write
	// confirmed is how many of the writes are ready to be answered.
	confirmed int
	blamed    int // records that the reply names as faulty
	// appended is when all of its writes were in their logs, or zero until they are.
	appended      time.Time
	transactional bool
}

type produceTopic struct {
	ref   topicRef
	found *replica.Topic // nil if it is not known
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

// These are what a waiting produce takes for each of its partitions and topics.
const (
	writeBytes = int(unsafe.Sizeof(write{}))
	topicBytes = int(unsafe.Sizeof(wire.RequestTopic{}) + unsafe.Sizeof(produceTopic{}))
)

// startProduce stages a request's writes. They are appended in advance, with those of the other frames of its read.
func (s *session) startProduce(r request) error {
	if s.producer == nil {
		s.producer = &producer{watcher: replica.Watcher{Wake: s.conn.Wake}}
		s.producer.init(s.server, s.conn, &s.meter)
	}
	call := s.server.produceCalls.Get().(*produceCall)
	call.request, call.byID = r, r.Version >= wire.ProduceTopicIDs
	if err := call.body.Read(r.rest, r.Version); err != nil {
		return r.malformed(err)
	}
	if err := s.clearProduce(call, call.findTopics(s.server)); err != nil {
		return err
	}
	if err := s.conn.Grow(len(call.body.Partitions) * writeBytes); err != nil {
		return err
	}
	s.meter.ChargeBytes(meta.ProducerByteRate, clientIDStart+len(r.clientID)+len(r.rest), r.began)
	s.producer.take(call)
	return nil
}

// findTopics looks each topic up once for all of its partitions, and returns the first that is not known.
func (c *produceCall) findTopics(server *Server) (unknown *topicRef) {
	c.topics = slices.Grow(c.topics[:0], len(c.body.Topics))[:len(c.body.Topics)]
	for i := range c.topics {
		topic, named := &c.topics[i], &c.body.Topics[i]
		topic.ref, topic.found = server.keep(&named.Topic, c.byID)
		if named.Name = nil; topic.found == nil && unknown == nil {
			unknown = &topic.ref
		}
	}
	return unknown
}

func (p *producer) take(call *produceCall) {
	call.confirmed, call.blamed, call.appended = 0, 0, time.Time{}
	call.writes = slices.Grow(call.writes[:0], len(call.body.Partitions))
	for i := range call.topics {
		topic, refusal := &call.topics[i], p.clearance.refusal(i)
		for _, partition := range call.body.Partitions[len(call.writes):][:call.body.Topics[i].Partitions] {
			call.writes = append(call.writes, write{call: call, ref: &topic.ref, index: partition.Index, records: partition.Records})
			p.stage(&call.writes[len(call.writes)-1], topic.found, refusal)
		}
	}
	p.clearance.reset()
	clear(call.body.Partitions)
	call.dropFrame()
	p.calls = append(p.calls, call)
}

// admits reports whether the next request may start.
func (p *producer) admits(isProduce bool) bool {
	return p == nil || len(p.calls) == 0 || isProduce && len(p.calls) < pipelineDepth
}

// advance appends what is staged, and then answers the oldest calls as far as their writes are confirmed.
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
		p.recycle(call)
		answered++
	}
	p.watcher.Follow(&p.watch, nil)
	return nil
}

func (p *producer) recycle(call *produceCall) {
	if cap(call.writes) <= keptWrites && cap(call.topics) <= keptWrites {
		clear(call.writes)
		clear(call.topics)
		call.from, call.topic = nil, nil
		p.server.produceCalls.Put(call)
	}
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

func (p *producer) memory() (bytes int) {
	if p == nil {
		return 0
	}
	for _, call := range p.calls {
		bytes += len(call.writes)*writeBytes + len(call.topics)*topicBytes
	}
	return bytes + len(p.retrying)*retryingBytes
}

func (p *producer) close() {
	if p != nil {
		p.watcher.Follow(&p.watch, nil)
	}
}
