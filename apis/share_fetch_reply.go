package apis

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// shareFetchResponse leaves its larger ranges of records to be sent from their files.
type shareFetchResponse struct {
	kmsg.ShareFetchResponse
	call    *pendingCall
	answers []*queues.Answer // in the order of the partitions
}

func (s *session) shareFetchResponse(reply *queues.Reply) kmsg.Response {
	r := &shareFetchResponse{call: s.call}
	r.Version, r.AcquisitionLockTimeoutMillis = s.call.Version, reply.LockMillis
	r.ErrorCode, r.ErrorMessage = wire.Status(reply.Err)
	leaders := hints{server: s.server, listener: s.conn.Listener()}
	for _, answers := range byTopic(reply.Answers) {
		topic := kmsg.ShareFetchResponseTopic{TopicID: answers[0].Topic}
		for _, a := range answers {
			p := kmsg.ShareFetchResponseTopicPartition{Partition: a.Partition}
			p.ErrorCode, p.ErrorMessage = shareStatus(a.FetchErr)
			p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage = shareStatus(a.AckErr)
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = leaders.ofShare(p.ErrorCode, a)
			for _, run := range a.Acquired {
				p.AcquiredRecords = append(p.AcquiredRecords, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{
					FirstOffset: run.First, LastOffset: run.Last, DeliveryCount: run.Deliveries,
				})
			}
			s.accountDelivery(a)
			topic.Partitions = append(topic.Partitions, p)
		}
		r.Topics, r.answers = append(r.Topics, topic), append(r.answers, answers...)
	}
	for _, b := range leaders.brokers {
		r.NodeEndpoints = append(r.NodeEndpoints,
			kmsg.ShareFetchResponseNodeEndpoint{NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: rackOf(b)})
	}
	return r
}

// AppendTo may be called once, and hands the files to the call.
func (r *shareFetchResponse) AppendTo(dst []byte) []byte {
	answers, copied := r.answers, int64(0)
	return wire.AppendShareFetch(dst, &r.ShareFetchResponse, func(dst []byte) []byte {
		records := answers[0].Records
		answers, dst = answers[1:], binary.AppendUvarint(dst, uint64(records.Length+1))
		if records.Length > 0 && records.Length < copyBelowBytes && copied < maxCopiedBytes {
			copied += records.Length
			dst = copyRecords(dst, &records)
		}
		if records.File != nil {
			r.call.files = append(r.call.files, splice{len(dst), records})
			r.call.fileBytes += int(records.Length)
		}
		return dst
	})
}

// splice is a range of a file that follows so many bytes of a reply.
type splice struct {
	after int
	disk.Range
}

func (s *session) accountDelivery(a *queues.Answer) {
	topic := s.server.replicas.TopicByID(&a.Topic)
	s.chargeFetched(a.Records.Length + partitionReplyBytes)
	if topic == nil {
		return
	}
	for _, traffic := range []*replica.Traffic{&s.server.replicas.Traffic, topic.Traffic} {
		traffic.BytesOut.Add(a.Records.Length)
	}
	for i := 0; i < len(a.Acquired) && s.pass.Audits(auth.Fetched); i++ {
		s.caller.Record(auth.Event{
			Kind: auth.Fetched, Partition: a.Partition, First: a.Acquired[i].First, End: a.Acquired[i].Last + 1,
			Action: auth.Action{Operation: kmsg.ACLOperationRead, Resource: kmsg.ACLResourceTypeTopic, Name: topic.Name},
		})
	}
}

// byTopic keeps the order in which topics first come.
func byTopic(answers []*queues.Answer) (topics [][]*queues.Answer) {
	places := map[uuid.UUID]int{}
	for _, a := range answers {
		if _, seen := places[a.Topic]; !seen {
			places[a.Topic], topics = len(topics), append(topics, nil)
		}
		topics[places[a.Topic]] = append(topics[places[a.Topic]], a)
	}
	return topics
}

// shareStatus is wire.Status for an error that may come from a log.
func shareStatus(err error) (int16, *string) {
	_, message := wire.Status(err)
	return codeOf(err), message
}

// ofShare gives zeros unless the code calls for a hint, as Kafka does.
func (h *hints) ofShare(code int16, a *queues.Answer) (leader, epoch int32) {
	if hint := h.after(code, &topicRef{id: a.Topic}, true, a.Partition); hint.Set {
		return hint.Broker, hint.LeaderEpoch
	} else if code == kerr.NotLeaderForPartition.Code {
		return -1, -1
	}
	return 0, 0
}

func rackOf(b wire.Broker) *string {
	if b.Rack == "" {
		return nil
	}
	return &b.Rack
}
