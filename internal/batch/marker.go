package batch

import "encoding/binary"

// A marker's key is a version and one of these types; its value is a version and the coordinator's epoch.
const (
	abortType, commitType            = 0, 1
	markerKeyBytes, markerValueBytes = 4, 6
)

// Producer is one incarnation of a producer.
type Producer struct {
	ID    int64
	Epoch int16
}

// Marker ends a producer's transaction in one partition.
type Marker struct {
	Producer
	Commit           bool
	CoordinatorEpoch int32

	// The rest is not stored. It lets a leader tell a late copy of a marker from the one that is due.

	// Bumped says that Epoch is above that of the records that the marker ends, as with transaction.version 2.
	Bumped bool
	// Decision is the offset at which the coordinator logged the outcome, or -1 for an abort by an operator.
	Decision int64
}

// Producer is whose batch it is.
func (v View) Producer() Producer { return Producer{v.ProducerID(), v.ProducerEpoch()} }

// Batch returns the marker's control batch.
func (m *Marker) Batch(nowMillis int64) View {
	key := [markerKeyBytes]byte{3: abortType}
	if m.Commit {
		key[3] = commitType
	}
	var b Builder
	b.Add(key[:], binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch)))
	return b.finish(m.Producer, transactionalFlag|controlFlag, nowMillis)
}

// Marker reads a whole control batch. It reports false for one that compaction has emptied, or that ends nothing.
func (v View) Marker() (m Marker, ok bool) {
	m.Producer, m.Decision = v.Producer(), -1
	err := v.Entries(func(_ int64, key, value []byte) error {
		if len(key) >= markerKeyBytes && len(value) >= markerValueBytes {
			kind := binary.BigEndian.Uint16(key[2:])
			m.Commit, m.CoordinatorEpoch, ok = kind == commitType, int32(binary.BigEndian.Uint32(value[2:])), kind <= commitType
		}
		return nil
	})
	return m, ok && err == nil && v.IsControl()
}
