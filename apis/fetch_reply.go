package apis

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
)

// partitionReplyBytes is about what a partition takes in a reply, beside its records.
const partitionReplyBytes = 40

// refuse answers a fetch whose session cannot be used.
func (f *fetcher) refuse(code *kerr.Error) {
	out := f.conn.Output()
	reply := wire.BeginFetchReply(out.Bytes, f.Header, f.charge(0, f.began), code.Code, 0, 0)
	out.Bytes = reply.End(0)
	f.route.errors.add(code.Code)
	f.answered(f.began)
}

// reply sends what the plan found. In a session that is only the partitions with news.
func (f *fetcher) reply(busySince time.Time) {
	due, topics, bytes := f.session.due, 0, 0
	leaders := hints{server: f.server, listener: f.conn.Listener()}
	var previous *slot
	for _, s := range due {
		if s.result.Code != 0 {
			f.route.errors.add(s.result.Code)
			s.result.Redirect = leaders.after(s.result.Code, &s.ref, f.session.byID, s.Index)
		}
		if s.listed = f.full || s.bytes > 0 || s.result.Code != 0 || s.result.Redirect.Set || s.result != s.told; s.listed {
			if f.topic == nil && s.bytes > 0 {
				f.topic, f.partition = s.topic, s.Index
			}
			if previous == nil || s.ref != previous.ref {
				topics++
			}
			previous, s.told, bytes = s, s.result, bytes+int(s.bytes)+partitionReplyBytes
		}
	}
	out, fileBytes := f.conn.Output(), 0
	reply := wire.BeginFetchReply(out.Bytes, f.Header, f.charge(bytes, busySince), 0, f.session.id, topics)
	for range topics {
		due = due[slices.IndexFunc(due, func(s *slot) bool { return s.listed }):]
		run, listed := sameTopic(due)
		reply.BeginTopic(run[0].ref.name, run[0].ref.id, listed)
		for _, s := range run {
			if s.listed {
				fileBytes += f.writePartition(&reply, out, s)
			}
		}
		reply.EndTopic()
		due = due[len(run):]
	}
	out.Bytes = reply.End(fileBytes, leaders.brokers...)
	if cap(f.aborts) > keptAborts {
		f.aborts, f.found = nil, nil
	}
	f.watcher.Rest()
	f.finishSession()
	f.state = idle
	f.answered(time.Now())
}

// charge returns the throttle time of a reply.
func (f *fetcher) charge(bytes int, busySince time.Time) (throttleMillis int32) {
	meter := &f.client.meter
	if !meter.Active() {
		return 0
	}
	now := time.Now()
	meter.ChargeBytes(meta.ConsumerByteRate, bytes, now)
	meter.ChargeTime(now.Sub(busySince), now)
	return meter.ThrottleMillis(now)
}

// sameTopic returns the slots up to the first listed one of another topic, and how many of them are listed.
func sameTopic(slots []*slot) (run []*slot, listed int) {
	for i, s := range slots {
		if s.listed && s.ref != slots[0].ref {
			return slots[:i], listed
		}
		if s.listed {
			listed++
		}
	}
	return slots, listed
}

func (f *fetcher) writePartition(reply *wire.FetchReply, out *netio.Output, s *slot) (fileBytes int) {
	size, aborts := int(s.bytes), -1
	if f.body.ReadCommitted && s.result.Code == 0 || isUnread(s.result.Code) {
		aborts = len(s.aborts)
	}
	reply.BeginPartition(&s.result, aborts)
	for _, abort := range s.aborts {
		reply.Abort(abort.ProducerID, abort.First)
	}
	s.aborts = nil
	reply.BeginRecords(&s.result, size)
	if size > 0 && s.copied {
		reply.Bytes = copyRecords(reply.Bytes, &s.records)
	}
	if s.records.File != nil {
		out.Bytes, fileBytes = reply.Bytes, size
		out.AppendFile(&s.records)
	}
	if reply.EndPartition(); size > 0 && f.audited {
		f.auditFetched(s)
	}
	s.count(&f.server.replicas.Traffic)
	if s.topic != nil {
		s.count(s.topic.Traffic)
	}
	return fileBytes
}

// copyRecords appends a range to a reply and releases it. One that cannot be read is left to sendfile, which then
// fails too and closes the connection.
func copyRecords(reply []byte, records *disk.Range) []byte {
	size := int(records.Length)
	reply = slices.Grow(reply, size+smallReplyBytes)
	if n, _ := records.File.ReadAt(reply[len(reply):][:size], records.Position); n < size {
		return reply
	}
	records.Release()
	return reply[:len(reply)+size]
}

// isUnread holds for the codes that Kafka gives without a look at a log. They come with an empty list of aborts.
func isUnread(code int16) bool {
	return code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code ||
		code == kerr.TopicAuthorizationFailed.Code
}

func (s *slot) count(traffic *replica.Traffic) {
	traffic.Fetches.Add(1)
	traffic.BytesOut.Add(s.bytes)
	if s.result.Code != 0 {
		traffic.FailedFetches.Add(1)
	}
}
