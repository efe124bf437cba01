package wire

import "github.com/klamm-io/klamm/internal/uuid"

// The versions of Fetch that changed something.
const (
	fetchLogStart    = 5
	fetchSessions    = 7
	fetchLeaderEpoch = 9
	// FetchRack is the first version whose sender may read from a follower.
	FetchRack     = 11
	fetchFlexible = 12
	// FetchTopicIDs is the first version that names topics by id.
	FetchTopicIDs         = 13
	fetchWithoutReplicaID = 15
	fetchLeaderHints      = 16
)

// AnyReplica is the replica id of a tool that asks a broker about its own log, whether or not it leads.
const AnyReplica = -2

// replicaStateTag holds the replica id from fetchWithoutReplicaID on.
const replicaStateTag = 1

// The session epochs that ask for a full fetch (KIP-227).
const (
	NewSessionEpoch = 0
	NoSessionEpoch  = -1
)

// FetchRequest is a consumer's Fetch of version 4 to 18. Topic names point into the frame it was read from.
type FetchRequest struct {
	MaxWaitMillis, MinBytes, MaxBytes int32
	ReadCommitted, OfAnyReplica       bool
	SessionID, SessionEpoch           int32
	Topics                            []RequestTopic
	Partitions                        []FetchPartition // of all topics, in order
	ForgottenTopics                   []RequestTopic
	ForgottenPartitions               []int32
	Rack                              []byte
}

// FetchPartition is what is wanted of one partition. LeaderEpoch is negative if the client knows none.
type FetchPartition struct {
	Index, LeaderEpoch int32
	Offset             int64
	MaxBytes           int32
}

// Read decodes what ReadHeader has left, reusing the receiver's slices.
func (f *FetchRequest) Read(rest []byte, version int16) error {
	r := reader{rest: rest, flexible: version >= fetchFlexible}
	r.skipTags()
	f.OfAnyReplica = version < fetchWithoutReplicaID && r.int32() == AnyReplica
	f.MaxWaitMillis, f.MinBytes, f.MaxBytes, f.ReadCommitted = r.int32(), r.int32(), r.int32(), r.int8() == 1
	f.SessionID, f.SessionEpoch = 0, NoSessionEpoch
	if version >= fetchSessions {
		f.SessionID, f.SessionEpoch = r.int32(), r.int32()
	}
	f.Topics, f.Partitions = f.Topics[:0], f.Partitions[:0]
	for topics := r.count(0); topics > 0 && r.err == nil; topics-- {
		topic := RequestTopic{r.topic(version >= FetchTopicIDs), r.count(len(f.Partitions))}
		for i := 0; i < topic.Partitions && r.err == nil; i++ {
			f.Partitions = append(f.Partitions, readFetchPartition(&r, version))
		}
		f.Topics = append(f.Topics, topic)
		r.skipTags()
	}
	f.ForgottenTopics, f.ForgottenPartitions = f.ForgottenTopics[:0], f.ForgottenPartitions[:0]
	if version >= fetchSessions {
		f.readForgotten(&r, version)
	}
	if f.Rack = nil; version >= FetchRack {
		f.Rack = r.string()
	}
	if version < fetchWithoutReplicaID {
		r.skipTags()
	} else {
		f.readReplicaState(&r)
	}
	return r.err
}

func (f *FetchRequest) readReplicaState(r *reader) {
	for tags := r.uvarint(); tags > 0 && r.err == nil; tags-- {
		if tag, field := r.uvarint(), (reader{rest: r.take(r.uvarint())}); tag == replicaStateTag {
			f.OfAnyReplica = field.int32() == AnyReplica
		}
	}
}

func readFetchPartition(r *reader, version int16) FetchPartition {
	partition := FetchPartition{Index: r.int32(), LeaderEpoch: -1}
	if version >= fetchLeaderEpoch {
		partition.LeaderEpoch = r.int32()
	}
	partition.Offset = r.int64()
	if version >= fetchFlexible {
		r.int32() // a follower's last fetched epoch
	}
	if version >= fetchLogStart {
		r.int64() // a follower's log start
	}
	partition.MaxBytes = r.int32()
	r.skipTags()
	return partition
}

