package txn

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// The versions of Kafka's records.
const keyVersion, valueVersion = 0, 1

const (
	// maxMachineBytes bounds the ids of one partition, each counted as its length and idOverheadBytes.
	maxMachineBytes = 128 << 20
	idOverheadBytes = 256
	// expiryStepBytes is how much of that one step may expire.
	expiryStepBytes = 256 << 10
)

// A machine is the coordinator of the ids in one partition.
type machine struct {
	logger *slog.Logger
	// deliver gets a decision's markers written, and then calls complete.
	deliver func(context.Context, decision)

	transactions map[string]*transaction
	open         map[*transaction]struct{}
	counts       [storedStates]int
	room         int  // what is left of maxMachineBytes
	listBytes    int  // the footprints of the lists of partitions
	warnedOfRoom bool // since the last look for expired ids
	expiry       coord.Timer
}

func newMachine(logger *slog.Logger, deliver func(context.Context, decision)) *machine {
	return &machine{
		logger: logger, deliver: deliver, room: maxMachineBytes,
		transactions: map[string]*transaction{}, open: map[*transaction]struct{}{},
	}
}

func (m *machine) Replay(e coord.Entry) error {
	if len(e.Key) < 2 || binary.BigEndian.Uint16(e.Key) != keyVersion {
		return nil
	}
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(e.Key); err != nil {
		return fmt.Errorf("reading a transaction's key: %w", err)
	}
	t := m.transactions[key.TransactionalID]
	if t != nil {
		m.tally(t, -1)
	}
	if e.Value == nil {
		delete(m.transactions, key.TransactionalID)
		return nil
	}
	stored, err := decode(e.Value)
	if err != nil {
		return fmt.Errorf("reading the state of transactional id %.100q: %w", key.TransactionalID, err)
	}
	if t == nil {
		t = &transaction{id: key.TransactionalID}
		m.transactions[t.id] = t
	}
	t.record, t.offset = stored, e.Offset
	m.tally(t, +1)
	return nil
}

func decode(value []byte) (record, error) {
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(value); err != nil {
		return record{}, err
	}
	if v.Version < 0 || v.Version > valueVersion || v.State < 0 || v.State >= storedStates {
		return record{}, fmt.Errorf("this release does not know version %d with state %d", v.Version, v.State)
	}
	return record(v), nil
}

// tally counts a transaction in, or out.
func (m *machine) tally(t *transaction, sign int) {
	m.counts[t.State] += sign
	m.room -= sign * footprint(t.id)
	m.listBytes += sign * partitionSet(t.Topics).footprint()
	if sign > 0 && t.isOpen() {
		m.open[t] = struct{}{}
	} else {
		delete(m.open, t)
	}
}

func footprint(id string) int { return len(id) + idOverheadBytes }

// footprint estimates the machine's memory, for coord.Room.
func (m *machine) footprint() int64 { return int64(maxMachineBytes - m.room + m.listBytes) }

// EndTransaction has nothing to do, since this topic is never part of a transaction.
func (*machine) EndTransaction(int64, bool) {}

// Follow has nothing to do, since each round of markers looks its partitions up.
func (*machine) Follow(*coord.Step, map[string]bool) {}

func (m *machine) Begin(s *coord.Step) {
	for t := range m.open {
		if t.isCompleting() {
			m.announce(s, t, s.LeaderEpoch)
		} else {
			m.startTimeout(s, t)
		}
	}
	s.Schedule(&m.expiry, s.Settings.Broker.Transactions.IDExpiryCheck, m.expire)
}

func keyOf(id string) []byte {
	return (&kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}).AppendTo(nil)
}

func (m *machine) store(s *coord.Step, id string, r record) {
	r.Version, r.LastUpdateTimestamp = valueVersion, s.Now.UnixMilli()
	s.Write(keyOf(id), (*kmsg.TxnMetadataValue)(&r).AppendTo(nil))
}

func (m *machine) startTimeout(s *coord.Step, t *transaction) {
	limit := time.Duration(t.TimeoutMillis) * time.Millisecond
	s.Schedule(&t.timeout, limit-age(s.ExpiryTime, t.StartTimestamp), func(s *coord.Step) {
		m.logger.Info("Aborting a transaction that has timed out",
			"id", t.id, "producer", t.ProducerID, "epoch", t.ProducerEpoch, "timeout", limit)
		m.decide(s, t, t.bumped(t.ProducerID), false)
	})
}

func (m *machine) expire(s *coord.Step) {
	settings, before := s.Settings.Broker.Transactions, m.room
	m.warnedOfRoom = false
	for id, t := range m.transactions {
		if m.room-before >= expiryStepBytes {
			s.Schedule(&m.expiry, 0, m.expire)
			return
		}
		if !t.isOpen() && age(s.ExpiryTime, t.LastUpdateTimestamp) >= settings.IDExpiry {
			s.Write(keyOf(id), nil)
		}
	}
	s.Schedule(&m.expiry, settings.IDExpiryCheck, m.expire)
}
