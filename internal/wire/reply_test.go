package wire

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// earlier stands for the replies that are in the buffer already.
const earlier = "earlier"

func wantReply(t *rapid.T, got []byte, message kmsg.Response) {
	body := []byte{0, 0, 0, 7}
	if message.IsFlexible() {
		body = append(body, 0)
	}
	body = message.AppendTo(body)
	if want := append(binary.BigEndian.AppendUint32([]byte(earlier), uint32(len(body))), body...); !bytes.Equal(got, want) {
		t.Fatalf("v%d: wrote %x\nwant %x", message.GetVersion(), got, want)
	}
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func checkProduceReply(t *rapid.T) {
	want := &kmsg.ProduceResponse{Version: rapid.Int16Range(3, 13).Draw(t, "version")}
	topics := few.Draw(t, "topics")
	reply := BeginProduceReply([]byte(earlier), Header{Version: want.Version, CorrelationID: 7}, topics)
	for range topics {
		topic := kmsg.ProduceResponseTopic{Topic: names.Draw(t, "name"), TopicID: ids.Draw(t, "id")}
		results := rapid.SliceOfN(rapid.Make[ProduceResult](), 0, 3).Draw(t, "results")
		reply.BeginTopic(topic.Topic, topic.TopicID, len(results))
		for _, result := range results {
			result.Leader.Set = result.Leader.Set && result.Leader.Broker >= 0
			reply.Partition(&result)
			p := kmsg.NewProduceResponseTopicPartition()
			p.Partition, p.ErrorCode, p.ErrorMessage = result.Index, result.Code, nullIfEmpty(result.Message)
			p.BaseOffset, p.LogAppendTime, p.LogStartOffset = result.BaseOffset, result.LogAppendTime, result.LogStart
			if leader := result.Leader; leader.Set && want.Version >= 10 {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = leader.Broker, leader.LeaderEpoch
			}
			for _, record := range result.RecordErrors {
				p.ErrorRecords = append(p.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{
					RelativeOffset: record.Index, ErrorMessage: nullIfEmpty(record.Message),
				})
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		reply.EndTopic()
		want.Topics = append(want.Topics, topic)
	}
	leaders := rapid.SliceOfN(rapid.Make[Broker](), 0, 3).Draw(t, "leaders")
	for _, b := range leaders {
		want.Brokers = append(want.Brokers, kmsg.ProduceResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: nullIfEmpty(b.Rack)})
	}
	if want.Version < 10 {
		want.Brokers = nil
	}
	want.ThrottleMillis = int32s.Draw(t, "throttle")
	wantReply(t, reply.End(want.ThrottleMillis, leaders...), want)
}

func checkFetchReply(t *rapid.T) {
	want := &kmsg.FetchResponse{
		Version:   rapid.Int16Range(4, 18).Draw(t, "version"),
		ErrorCode: rapid.Int16().Draw(t, "code"), SessionID: int32s.Draw(t, "session"),
		ThrottleMillis: int32s.Draw(t, "throttle"),
	}
	topics, header := few.Draw(t, "topics"), Header{Version: want.Version, CorrelationID: 7}
	reply := BeginFetchReply([]byte(earlier), header, want.ThrottleMillis, want.ErrorCode, want.SessionID, topics)
	for range topics {
		topic := kmsg.FetchResponseTopic{Topic: names.Draw(t, "name"), TopicID: ids.Draw(t, "id")}
		results := rapid.SliceOfN(rapid.Make[FetchResult](), 0, 3).Draw(t, "results")
		reply.BeginTopic(topic.Topic, topic.TopicID, len(results))
		for _, result := range results {
			p := kmsg.NewFetchResponseTopicPartition()
			p.Partition, p.ErrorCode, p.HighWatermark = result.Index, result.Code, result.HighWatermark
			p.LastStableOffset, p.LogStartOffset = result.LastStable, result.LogStart
			result.Redirect.Set = result.Redirect.Set && result.Redirect.Broker >= 0
			switch to := result.Redirect; {
			case to.Set && result.Code == 0:
				p.PreferredReadReplica = to.Broker
			case to.Set && want.Version >= 16:
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = to.Broker, to.LeaderEpoch
			}
			p.RecordBatches = bytes.Repeat([]byte{9}, rapid.IntRange(0, 300).Draw(t, "bytes"))
			if rapid.Bool().Draw(t, "committed") {
				p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
				for _, abort := range rapid.SliceOfN(rapid.Make[[2]int64](), 0, 3).Draw(t, "aborts") {
					p.AbortedTransactions = append(p.AbortedTransactions,
						kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: abort[0], FirstOffset: abort[1]})
				}
			}
			aborts := len(p.AbortedTransactions)
			if p.AbortedTransactions == nil {
				aborts = -1
			}
			reply.BeginPartition(&result, aborts)
			for _, abort := range p.AbortedTransactions {
				reply.Abort(abort.ProducerID, abort.FirstOffset)
			}
			reply.BeginRecords(&result, len(p.RecordBatches))
			reply.Bytes = append(reply.Bytes, p.RecordBatches...)
			reply.EndPartition()
			topic.Partitions = append(topic.Partitions, p)
		}
		reply.EndTopic()
		want.Topics = append(want.Topics, topic)
	}
	leaders := rapid.SliceOfN(rapid.Make[Broker](), 0, 3).Draw(t, "leaders")
	for _, b := range leaders {
		want.Brokers = append(want.Brokers, kmsg.FetchResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: nullIfEmpty(b.Rack)})
	}
	if want.Version < 16 {
		want.Brokers = nil
	}
	wantReply(t, reply.End(0, leaders...), want)
}

func TestProduceRepliesAreWhatKmsgWrites(t *testing.T) { rapid.Check(t, checkProduceReply) }

func TestFetchRepliesAreWhatKmsgWrites(t *testing.T) { rapid.Check(t, checkFetchReply) }

func FuzzProduceReply(f *testing.F) { f.Fuzz(rapid.MakeFuzz(checkProduceReply)) }

func FuzzFetchReply(f *testing.F) { f.Fuzz(rapid.MakeFuzz(checkFetchReply)) }
