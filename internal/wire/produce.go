package wire

import "github.com/klamm-io/klamm/internal/uuid"

// The versions of Produce that changed something.
const (
	produceLogStart = 5
	// ProduceZstd is the first version that may carry zstd.
	ProduceZstd          = 7
	produceErrorMessages = 8
	produceFlexible      = 9
	produceLeaderHints   = 10
	// ProduceTopicIDs is the first version that names topics by id.
	ProduceTopicIDs = 13
)

// ProduceRequest is a Produce of version 3 to 13. Its byte slices point into the frame it was read from.
type ProduceRequest struct {
	TransactionalID []byte
	Acks            int16
	TimeoutMillis   int32
	Topics          []RequestTopic
	Partitions      []ProducePartition // of all topics, in order
}

// RequestTopic is a topic and how many of the request's partitions belong to it.
type RequestTopic struct {
	Topic
	Partitions int
}

// ProducePartition is the records for one partition; they are nil if null.
type ProducePartition struct {
	Index   int32
	Records []byte
}

// Read decodes what ReadHeader has left, reusing the receiver's slices.
func (p *ProduceRequest) Read(rest []byte, version int16) error {
	r := reader{rest: rest, flexible: version >= produceFlexible}
	r.skipTags()
	p.TransactionalID, p.Acks, p.TimeoutMillis = r.nullableString(), r.int16(), r.int32()
	p.Topics, p.Partitions = p.Topics[:0], p.Partitions[:0]
	for topics := r.count(0); topics > 0 && r.err == nil; topics-- {
		topic := RequestTopic{r.topic(version >= ProduceTopicIDs), r.count(len(p.Partitions))}
		for i := 0; i < topic.Partitions && r.err == nil; i++ {
			p.Partitions = append(p.Partitions, ProducePartition{Index: r.int32(), Records: r.nullableBytes()})
			r.skipTags()
		}
		p.Topics = append(p.Topics, topic)
		r.skipTags()
	}
	r.skipTags()
	return r.err
}

// ProduceResult is one partition's part of the reply.
type ProduceResult struct {
	Index                               int32
	Code                                int16
	BaseOffset, LogAppendTime, LogStart int64
	Message                             string
	RecordErrors                        []RecordError
	Leader                              Redirect
}

// RecordError names a record that got its batch refused.
type RecordError = struct {
	Index   int32
	Message string
}

// ProduceReply writes a reply, in the order BeginProduceReply, (BeginTopic, Partition..., EndTopic)..., End.
type ProduceReply struct {
	writer
	version int16
	start   int
}

// BeginProduceReply starts the reply to a request at the end of dst.
func BeginProduceReply(dst []byte, request Header, topics int) ProduceReply {
	flexible := request.Version >= produceFlexible
	reply := ProduceReply{writer{BeginReply(dst, request.CorrelationID, flexible), flexible}, request.Version, len(dst)}
	reply.length(topics)
	return reply
}

// BeginTopic starts a topic.
func (w *ProduceReply) BeginTopic(name string, id uuid.UUID, partitions int) {
	w.topic(w.version >= ProduceTopicIDs, name, id)
	w.length(partitions)
}

// Partition writes a partition's result.
func (w *ProduceReply) Partition(result *ProduceResult) {
	w.int32(result.Index)
	w.int16(result.Code)
	w.int64(result.BaseOffset)
	w.int64(result.LogAppendTime)
	if w.version >= produceLogStart {
		w.int64(result.LogStart)
	}
	if w.version >= produceErrorMessages {
		w.length(len(result.RecordErrors))
		for _, record := range result.RecordErrors {
			w.int32(record.Index)
			w.message(record.Message)
			w.noTags()
		}
		w.message(result.Message)
	}
	if result.Leader.Set && w.version >= produceLeaderHints {
		w.leaderTag(0, result.Leader)
	} else {
		w.noTags()
	}
}

// EndTopic ends a topic.
func (w *ProduceReply) EndTopic() { w.noTags() }

// End finishes the reply, with the addresses of the leaders that it names, and returns the buffer.
func (w *ProduceReply) End(throttleMillis int32, leaders ...Broker) []byte {
	if w.int32(throttleMillis); w.version < produceLeaderHints {
		leaders = nil
	}
	w.brokersTag(leaders)
	EndReply(w.Bytes[w.start:], 0)
	return w.Bytes
}
