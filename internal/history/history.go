// Package history records what the clients of a cluster were told, and checks it for what no correct cluster says.
//
// Clients send unique values and note every outcome while faults strike. Once the cluster has healed, each partition
// is read whole, and Check compares the accounts. The simulator and the suites of real processes share it.
package history

import (
	"fmt"
	"math"
	"sync"
	"time"
)

// Partition names a partition.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Record is a value where a client found it.
type Record struct {
	Offset int64
	Value  Value
}

// History is safe for concurrent use. Each client must make its calls for a partition in the order of the events.
//
// A deposed leader may answer from the past until it learns of its successor, as in Kafka. So what one client has seen
// binds only that client and the final read, and a client must never go back to an earlier leader epoch.
type History struct {
	began time.Time

	mu     sync.Mutex
	events []*event // as pointers, since an hour has millions, which the checks sort into lists of their own
}

const finalRead = "the final read"

type action uint8

const (
	noted action = iota
	remarked
	sent
	acknowledged
	refused
	polled
	sawStart
	sawEnd
	deleting
	deleted
	electingUncleanly
	readWhole
	readReplica
	settled

	// These are of a whole transaction.
	committing
	committed
	aborted

	// These are of a group's progress in a partition.
	assigned
	offsetSent
	offsetAcknowledged
	offsetRefused
	sawOffset

	// These are of a share group.
	queued
	delivered
	accepting
	keeping
	confirmed
)

// Moment is a place in a history. The first event's is 1, so that 0 can stand for none.
type Moment int

const never Moment = math.MaxInt

type event struct {
	at        time.Duration
	moment    Moment
	action    action
	client    string // or the text of a note
	partition Partition
	offset    int64
	records   []Record

	// transaction is when the transaction began that the event belongs to.
	transaction Moment
	// since is when the request began that the event answers.
	since  Moment
	stable int64
	group  string
	epoch  int32
}

// New returns an empty history, whose times count from now.
func New() *History { return &History{began: time.Now()} }

func (h *History) add(e event) Moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.at, e.moment = time.Since(h.began), Moment(len(h.events)+1)
	h.events = append(h.events, &e)
	return e.moment
}

// Began is the time from which the history's own count.
func (h *History) Began() time.Time { return h.began }

// Now is later than all that has happened.
func (h *History) Now() Moment { return Moment(len(h.snapshot()) + 1) }

// Note puts a fault, or anything else that explains the history, in its place. Check ignores it.
func (h *History) Note(format string, args ...any) {
	h.add(event{action: noted, client: fmt.Sprintf(format, args...)})
}

// Remark is Note for what a client does, which would drown the faults.
func (h *History) Remark(format string, args ...any) {
	h.add(event{action: remarked, client: fmt.Sprintf(format, args...)})
}

// Send comes before the first attempt to write values. Until more is said, they may or may not be stored.
func (h *History) Send(p Partition, values ...Value) {
	h.add(event{action: sent, partition: p, records: recordsFrom(0, values)})
}

// Acknowledged says that values are stored from an offset on.
func (h *History) Acknowledged(p Partition, offset int64, values ...Value) {
	h.add(event{action: acknowledged, partition: p, records: recordsFrom(offset, values)})
}

// Refused says that every attempt to write values met an error which rules out that they were stored.
func (h *History) Refused(p Partition, values ...Value) {
	h.add(event{action: refused, partition: p, records: recordsFrom(0, values)})
}

func recordsFrom(offset int64, values []Value) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i] = Record{offset + int64(i), value}
	}
	return records
}

// Polled says that a client has read its next records, with read_committed where there are transactions. Every client
// begins at 0. The history keeps the slice.
func (h *History) Polled(client string, p Partition, records []Record) {
	if len(records) > 0 {
		h.add(event{action: polled, client: client, partition: p, records: records})
	}
}

// SawStart says that a client was told a partition's earliest offset.
func (h *History) SawStart(client string, p Partition, offset int64) {
	h.add(event{action: sawStart, client: client, partition: p, offset: offset})
}

// SawEnd says that a client was told a partition's latest offset: with read_committed, its last stable one.
func (h *History) SawEnd(client string, p Partition, offset int64) {
	h.add(event{action: sawEnd, client: client, partition: p, offset: offset})
}

// Deleting comes before a request to delete the records below an offset. From then on they may be gone.
func (h *History) Deleting(p Partition, offset int64) {
	h.add(event{action: deleting, partition: p, offset: offset})
}

// Deleted says that a client was told that the records below an offset are gone.
func (h *History) Deleted(client string, p Partition, offset int64) {
	h.add(event{action: deleted, client: client, partition: p, offset: offset})
}

// ElectingUncleanly comes before a request for such an election. What has been deleted until then may come back.
func (h *History) ElectingUncleanly(p Partition) {
	h.add(event{action: electingUncleanly, partition: p})
}

// ReadWhole gives all that a partition holds once the cluster has healed and all other clients have stopped.
func (h *History) ReadWhole(p Partition, start int64, records []Record) {
	h.add(event{action: readWhole, client: finalRead, partition: p, offset: start, records: records})
}

// ReadReplica is ReadWhole for one replica's own copy.
func (h *History) ReadReplica(replica string, p Partition, start int64, records []Record) {
	h.add(event{action: readReplica, client: replica, partition: p, offset: start, records: records})
}

// Settled gives a partition's last stable offset and its end, once the cluster has healed, all other clients have
// stopped, and every transaction has had the time to run out.
func (h *History) Settled(p Partition, stable, end int64) {
	h.add(event{action: settled, client: finalRead, partition: p, offset: end, stable: stable})
}

func (h *History) snapshot() []*event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.events
}
