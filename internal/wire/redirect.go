package wire

import "encoding/binary"

// Redirect sends a client to another broker: after an error to a partition's leader (KIP-951), and in a successful
// fetch to a nearer follower (KIP-392). The zero value is none.
type Redirect struct {
	Set                 bool
	Broker, LeaderEpoch int32
}

// Broker is the address of a broker that a reply names as a leader.
type Broker struct {
	ID         int32
	Host, Rack string
	Port       int32
}

// leaderTag ends a partition with its leader as the one tagged field.
func (w *writer) leaderTag(tag byte, leader Redirect) {
	const size = 4 + 4 + 1
	w.Bytes = append(w.Bytes, 1, tag, size)
	w.int32(leader.Broker)
	w.int32(leader.LeaderEpoch)
	w.noTags()
}

// brokersTag ends a reply, with the brokers as its tagged field if there are any.
func (w *writer) brokersTag(brokers []Broker) {
	if len(brokers) == 0 {
		w.noTags()
		return
	}
	field := writer{flexible: true}
	field.length(len(brokers))
	for _, broker := range brokers {
		field.int32(broker.ID)
		field.string(broker.Host)
		field.int32(broker.Port)
		field.message(broker.Rack)
		field.noTags()
	}
	w.Bytes = append(binary.AppendUvarint(append(w.Bytes, 1, 0), uint64(len(field.Bytes))), field.Bytes...)
}
