package txn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxPartitionBytes bounds a transaction's partitions at about 250,000, or 4,000 topics with the longest names.
	maxPartitionBytes = 1_000_000
	// A list of partitions up to this footprint is taken on a full broker too, so that ordinary transactions go on.
	smallListBytes = 1 << 10
	// Another broker's call is held in spells, and queues again for its connection after each. Otherwise a few
	// transactions that wait for an offline partition would take the connections from all others.
	holdSpell = 200 * time.Millisecond
)

// Enlist checks that partitions are in a producer's open transaction or, with add, adds them. It finds the
// coordinator, and waits if the last transaction is still completing. There is an error or nil for each partition:
// kerr.TransactionAbortable for one that is not in the transaction, and otherwise what the coordinator would tell a
// client of the latest version.
func (c *Coordinator) Enlist(
	ctx context.Context, id string, producer batch.Producer, partitions []peer.TopicPartition, add bool,
) []error {
	e := peer.Enlistment{
		TransactionalID: []byte(id), Producer: producer, Partitions: partitions, Add: add,
		HoldMillis: holdSpell.Milliseconds(),
	}
	for i, p := range partitions {
		if topic := c.options.Replicas.Topic(p.Topic); topic != nil && (i == 0 || p.Topic != partitions[i-1].Topic) {
			e.Topics = append(e.Topics, topic.ID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxHold+answerTimeout)
	defer cancel()
	a := answer{err: kerr.ConcurrentTransactions}
	for spells := int(maxHold / holdSpell); spells > 0 && errors.Is(a.err, kerr.ConcurrentTransactions); spells-- {
		a.enlisted, a.err = peer.Enlist.Call(ctx, c.options.Brokers, c.view.Load().image.Coordinator(meta.TransactionsTopic, id), e)
	}
	for _, passing := range []error{
		kerr.BrokerNotAvailable, kerr.NetworkException, kerr.UnsupportedVersion, kerr.UnknownTopicOrPartition,
	} {
		if errors.Is(a.err, passing) {
			a.err = wire.Errorf(kerr.CoordinatorNotAvailable, "The transaction's coordinator is not ready: %v", a.err)
		}
	}
	return a.byPartition(len(partitions))
}

func (a answer) byPartition(count int) []error {
	errs := make([]error, count)
	for i := range errs {
		if errs[i] = a.err; a.err == nil && (i >= len(a.enlisted) || !a.enlisted[i]) {
			errs[i] = kerr.TransactionAbortable
		}
	}
	return errs
}

func (c *Coordinator) enlistHere(ctx context.Context, e peer.Enlistment) ([]bool, error) {
	hold := min(time.Duration(e.HoldMillis)*time.Millisecond, maxHold)
	a := c.ask(ctx, string(e.TransactionalID), hold, enlistRequest(e))
	return a.enlisted, a.err
}

func enlistRequest(e peer.Enlistment) request {
	return func(m *machine, s *coord.Step) answer {
		if !knowsAll(s.Image, e) {
			return answer{err: kerr.UnknownTopicOrPartition}
		}
		t := m.transactions[string(e.TransactionalID)]
		if err := t.admit(e.Producer); err != nil {
			return answer{err: err}
		}
		if t.isCompleting() {
			return answer{err: kerr.ConcurrentTransactions}
		}
		lacks := func(p peer.TopicPartition) bool { return !partitionSet(t.Topics).has(p) }
		// In doubt a successor may have ended this transaction, and the request be for the next. A write finds that out.
		if e.Add && (s.InDoubt || t.State != ongoing || slices.ContainsFunc(e.Partitions, lacks)) {
			if err := m.add(s, t, e.Partitions); err != nil {
				return answer{err: err}
			}
		}
		enlisted := make([]bool, len(e.Partitions))
		for i, p := range e.Partitions {
			enlisted[i] = !lacks(p)
		}
		return answer{enlisted: enlisted}
	}
}

// knowsAll keeps out of a transaction what the coordinator's image lacks. A later coordinator has a later image, since
// that shows its election. So a partition that any coordinator misses has been deleted, and needs no marker.
func knowsAll(image *meta.Image, e peer.Enlistment) bool {
	for _, id := range e.Topics {
		if image.TopicByID(id) == nil {
			return false
		}
	}
	return !slices.ContainsFunc(e.Partitions, func(p peer.TopicPartition) bool { return topicOf(image, p) == nil })
}

func (m *machine) add(s *coord.Step, t *transaction, partitions []peer.TopicPartition) error {
	r, set := t.record, partitionSet(t.Topics).with(partitions)
	if set.bytes() > maxPartitionBytes {
		return wire.Errorf(kerr.PolicyViolation, "The transaction's list of partitions would take %d bytes, and the "+
			"limit is %d.", set.bytes(), maxPartitionBytes)
	}
	if set.footprint() > smallListBytes {
		if err := s.Room.CheckMember(kerr.PolicyViolation); err != nil {
			return err
		}
	}
	begins := r.State != ongoing
	if begins {
		r.StartTimestamp = s.Now.UnixMilli()
	}
	r.State, r.Topics, r.PreviousProducerID = ongoing, set, noID
	m.store(s, t.id, r)
	if begins {
		m.startTimeout(s, t)
	}
	return nil
}
