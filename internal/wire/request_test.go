package wire

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

var (
	int32s = rapid.Int32()
	int64s = rapid.Int64()
	names  = rapid.StringN(0, 20, maxNameBytes)
	ids    = rapid.Make[[16]byte]()
	few    = rapid.IntRange(0, 3)
)

func drawTags(t *rapid.T) (tags kmsg.Tags) {
	for i := range few.Draw(t, "tags") {
		tags.Set(uint32(100+100*i), rapid.SliceOf(rapid.Byte()).Draw(t, "tag"))
	}
	return tags
}

func drawProduce(t *rapid.T) kmsg.Request {
	request := &kmsg.ProduceRequest{
		Version: rapid.Int16Range(3, 13).Draw(t, "version"), TransactionID: rapid.Ptr(names, true).Draw(t, "transaction"),
		Acks: rapid.Int16().Draw(t, "acks"), TimeoutMillis: int32s.Draw(t, "timeout"), UnknownTags: drawTags(t),
	}
	for range few.Draw(t, "topics") {
		topic := kmsg.ProduceRequestTopic{Topic: names.Draw(t, "name"), TopicID: ids.Draw(t, "id"), UnknownTags: drawTags(t)}
		for range few.Draw(t, "partitions") {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
				Partition: int32s.Draw(t, "index"), UnknownTags: drawTags(t),
				Records: rapid.SampledFrom([][]byte{nil, {}, {1}, make([]byte, 200)}).Draw(t, "records"),
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

func drawFetch(t *rapid.T) kmsg.Request {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.IsolationLevel = rapid.Int16Range(4, 18).Draw(t, "version"), rapid.Int8Range(0, 1).Draw(t, "level")
	for _, field := range []*int32{
		&request.MaxWaitMillis, &request.MinBytes, &request.MaxBytes, &request.SessionID, &request.SessionEpoch,
	} {
		*field = int32s.Draw(t, "field")
	}
	request.ReplicaID = rapid.Int32Range(-3, 1).Draw(t, "replica")
	request.ReplicaState.ID = request.ReplicaID
	request.Rack, request.ClusterID = names.Draw(t, "rack"), rapid.Ptr(names, true).Draw(t, "cluster")
	for range few.Draw(t, "topics") {
		topic := kmsg.FetchRequestTopic{Topic: names.Draw(t, "name"), TopicID: ids.Draw(t, "id"), UnknownTags: drawTags(t)}
		for range few.Draw(t, "partitions") {
			topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
				Partition: int32s.Draw(t, "index"), CurrentLeaderEpoch: int32s.Draw(t, "epoch"),
				FetchOffset: int64s.Draw(t, "offset"), PartitionMaxBytes: int32s.Draw(t, "bytes"), UnknownTags: drawTags(t),
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	for range few.Draw(t, "forgotten") {
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{
			Topic: names.Draw(t, "name"), TopicID: ids.Draw(t, "id"), Partitions: rapid.SliceOf(int32s).Draw(t, "indexes"),
		})
	}
	return request
}

// encode returns a request's frame without its size.
func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)[4:]
}

// ours and theirs each read a request and print what a broker uses of it.
func ours(key kmsg.Key, version int16, rest []byte) (string, error) {
	if key == kmsg.Produce {
		var request ProduceRequest
		err := request.Read(rest, version)
		return printProduce(&request), err
	}
	var request FetchRequest
	err := request.Read(rest, version)
	return fmt.Sprint(request), err
}

func theirs(key kmsg.Key, version int16, rest []byte) (printed string, err error) {
	message := key.Request()
	if message.SetVersion(version); message.IsFlexible() {
		rest, _ = SkipTags(rest)
	}
	err = message.ReadFrom(rest)
	if produce, ok := message.(*kmsg.ProduceRequest); ok {
		return printProduce(fromProduce(produce)), err
	}
	return fmt.Sprint(fromFetch(message.(*kmsg.FetchRequest))), err
}

func printProduce(request *ProduceRequest) string {
	return fmt.Sprint(*request, request.TransactionalID == nil)
}

func fromProduce(message *kmsg.ProduceRequest) *ProduceRequest {
	request := &ProduceRequest{Acks: message.Acks, TimeoutMillis: message.TimeoutMillis}
	if message.TransactionID != nil {
		request.TransactionalID = []byte(*message.TransactionID)
	}
	for _, topic := range message.Topics {
		request.Topics = append(request.Topics, RequestTopic{Topic{[]byte(topic.Topic), topic.TopicID}, len(topic.Partitions)})
		for _, partition := range topic.Partitions {
			request.Partitions = append(request.Partitions, ProducePartition{partition.Partition, partition.Records})
		}
	}
	return request
}

func fromFetch(message *kmsg.FetchRequest) FetchRequest {
	request := FetchRequest{
		MaxWaitMillis: message.MaxWaitMillis, MinBytes: message.MinBytes, MaxBytes: message.MaxBytes,
		ReadCommitted: message.IsolationLevel == 1, SessionID: message.SessionID, SessionEpoch: message.SessionEpoch,
		Rack: []byte(message.Rack), OfAnyReplica: message.ReplicaID == AnyReplica,
	}
	if message.Version >= fetchWithoutReplicaID {
		request.OfAnyReplica = message.ReplicaState.ID == AnyReplica
	}
	for _, topic := range message.Topics {
		request.Topics = append(request.Topics, RequestTopic{Topic{[]byte(topic.Topic), topic.TopicID}, len(topic.Partitions)})
		for _, p := range topic.Partitions {
			request.Partitions = append(request.Partitions,
				FetchPartition{p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes})
		}
	}
	for _, topic := range message.ForgottenTopics {
		request.ForgottenTopics = append(request.ForgottenTopics,
			RequestTopic{Topic{[]byte(topic.Topic), topic.TopicID}, len(topic.Partitions)})
		request.ForgottenPartitions = append(request.ForgottenPartitions, topic.Partitions...)
	}
	return request
}

func TestRequestsReadAsKmsgReadsThem(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			request := rapid.OneOf(rapid.Custom(drawProduce), rapid.Custom(drawFetch)).Draw(t, "request")
			key, version := kmsg.Key(request.Key()), request.GetVersion()
			header, rest, err := ReadHeader(encode(request))
			if want := (Header{int16(key), version, 7}); err != nil || header != want {
				t.Fatalf("header %v, %v; want %v", header, err, want)
			}
			want, _ := theirs(key, version, rest)
			if got, err := ours(key, version, append(rest, "left over"...)); err != nil || got != want {
				t.Fatalf("read %s, %v\nwant %s", got, err, want)
			}
			cut := rapid.IntRange(0, len(rest)-1).Draw(t, "cut")
			if _, err := ours(key, version, rest[:cut]); !errors.Is(err, errTruncated) {
				t.Fatalf("cut short: %v", err)
			}
		})
	}
}

