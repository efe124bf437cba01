package apis_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	// patience is how long a test waits for what must happen, and forever a wait that it never sits out.
	patience = 30 * time.Second
	forever  = 600_000
)

// client speaks the protocol on one connection.
type client struct {
	testing.TB
	node           *nodetest.Node
	conn           net.Conn
	sent, received int32
}

// start runs a node on a disk in memory, in parallel with other tests, and connects to it.
func start(t *testing.T, overrides ...string) *client {
	t.Parallel()
	return startOn(t, memdisk.New(), overrides...)
}

func startOn(t testing.TB, files disk.FS, overrides ...string) *client {
	node := nodetest.StartOn(t, files, append(overrides, "klamm.logging.level=warn")...)
	return dial(t, node, node.Address)
}

func startOnRealDisk(t testing.TB, overrides ...string) *client {
	return startOn(t, disk.OS{}, append(overrides, "log.dirs="+t.TempDir())...)
}

func dial(t testing.TB, node *nodetest.Node, address string) *client {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &client{TB: t, node: node, conn: conn}
}

func (c *client) another() *client { return dial(c.TB, c.node, c.node.Address) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantCode(t testing.TB, what string, code int16, want error) {
	t.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func encode(request kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, correlationID)
}

// send writes requests at once, so that the node finds them in one read if they are small.
func (c *client) send(requests ...kmsg.Request) {
	c.Helper()
	var data []byte
	for _, request := range requests {
		if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
			data = append(data, encode(request, -1)...)
		} else {
			data, c.sent = append(data, encode(request, c.sent)...), c.sent+1
		}
	}
	c.write(data)
}

func (c *client) write(data []byte) {
	c.Helper()
	_, err := c.conn.Write(data)
	must(c, err)
}

// receive reads the next reply, which must answer the oldest request and have no byte to spare.
func (c *client) receive(request kmsg.Request) kmsg.Response {
	c.Helper()
	must(c, c.conn.SetReadDeadline(time.Now().Add(patience)))
	var header struct{ Size, CorrelationID int32 }
	must(c, binary.Read(c.conn, binary.BigEndian, &header))
	equal(c, "correlation id", header.CorrelationID, c.received)
	c.received++
	body := make([]byte, header.Size-4)
	_, err := io.ReadFull(c.conn, body)
	must(c, err)
	response := request.ResponseKind()
	if response.IsFlexible() && request.Key() != int16(kmsg.ApiVersions) {
		body = body[1:]
	}
	must(c, response.ReadFrom(body))
	equal(c, "reply size", len(body), len(response.AppendTo(nil)))
	return response
}

func ask[Response kmsg.Response](c *client, request kmsg.Request) Response {
	c.Helper()
	c.send(request)
	return c.receive(request).(Response)
}

func (c *client) expectClosed() {
	c.Helper()
	must(c, c.conn.SetReadDeadline(time.Now().Add(patience)))
	if n, err := io.Copy(io.Discard, c.conn); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatalf("want a closed connection; read %d bytes, %v", n, err)
	}
}

// topic is a topic's name and id.
type topic struct {
	name string
	id   [16]byte
}

// create makes a topic. Configs are "key=value".
func (c *client) create(name string, partitions int32, configs ...string) topic {
	c.Helper()
	return c.createAs(kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}, configs)
}

func (c *client) createAs(wanted kmsg.CreateTopicsRequestTopic, configs []string) topic {
	c.Helper()
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{wanted}}
	created := ask[*kmsg.CreateTopicsResponse](c, request).Topics[0]
	wantCode(c, "creating "+wanted.Topic, created.ErrorCode, nil)
	return topic{wanted.Topic, created.TopicID}
}

// placement is what the broker says of a partition's leader and replicas.
func (c *client) placement(t topic, partition int32) kmsg.MetadataResponseTopicPartition {
	c.Helper()
	request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}
	return ask[*kmsg.MetadataResponse](c, request).Topics[0].Partitions[partition]
}

func (c *client) remove(t topic) {
	c.Helper()
	request := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{t.name}}
	wantCode(c, "deleting", ask[*kmsg.DeleteTopicsResponse](c, request).Topics[0].ErrorCode, nil)
}

// set changes a setting of a topic or, with no name, of every broker.
func (c *client) set(name, key, value string) {
	c.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}
	if name == "" {
		resource.ResourceType = kmsg.ConfigResourceTypeBroker
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	wantCode(c, key, ask[*kmsg.IncrementalAlterConfigsResponse](c, request).Resources[0].ErrorCode, nil)
}

func values(texts ...string) batchtest.Batch {
	return batchtest.Batch{Timestamp: time.Now().UnixMilli(), Records: batchtest.Values(texts...)}
}

func filler(bytes int) batchtest.Batch { return values(strings.Repeat("x", bytes)) }

func (t topic) produce(partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: forever, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func (c *client) produced(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	return c.receive(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

// produce sends a request and checks the code of its first partition.
func (c *client) produce(request *kmsg.ProduceRequest, want error) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	c.send(request)
	result := c.produced(request)
	wantCode(c, "produce", result.ErrorCode, want)
	return result
}

func (c *client) put(t topic, partition int32, b batchtest.Batch) (offset int64) {
	c.Helper()
	return c.produce(t.produce(partition, b.Bytes()), nil).BaseOffset
}

// fetch asks for partitions 0, 1 and so on from the offsets, with no session and no wait.
func (t topic) fetch(offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes = 12, 1
	wanted := kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id}
	for i, offset := range offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(i), offset, 16<<20
		wanted.Partitions = append(wanted.Partitions, partition)
	}
	request.Topics = append(request.Topics, wanted)
	return request
}

// fetched reads a reply's partitions, whose records must never be null.
func (c *client) fetched(request *kmsg.FetchRequest) (*kmsg.FetchResponse, []kmsg.FetchResponseTopicPartition) {
	c.Helper()
	response := c.receive(request).(*kmsg.FetchResponse)
	var partitions []kmsg.FetchResponseTopicPartition
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			equal(c, "null records", partition.RecordBatches == nil, false)
			partitions = append(partitions, partition)
		}
	}
	return response, partitions
}

func (c *client) fetch(request *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	c.Helper()
	c.send(request)
	_, partitions := c.fetched(request)
	return partitions
}

// park sends a fetch, and returns once the node has taken it: the reply to the one ahead is sent after that.
func (c *client) park(request *kmsg.FetchRequest) {
	c.Helper()
	ahead := topic{}.fetch()
	request.MaxWaitMillis = forever
	c.send(ahead, request)
	c.receive(ahead)
}

func (c *client) records(partition kmsg.FetchResponseTopicPartition) []batchtest.Stored {
	c.Helper()
	wantCode(c, "fetch", partition.ErrorCode, nil)
	records, err := batchtest.Read(partition.RecordBatches)
	must(c, err)
	return records
}

func (c *client) text(partition kmsg.FetchResponseTopicPartition) string {
	c.Helper()
	var texts []string
	for _, record := range c.records(partition) {
		texts = append(texts, string(record.Value))
	}
	return strings.Join(texts, " ")
}

// content is the values in a topic's first partition.
func (c *client) content(t topic) string {
	c.Helper()
	return c.text(c.fetch(t.fetch(0))[0])
}