func (f *FetchRequest) readForgotten(r *reader, version int16) {
	for topics := r.count(0); topics > 0 && r.err == nil; topics-- {
		topic := RequestTopic{r.topic(version >= FetchTopicIDs), r.count(len(f.ForgottenPartitions))}
		for i := 0; i < topic.Partitions && r.err == nil; i++ {
			f.ForgottenPartitions = append(f.ForgottenPartitions, r.int32())
		}
		f.ForgottenTopics = append(f.ForgottenTopics, topic)
		r.skipTags()
	}
}

// FetchResult is one partition's part of the reply, apart from its records.
type FetchResult struct {
	Index                               int32
	Code                                int16
	HighWatermark, LastStable, LogStart int64
	Redirect                            Redirect
}

// FetchReply writes a reply, in the order BeginFetchReply, (BeginTopic, (BeginPartition, Abort...,
// BeginRecords, EndPartition)..., EndTopic)..., End. A partition's records go before its last call.
type FetchReply struct {
	writer
	version int16
	start   int
	leader  Redirect // of the partition being written
}

// BeginFetchReply starts the reply to a request at the end of dst.
func BeginFetchReply(dst []byte, request Header, throttleMillis int32, code int16, sessionID int32, topics int) FetchReply {
	flexible := request.Version >= fetchFlexible
	reply := FetchReply{
		writer: writer{BeginReply(dst, request.CorrelationID, flexible), flexible}, version: request.Version, start: len(dst),
	}
	reply.int32(throttleMillis)
	if request.Version >= fetchSessions {
		reply.int16(code)
		reply.int32(sessionID)
	}
	reply.length(topics)
	return reply
}

// BeginTopic starts a topic.
func (w *FetchReply) BeginTopic(name string, id uuid.UUID, partitions int) {
	w.topic(w.version >= FetchTopicIDs, name, id)
	w.length(partitions)
}

// BeginPartition starts a partition with a number of aborted transactions, which is -1 unless the fetch is
// read_committed.
func (w *FetchReply) BeginPartition(result *FetchResult, aborts int) {
	w.int32(result.Index)
	w.int16(result.Code)
	w.int64(result.HighWatermark)
	w.int64(result.LastStable)
	if w.version >= fetchLogStart {
		w.int64(result.LogStart)
	}
	w.length(aborts)
}

// Abort lists an aborted transaction.
func (w *FetchReply) Abort(producerID, firstOffset int64) {
	w.int64(producerID)
	w.int64(firstOffset)
	w.noTags()
}

// BeginRecords writes the rest of what precedes a partition's records. Those are never null: librdkafka rejects that.
func (w *FetchReply) BeginRecords(result *FetchResult, recordBytes int) {
	switch w.leader = result.Redirect; {
	case w.version < FetchRack:
	case result.Redirect.Set && result.Code == 0:
		w.int32(result.Redirect.Broker)
		w.leader = Redirect{}
	default:
		w.int32(-1)
	}
	w.length(recordBytes)
}

// EndPartition ends a partition.
func (w *FetchReply) EndPartition() {
	if w.leader.Set && w.version >= fetchLeaderHints {
		w.leaderTag(1, w.leader)
	} else {
		w.noTags()
	}
}

// EndTopic ends a topic.
func (w *FetchReply) EndTopic() { w.noTags() }

// End finishes the reply, of which fileBytes are sent from files, with the addresses of the leaders that it names.
// It returns the buffer.
func (w *FetchReply) End(fileBytes int, leaders ...Broker) []byte {
	if w.version < fetchLeaderHints {
		leaders = nil
	}
	w.brokersTag(leaders)
	EndReply(w.Bytes[w.start:], fileBytes)
	return w.Bytes
}
