package apis

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/quota"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// loopTime is how long one connection may keep an event loop decompressing before a worker takes over.
	loopTime = 2 * time.Millisecond
	// maxRetrying is how many refused batches a connection remembers.
	maxRetrying = 4096
	// retryingBytes is about what each of those takes.
	retryingBytes = 128
	// maxBlamed is how many faulty records one reply names. Each takes 20 times the room of a small record.
	maxBlamed = 10_000
)

// appender gathers the writes of one socket read by partition, so that each partition takes one lock and one pwritev.
type appender struct {
	server *Server
	conn   *netio.Conn
	meter  *quota.Meter

	chains  []chain
	chainOf map[*replica.Partition]int
	done    int // chains that are settled
	run     []*segstore.Append
	// finish is appendRest on a worker, bound once so that starting it allocates no closure.
	finish func()

	// retrying is the first batch of each producer and partition that was refused and will be sent again. Later
	// ones are already on their way, and must not get in ahead of it.
	retrying map[producerPartition]sequence
}

// chain is a partition's unsettled writes, in order.
type chain struct {
	first, last *write
}

type producerPartition struct {
	producer  int64
	topic     topicRef
	partition int32
}

type sequence struct {
	epoch int16
	first int32
}

func (a *appender) init(server *Server, conn *netio.Conn, meter *quota.Meter) {
	a.server, a.conn, a.meter, a.chainOf = server, conn, meter, map[*replica.Partition]int{}
	a.finish = func() {
		began := time.Now()
		a.appendRest(began, true)
		meter.ChargeTime(min(time.Since(began), maxBusy), time.Now())
	}
}

// stage puts a write at the end of its partition's chain, or settles it if it is refused whatever its batch.
func (a *appender) stage(w *write, topic *replica.Topic, refusal *kerr.Error) {
	if refusal != nil {
		w.Err = refusal
	} else {
		w.Err = w.aim(topic)
	}
	if w.Err != nil {
		a.settle(w)
		return
	}
	if i, known := a.chainOf[w.partition]; known {
		a.chains[i].last.next, a.chains[i].last = w, w
	} else {
		a.chainOf[w.partition], a.chains = len(a.chains), append(a.chains, chain{w, w})
	}
}

// aim finds a write's partition in a topic, which may be nil.
func (w *write) aim(topic *replica.Topic) (err error) {
	w.topic = topic
	w.partition, err = replicaOf(topic, w.call.byID, w.index)
	switch acks := w.call.body.Acks; {
	case err != nil:
		return err
	case acks < allAcks || acks > 1:
		return kerr.InvalidRequiredAcks
	case topic.Internal:
		return wire.Errorf(kerr.InvalidTopicException, "%s is written only by the broker", topic.Name)
	case topic.Origin.Mirrored():
		return topic.CheckWritable()
	default:
		return nil
	}
}

// appendStaged reports whether every write is settled. If not, a worker has them.
func (a *appender) appendStaged(now time.Time) bool {
	if len(a.chains) == 0 {
		return true
	}
	if !a.appendRest(now, false) {
		a.conn.Offload(a.finish)
		return false
	}
	if len(a.chains) > keptWrites {
		a.chains, a.chainOf = nil, map[*replica.Partition]int{}
	}
	clear(a.chainOf)
	clear(a.chains)
	a.chains, a.done = a.chains[:0], 0
	return true
}

func (a *appender) appendRest(now time.Time, mayBlock bool) bool {
	for ; a.done < len(a.chains); a.done++ {
		for c := &a.chains[a.done]; c.first != nil; {
			if !a.appendRun(c, now, mayBlock) {
				return false
			}
		}
	}
	return true
}

// appendRun settles a chain up to and including its first bad batch, and reports false if it would have to wait.
func (a *appender) appendRun(c *chain, now time.Time, mayBlock bool) bool {
	var stop error
	a.run = a.run[:0]
	acks := c.first.call.body.Acks
	for w := c.first; w != nil && stop == nil && w.call.body.Acks == acks; w = w.next {
		if stop = a.admit(w, now, mayBlock); stop == nil && w.needsVerification() {
			stop = segstore.ErrUnverified
		} else if stop == nil {
			w.Overtakes = w.skipsFirstSequence() || len(a.retrying) > 0 && a.overtakes(w)
			a.run = append(a.run, &w.Append)
		}
		if mayBlock && w.topic.Rules.Recompress { // one at a time, since the result may be far larger than the frame
			break
		}
	}
	settled := 0
	if len(a.run) > 0 {
		settled = c.first.partition.Append(a.run, acks == allAcks, now.UnixMilli(), mayBlock)
	}
	for range settled {
		if w := c.first; errors.Is(w.Err, segstore.ErrUnverified) { // a marker or an election has come just now
			w.Err = refuseUnverified(w.Err, w.call.Version)
		}
		a.settle(c.first)
		c.first = c.first.next
	}
	if clear(a.run); settled < len(a.run) || errors.Is(stop, batch.ErrHeavy) {
		return false
	}
	switch {
	case stop == nil:
	case !errors.Is(stop, segstore.ErrUnverified):
		c.first.Err = c.first.call.limitBlame(stop)
		a.settle(c.first)
		c.first = c.first.next
	case settled > 0: // they may have opened the transaction
	case mayBlock:
		a.verify(c.first)
	default:
		return false
	}
	return true
}

