package sim

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

// processor is a member that reads the events, and commits its results in the ledger together with its offsets.
type processor struct {
	member   *member
	producer *transactor
}

var errIdle = errors.New("nothing has been processed yet")

func (p processor) process(partition int32) error {
	m, t := p.member, p.producer
	if err := t.prepare(); err != nil { // first, since that ends a transaction which keeps the offsets unstable
		return err
	}
	position, err := m.position(partition)
	if err != nil {
		return err
	}
	claim := m.claim(partition)
	inputs, err := t.leaders[claim.Partition].readOn(claim.Partition, position)
	switch {
	case err != nil:
		return err
	case len(inputs) == 0 && position < 0:
		return errIdle
	case len(inputs) == 0:
		return nil
	}
	return t.run([]history.Partition{t.anyLedger()}, func() error {
		if err := p.sendOffset(claim, inputs); err != nil {
			return err
		}
		switch m.random.IntN(20) {
		case 0, 1, 2:
			return errors.Join(t.abort(), errOver)
		case 3: // so long that a successor finds the offset pending
			m.world.stall(between(m.random, session/2, transactionTimeout))
		}
		m.positions[partition] = inputs[len(inputs)-1].Offset + 1
		return t.commit()
	})
}

// readOn goes on from an offset, or from the start if that is later.
func (c *client) readOn(p history.Partition, offset int64) (records []history.Record, _ error) {
	err := c.atLeader(p, func(leader *machine) error {
		start, err := c.listOffset(leader, p, earliest, readCommitted)
		if err == nil {
			records, _, err = c.fetch(leader, p, max(start, offset))
		}
		if errors.Is(err, kerr.OffsetOutOfRange) { // after a deletion, or at a deposed leader
			return kerr.OffsetNotAvailable
		}
		return err
	})
	return records, err
}

func (p processor) sendOffset(claim history.Claim, inputs []history.Record) error {
	m, t := p.member, p.producer
	if !t.implicit {
		_, err := call(t, &kmsg.AddOffsetsToTxnRequest{
			Version: 3, TransactionalID: t.name, ProducerID: t.producerID, ProducerEpoch: t.producerEpoch,
			Group: claim.Group,
		}, func(r *kmsg.AddOffsetsToTxnResponse) int16 { return r.ErrorCode })
		if err != nil {
			return err
		}
	}
	request := &kmsg.TxnOffsetCommitRequest{
		Version: t.version(5, 3, 4), TransactionalID: t.name, ProducerID: t.producerID, ProducerEpoch: t.producerEpoch,
		Group: claim.Group, Generation: claim.Epoch, MemberID: m.id,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: events,
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
				{Partition: claim.Partition.Index, Offset: inputs[len(inputs)-1].Offset + 1, LeaderEpoch: -1},
			},
		}},
	}
	commit := t.current.Process(claim, inputs)
	err := t.retry(func() error {
		return m.atCoordinator(ofGroup, claim.Group, func(coordinator *machine) error {
			response, err := ask[*kmsg.TxnOffsetCommitResponse](m.client, coordinator, request)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		})
	})
	if err != nil {
		return fmt.Errorf("TxnOffsetCommit: %w", err)
	}
	commit.Acknowledged()
	return nil
}
