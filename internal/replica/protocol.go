package replica

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// A replication stream is a connection that a follower has dialled. Both sides send messages of one size, of which
// three kinds are followed by more bytes. Its version is that of the hello that opened the connection. TCP's own
// window is the flow control: a leader that is ahead waits, and gathers more for its next write meanwhile.

const (
	messageBytes = 1 + 4 + 4 + 3*8
	subjectBytes = len(uuid.UUID{}) + 4 + 4
	// pushBytes is about the most that is sent of one partition before the next has its turn.
	pushBytes = 1 << 20

	// A follower pings every pingInterval, and either side gives the connection up after silenceLimit.
	pingInterval = time.Second
	silenceLimit = 6 * time.Second
)

type kind uint8

const (
	// From the follower.
	kindGreet       kind = 1 // number: its node id; position.end: its broker epoch
	kindSubscribe   kind = 2 // number: the leader epoch; position: its log; then a subject
	kindAcknowledge kind = 3 // position: its log
	kindUnsubscribe kind = 4
	kindPing        kind = 5 // which the leader sends back

	// From the leader. All but the first end the subscription.
	kindRecords  kind = 6 // number: how many bytes follow; position.start: the log's; position.end: the high watermark
	kindDiverged kind = 7 // number: the leader's nearest epoch; position.end: where that ends
	kindRestart  kind = 8 // position.end: the first offset that the leader still has
	kindRefused  kind = 9

	// These are for compacted logs, and end nothing.
	kindCleaned   kind = 10 // from the follower; position.end: how far it has cleaned
	kindCompacted kind = 11 // from the leader; position.start: how far it has purged; position.end: the gate

	// kindResume is kindRestart for a tiered log. Number: how many bytes follow, of a snapshot of producers.
	kindResume kind = 12
)

// isLeaders reports whether only a leader sends the kind.
func (k kind) isLeaders() bool {
	return kindRecords <= k && k <= kindRefused || k == kindCompacted || k == kindResume
}

// message is about one subscription. The follower picks a new slot for each, so that a late message finds none.
type message struct {
	kind   kind
	slot   uint32
	number int32
	position
}

// subject is the partition that is subscribed to, and the leader epoch of the follower's last batch.
type subject struct {
	peer.PartitionID
	lastEpoch int32
}

var bigEndian = binary.BigEndian

func (m message) appendTo(dst []byte) []byte {
	dst = bigEndian.AppendUint32(bigEndian.AppendUint32(append(dst, byte(m.kind)), m.slot), uint32(m.number))
	dst = bigEndian.AppendUint64(dst, uint64(m.start))
	dst = bigEndian.AppendUint64(dst, uint64(m.synced))
	return bigEndian.AppendUint64(dst, uint64(m.end))
}

func (s subject) appendTo(dst []byte) []byte {
	return bigEndian.AppendUint32(bigEndian.AppendUint32(append(dst, s.Topic[:]...), uint32(s.Partition)), uint32(s.lastEpoch))
}

// readMessage returns the message at the start of some bytes, and its size with what follows it. That may be more
// than there is, and the message is then incomplete.
func readMessage(data []byte) (m message, size int) {
	if len(data) < messageBytes {
		return m, messageBytes
	}
	m = message{kind(data[0]), bigEndian.Uint32(data[1:]), int32(bigEndian.Uint32(data[5:])), position{
		int64(bigEndian.Uint64(data[9:])), int64(bigEndian.Uint64(data[17:])), int64(bigEndian.Uint64(data[25:])),
	}}
	switch m.kind {
	case kindSubscribe:
		return m, messageBytes + subjectBytes
	case kindRecords, kindResume:
		return m, messageBytes + int(max(0, m.number))
	default:
		return m, messageBytes
	}
}

func readSubject(data []byte) subject {
	id := peer.PartitionID{Topic: uuid.UUID(data), Partition: int32(bigEndian.Uint32(data[16:]))}
	return subject{id, int32(bigEndian.Uint32(data[20:]))}
}

func (m message) unexpected() error {
	return fmt.Errorf("unexpected replication message of kind %d", m.kind)
}
