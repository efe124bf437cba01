package node_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil { // by default it follows the cores
		panic(err)
	}
	m.Run()
}

// A cluster runs in parallel with others, since it mostly waits. It keeps what its nodes log.
type cluster struct {
	*nodetest.Cluster
	t   *testing.T
	ctx context.Context

	mu  sync.Mutex
	log bytes.Buffer
}

func layOut(t *testing.T, options local.Options) *cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx}
	options.Log = io.MultiWriter(c, t.Output())
	c.Cluster = nodetest.NewCluster(t, options)
	return c
}

func startCluster(t *testing.T, brokers int, overrides ...string) *cluster {
	c := layOut(t, local.Options{Brokers: brokers, Overrides: overrides})
	c.Restart(c.IDs()...)
	return c
}

func (c *cluster) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *cluster) logged() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

// awaitLog waits for a line that has all of the parts.
func (c *cluster) awaitLog(parts ...string) {
	c.t.Helper()
	nodetest.Eventually(c.t, func() error {
		for line := range strings.Lines(c.logged()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return nil
			}
		}
		return fmt.Errorf("no line has %q", parts)
	})
}

func (c *cluster) settings(id int32, overrides ...string) *config.Broker {
	c.t.Helper()
	settings, err := config.Load(config.Input{Overrides: append(c.Properties(id), overrides...)})
	must(c.t, err)
	return settings.Broker
}

func (c *cluster) wipe(ids ...int32) {
	for _, id := range ids {
		must(c.t, os.RemoveAll(c.Dir(id)))
	}
}

func (c *cluster) client(address string, options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// ask sends a request to one address, whoever the controller is.
func (c *cluster) ask(address string, request kmsg.Request) kmsg.Response {
	c.t.Helper()
	reply, err := c.client(address).SeedBrokers()[0].Request(c.ctx, request)
	must(c.t, err)
	return reply
}

// create makes a topic with a partition for each list of replicas.
func (c *cluster) create(address, name string, timeout time.Duration, partitions ...[]int32) error {
	c.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range partitions {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.TimeoutMillis = append(request.Topics, topic), int32(timeout.Milliseconds())
	result := c.ask(address, request).(*kmsg.CreateTopicsResponse).Topics[0]
	if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
		return fmt.Errorf("%w: %s", err, *result.ErrorMessage)
	}
	return nil
}

func (c *cluster) produce(id int32, topic string, partition int32, values ...string) {
	c.t.Helper()
	client := c.client(c.Address(id))
	for _, value := range values {
		must(c.t, client.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// expect reads a partition from its start.
func (c *cluster) expect(id int32, topic string, partition int32, want ...string) {
	c.t.Helper()
	from := map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}
	client := c.client(c.Address(id), kgo.ConsumePartitions(from))
	var got []string
	for len(got) < len(want) && c.ctx.Err() == nil {
		client.PollFetches(c.ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("%s-%d holds %q, want %q", topic, partition, got, want)
	}
}

// fill makes the topic "orders", with a record in a partition for each of three leaders.
func (c *cluster) fill() {
	c.t.Helper()
	must(c.t, c.create(c.Address(1), "orders", time.Minute, []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2}))
	for partition := range int32(3) {
		c.produce(1, "orders", partition, fmt.Sprint("order ", partition))
	}
}

func (c *cluster) expectFilled(id int32) {
	c.t.Helper()
	for partition := range int32(3) {
		c.expect(id, "orders", partition, fmt.Sprint("order ", partition))
	}
}

func (c *cluster) metadata(id int32) kadm.Metadata {
	c.t.Helper()
	metadata, err := kadm.NewClient(c.client(c.Address(id))).Metadata(c.ctx)
	must(c.t, err)
	return metadata
}

func (c *cluster) quorum(address string) (kmsg.DescribeQuorumResponseTopicPartition, error) {
	c.t.Helper()
	reply := c.ask(address, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}).(*kmsg.DescribeQuorumResponse)
	if len(reply.Topics) == 0 {
		return kmsg.DescribeQuorumResponseTopicPartition{}, errors.New(*reply.ErrorMessage)
	}
	quorum := reply.Topics[0].Partitions[0]
	return quorum, kerr.ErrorForCode(quorum.ErrorCode)
}

// awaitVoters waits until the quorum is these voters, with no controller still waiting for its vote.
func (c *cluster) awaitVoters(address string, want ...int32) {
	c.t.Helper()
	nodetest.Eventually(c.t, func() error {
		quorum, err := c.quorum(address)
		var got []int32
		for _, voter := range quorum.CurrentVoters {
			if voter.LogEndOffset >= quorum.HighWatermark {
				got = append(got, voter.ReplicaID)
			}
		}
		learning := slices.ContainsFunc(quorum.Observers, func(o kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
			return slices.Contains(want, o.ReplicaID)
		})
		if err == nil && (learning || !slices.Equal(got, want)) {
			err = fmt.Errorf("the quorum is %+v, want the voters %v", quorum, want)
		}
		return err
	})
}

func (c *cluster) metrics(id int32) string { return get(c.Node(id).HTTPAddress(), "/metrics") }

// startInVain starts a node that is expected to wait, and returns the function that gives it up.
func (c *cluster) startInVain(id int32) (giveUp func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	result := make(chan error, 1)
	go func() { result <- c.StartWith(ctx, id) }()
	giveUp = sync.OnceFunc(func() {
		cancel()
		if err := <-result; fmt.Sprint(err) != fmt.Sprintf("node %d: %v", id, context.Canceled) {
			c.t.Errorf("the start of node %d ended with %v", id, err)
		}
	})
	c.t.Cleanup(giveUp)
	return giveUp
}