func TestRequestLimits(t *testing.T) {
	half := kmsg.ProduceRequestTopic{Partitions: make([]kmsg.ProduceRequestTopicPartition, MaxPartitions/2)}
	one := kmsg.ProduceRequestTopic{Partitions: half.Partitions[:1]}
	for i, c := range []struct {
		topics []kmsg.ProduceRequestTopic
		want   error
	}{
		{[]kmsg.ProduceRequestTopic{half, half}, nil},
		{[]kmsg.ProduceRequestTopic{half, half, one}, errTooMany},
		{make([]kmsg.ProduceRequestTopic, MaxPartitions+1), errTooMany},
		{[]kmsg.ProduceRequestTopic{{Topic: strings.Repeat("a", maxNameBytes)}}, nil},
		{[]kmsg.ProduceRequestTopic{{Topic: strings.Repeat("a", maxNameBytes+1)}}, errLongName},
	} {
		_, rest, _ := ReadHeader(encode(&kmsg.ProduceRequest{Version: 12, Topics: c.topics}))
		if err := new(ProduceRequest).Read(rest, 12); !errors.Is(err, c.want) {
			t.Errorf("case %d: %v, want %v", i, err, c.want)
		}
	}
}

// fuzzRequests checks that no input panics, and that the two readers agree on whatever both accept.
func fuzzRequests(f *testing.F, key kmsg.Key, oldest, last int16, draw func(*rapid.T) kmsg.Request) {
	for seed := range 50 {
		header, rest, _ := ReadHeader(encode(rapid.Custom(draw).Example(seed)))
		f.Add(uint8(header.Version-oldest), rest)
	}
	f.Fuzz(func(t *testing.T, newer uint8, rest []byte) {
		version := oldest + int16(newer)%(last-oldest+1)
		if got, err := ours(key, version, rest); err == nil {
			if want, err := theirs(key, version, rest); err == nil && got != want {
				t.Fatalf("v%d: read %s\nwant %s", version, got, want)
			}
		}
	})
}

func FuzzProduceRequest(f *testing.F) { fuzzRequests(f, kmsg.Produce, 3, 13, drawProduce) }

func FuzzFetchRequest(f *testing.F) { fuzzRequests(f, kmsg.Fetch, 4, 18, drawFetch) }