// admit validates a write's batch, unless that has been done or its verification has failed.
func (a *appender) admit(w *write, now time.Time, mayBlock bool) (err error) {
	if w.Batch != nil || w.Err != nil {
		return w.Err
	}
	b, validator := batch.View(w.records), a.server.validator
	if b.CheckHeader() == nil {
		if err := w.checkEnvelope(b); err != nil {
			return err
		}
		if !mayBlock && b.Codec() != batch.None && time.Since(now) > loopTime {
			return batch.ErrHeavy
		}
	}
	if mayBlock {
		b, err = validator.Admit(w.records, &w.topic.Rules, now.UnixMilli())
	} else {
		b, err = validator.TryAdmit(w.records, &w.topic.Rules, now.UnixMilli())
	}
	if err != nil {
		return err
	}
	if int64(len(b)) > w.topic.Settings.SegmentBytes {
		return wire.Errorf(kerr.RecordListTooLarge,
			"the batch has %d bytes and segment.bytes is %d", len(b), w.topic.Settings.SegmentBytes)
	}
	w.Batch = b
	return nil
}

// skipsFirstSequence holds for transaction.version 2, where each transaction has an epoch of its own and so must
// begin at sequence 0.
func (w *write) skipsFirstSequence() bool {
	return w.Batch.IsTransactional() && w.call.Version >= produceImplicitAddAt && w.Batch.BaseSequence() != 0
}

// overtakes is asked just before each attempt to append, since a batch may be refused after the next was admitted.
func (a *appender) overtakes(w *write) bool {
	refused, found := a.retrying[producerPartition{w.Batch.ProducerID(), *w.ref, w.index}]
	return found && refused.epoch == w.Batch.ProducerEpoch() && refused.first < w.Batch.BaseSequence()
}

// limitBlame takes the list of faulty records off a refusal once the reply has no room for it.
func (c *produceCall) limitBlame(err error) error {
	if refusal, ok := errors.AsType[*batch.Error](err); ok {
		if c.blamed += len(refusal.Records); c.blamed > maxBlamed {
			refusal.Records = nil
		}
	}
	return err
}

// checkEnvelope holds a batch against the request that carries it.
func (w *write) checkEnvelope(b batch.View) error {
	switch {
	case b.Codec() == batch.Zstd && w.call.Version < wire.ProduceZstd:
		return kerr.UnsupportedCompressionType
	case b.IsTransactional() && w.call.body.TransactionalID == nil:
		return kerr.TransactionalIDAuthorizationFailed
	default:
		return nil
	}
}

// settle counts a write that has been appended or refused, and lets go of its frame.
func (a *appender) settle(w *write) {
	if b := batch.View(w.records); (w.Err != nil || len(a.retrying) > 0) && b.CheckHeader() == nil && b.ProducerID() >= 0 {
		a.trackRetry(w, b)
	}
	w.count(&a.server.replicas.Traffic)
	if w.topic != nil {
		w.count(w.topic.Traffic)
	}
	w.records, w.Batch = nil, nil
}

func (a *appender) trackRetry(w *write, b batch.View) {
	key := producerPartition{b.ProducerID(), *w.ref, w.index}
	if w.Err == nil {
		delete(a.retrying, key)
		return
	}
	earlier, found := a.retrying[key]
	if !replica.KafkaError(w.Err).Retriable || found && earlier.epoch == b.ProducerEpoch() && earlier.first <= b.BaseSequence() {
		return
	}
	if a.retrying == nil || len(a.retrying) >= maxRetrying {
		a.retrying = map[producerPartition]sequence{}
	}
	a.retrying[key] = sequence{b.ProducerEpoch(), b.BaseSequence()}
}

func (w *write) count(traffic *replica.Traffic) {
	traffic.Produces.Add(1)
	if w.Err != nil {
		traffic.FailedProduces.Add(1)
		traffic.BytesRejected.Add(int64(len(w.records)))
	} else {
		traffic.BytesIn.Add(int64(len(w.Batch)))
		traffic.MessagesIn.Add(w.End - w.Offset)
	}
}
