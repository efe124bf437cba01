package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	transactionTimeout = 3 * time.Second
	// mostAttempts is how often a request is sent before its transaction is given up.
	mostAttempts      = 4
	transactionalFlag = 0x10
)

// transactor is the requests of a transactional producer. Its own client is that of the coordinator.
type transactor struct {
	*client
	name string
	// implicit is transaction.version 2: a write adds its partition, and each transaction has its own epoch.
	implicit bool
	leaders  map[history.Partition]*client
	next     history.Value

	incarnation
	// stale says that it needs a new epoch. In the old protocol any request without an answer makes it so, since a late
	// copy would be taken for part of the next transaction.
	stale   bool
	current history.Transaction
	added   map[history.Partition]bool
	// late is requests of past transactions, which a network could still deliver.
	late []func()
}

type incarnation struct {
	producerID    int64
	producerEpoch int16
	sequences     map[history.Partition]int32
}

func newIncarnation(id int64, epoch int16) incarnation {
	return incarnation{id, epoch, map[history.Partition]int32{}}
}

func (l *load) newTransactor(implicit bool) *transactor {
	t := &transactor{
		client: l.client(), implicit: implicit, leaders: map[history.Partition]*client{}, next: l.firstValue(),
		incarnation: newIncarnation(-1, -1), stale: true,
	}
	t.name = fmt.Sprintf("producer %d (implicit %v)", t.next.Producer, implicit)
	for _, p := range ownPartitions() {
		t.leaders[p] = l.client()
	}
	return t
}

func (t *transactor) close() {
	t.client.close()
	for _, leader := range t.leaders {
		leader.close()
	}
}

// isFencing reports an error that ends a transaction, and that a timeout, a successor or a late request explains.
func isFencing(err error) bool {
	return isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.TransactionAbortable)
}

func (t *transactor) retry(attempt func() error) (err error) {
	for range mostAttempts {
		if err = attempt(); err == nil || isFinal(err) {
			break
		}
		t.stale = t.stale || !t.implicit
	}
	return err
}

// call retries a request to the coordinator.
func call[Response kmsg.Response](t *transactor, request kmsg.Request, code func(Response) int16) (Response, error) {
	var response Response
	err := t.retry(func() error {
		return t.atCoordinator(ofTransactions, t.name, func(coordinator *machine) (err error) {
			if response, err = ask[Response](t.client, coordinator, request); err == nil {
				err = kerr.ErrorForCode(code(response))
			}
			return err
		})
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), err)
	}
	return response, err
}

// renew gets a new epoch: as a successor, or as the same producer going on (KIP-360).
func (t *transactor) renew(successor bool) error {
	request := &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &t.name, TransactionTimeoutMillis: int32(transactionTimeout.Milliseconds()),
		ProducerID: t.producerID, ProducerEpoch: t.producerEpoch,
	}
	if successor {
		request.ProducerID, request.ProducerEpoch = -1, -1
	}
	response, err := call(t, request, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
	if !successor && errors.Is(err, kerr.ProducerFenced) {
		return t.renew(true)
	}
	if t.stale = err != nil; err == nil {
		t.incarnation = newIncarnation(response.ProducerID, response.ProducerEpoch)
		t.world.history.Remark("%s has id %d and epoch %d", t.name, t.producerID, t.producerEpoch)
	}
	return err
}

func (t *transactor) prepare() error {
	if !t.stale {
		return nil
	}
	return t.renew(t.random.IntN(2) == 0)
}

func (t *transactor) begin() {
	t.current, t.added = t.world.history.Begin(t.name), map[history.Partition]bool{}
}

func (t *transactor) add(p history.Partition) error {
	if t.implicit || t.added[p] {
		return nil
	}
	_, err := call(t, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: t.name, ProducerID: t.producerID, ProducerEpoch: t.producerEpoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}, func(r *kmsg.AddPartitionsToTxnResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	t.added[p] = err == nil
	return err
}

// newWrite returns a function that makes one attempt to write the next batch, then or much later.
func (t *transactor) newWrite(p history.Partition) (attempt func() error) {
	batch, by, leader := newOutgoing(t.random, p, &t.next), t.incarnation, t.leaders[p]
	t.current.Send(p, batch.values...)
	batch.encode(func(header *kmsg.RecordBatch) {
		header.ProducerID, header.ProducerEpoch, header.FirstSequence = by.producerID, by.producerEpoch, by.sequences[p]
		header.Attributes |= transactionalFlag
	})
	batch.request.Version, batch.request.TransactionID = t.version(12, 9, 11), &t.name
	return func() error {
		return leader.atLeader(p, func(to *machine) (err error) {
			if err = leader.send(to, batch.request); err == nil {
				err = leader.awaitAcknowledgement(batch)
			}
			if err != nil {
				return fmt.Errorf("writing %s to %s: %w", batch.values[0], p, err)
			}
			by.sequences[p] += int32(len(batch.values))
			return nil
		})
	}
}

// version is what tells a broker which protocol a request speaks.
func (t *transactor) version(implicit int16, old ...int16) int16 {
	if t.implicit {
		return implicit
	}
	return pick(t.random, old...)
}

func (t *transactor) write(partitions ...history.Partition) error {
	for _, p := range partitions {
		if err := t.add(p); err != nil {
			return err
		}
		if err := t.retry(t.newWrite(p)); err != nil {
			return err
		}
	}
	return nil
}

func (t *transactor) end(commit bool) error {
	request := &kmsg.EndTxnRequest{
		Version: t.version(5, 1, 4), TransactionalID: t.name,
		ProducerID: t.producerID, ProducerEpoch: t.producerEpoch, Commit: commit,
	}
	code := func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode }
	response, err := call(t, request, code)
	if err == nil && commit {
		t.current.Committed()
	}
	if err == nil && t.implicit {
		t.incarnation = newIncarnation(response.ProducerID, response.ProducerEpoch)
		t.late = append(t.late, func() { _, _ = call(t, request, code) }) // only its effects matter
	}
	return err
}

func (t *transactor) commit() error {
	t.current.Committing()
	return t.end(true)
}

func (t *transactor) abort() error {
	t.current.Aborted()
	return t.end(false)
}
