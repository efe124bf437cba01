package scale_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// requestPartitions is how many partitions one request writes or reads.
	requestPartitions = 100
	// requestTopics is how many topics one request creates.
	requestTopics = 1000
	timeoutMillis = 60_000
)

// A load is partitions, and what one producer has written to them.
type load struct {
	*run
	partitions []*partition
	byName     map[string][]*partition
	producer   int64
}

type partition struct {
	topic          string
	index, written int32
	// These are as of the last look.
	leader  string
	inSync  int
	favours bool // its preferred replica
}

func (p *partition) value(sequence int32) string {
	return fmt.Sprint(p.topic, " ", p.index, " ", sequence)
}

// create returns once each partition has a leader.
func (r *run) create(address string, topics, partitionsEach int, replicas int16) *load {
	l := &load{run: r, byName: map[string][]*partition{}}
	var wanted []kmsg.CreateTopicsRequestTopic
	for i := range topics {
		name := fmt.Sprintf("events-%06d", i)
		wanted = append(wanted, kmsg.CreateTopicsRequestTopic{
			Topic: name, NumPartitions: int32(partitionsEach), ReplicationFactor: replicas,
			Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("86400000")}}, // as most have
		})
		for index := range int32(partitionsEach) {
			l.byName[name] = append(l.byName[name], &partition{topic: name, index: index})
		}
		l.partitions = append(l.partitions, l.byName[name]...)
	}
	for some := range slices.Chunk(wanted, requestTopics) {
		request := &kmsg.CreateTopicsRequest{Version: 4, Topics: some, TimeoutMillis: timeoutMillis}
		for _, topic := range askOnce[*kmsg.CreateTopicsResponse](r, address, request).Topics {
			broker.Must(r, kerr.ErrorForCode(topic.ErrorCode))
		}
	}
	l.await(address, "a leader", func(p *partition) bool { return p.leader != "" })
	producer := askOnce[*kmsg.InitProducerIDResponse](r, address, &kmsg.InitProducerIDRequest{Version: 1})
	broker.Must(r, kerr.ErrorForCode(producer.ErrorCode))
	l.producer = producer.ProducerID
	return l
}

// look asks a broker for the state of every partition.
func (l *load) look(address string) {
	response := askOnce[*kmsg.MetadataResponse](l.run, address, &kmsg.MetadataRequest{Version: 8})
	addresses := map[int32]string{}
	for _, node := range response.Brokers {
		addresses[node.NodeID] = net.JoinHostPort(node.Host, strconv.Itoa(int(node.Port)))
	}
	for _, topic := range response.Topics {
		for _, state := range topic.Partitions {
			if known := l.byName[*topic.Topic]; known != nil {
				p := known[state.Partition]
				p.leader, p.inSync, p.favours = addresses[state.Leader], len(state.ISR), state.Leader == state.Replicas[0]
			}
		}
	}
}

// await returns once a broker says something of every partition. Asking takes at most a fifth of the time.
func (l *load) await(address, what string, holds func(*partition) bool) {
	broker.Await(l, "every partition to have "+what, func() bool {
		began := time.Now()
		l.look(address)
		lacking := slices.ContainsFunc(l.partitions, func(p *partition) bool { return !holds(p) })
		if lacking {
			time.Sleep(max(pollPause, 4*time.Since(began)))
		}
		return !lacking
	})
}

// visit hands partitions to connections to their leaders, a request's worth at a time. It goes on with those that
// a request returns as not done.
func (l *load) visit(partitions []*partition, request func(conn, []*partition) ([]*partition, error)) {
	broker.Must(l, persist(func() error {
		byLeader := map[string][]*partition{}
		for _, p := range partitions {
			byLeader[p.leader] = append(byLeader[p.leader], p)
		}
		left := make(chan []*partition, len(partitions))
		var group errgroup.Group
		for leader, led := range byLeader {
			if leader == "" {
				left <- led
				continue
			}
			parts := slices.Collect(slices.Chunk(led, requestPartitions))
			group.Go(func() error {
				return share(leader, len(parts), func(c conn, i int) error {
					undone, err := request(c, parts[i])
					left <- undone
					return err
				})
			})
		}
		err := group.Wait()
		for partitions = nil; len(left) > 0; {
			partitions = append(partitions, <-left...)
		}
		if err != nil || len(partitions) == 0 {
			return err
		}
		l.look(l.nodes[slices.IndexFunc(l.nodes, func(node *broker.Node) bool { return !node.Exited() })].Address)
		return fmt.Errorf("%d partitions are left: %w", len(partitions), kerr.LeaderNotAvailable)
	}))
}

// write adds a record to each partition, with acks=all.
func (l *load) write(partitions []*partition) {
	l.visit(partitions, func(c conn, some []*partition) (undone []*partition, err error) {
		response, err := ask[*kmsg.ProduceResponse](c, produceRequest(some, func(_ int, p *partition) []byte {
			return batchOf(l.producer, p.written, p.value(p.written))
		}))
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				p, refusal := l.byName[topic.Topic][result.Partition], kerr.ErrorForCode(result.ErrorCode)
				switch {
				case kerr.IsRetriable(refusal):
					undone = append(undone, p)
				case refusal != nil || result.BaseOffset != int64(p.written):
					return nil, errors.Join(refusal, fmt.Errorf("%q got offset %d", p.value(p.written), result.BaseOffset))
				default:
					p.written++
				}
			}
		}
		return undone, err
	})
}

func produceRequest(partitions []*partition, batch func(int, *partition) []byte) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: timeoutMillis}
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: p.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p.index, Records: batch(i, p)})
	}
	return request
}

// readAll fails unless each partition holds just what was written to it.
func (l *load) readAll() {
	l.visit(l.partitions, func(c conn, some []*partition) (undone []*partition, err error) {
		response, err := ask[*kmsg.FetchResponse](c, fetchRequest(some, 0))
		read := 0
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				p, refusal := l.byName[topic.Topic][result.Partition], kerr.ErrorForCode(result.ErrorCode)
				if read++; kerr.IsRetriable(refusal) || refusal == nil && result.HighWatermark < int64(p.written) {
					undone = append(undone, p)
				} else if err := cmp.Or(refusal, p.check(result.RecordBatches, 0)); err != nil {
					return nil, err
				}
			}
		}
		if err == nil && read != len(some) {
			err = fmt.Errorf("a fetch of %d partitions got %d", len(some), read)
		}
		return undone, err
	})
}

func (p *partition) check(batches []byte, from int32) error {
	var want []string
	for sequence := from; sequence < p.written; sequence++ {
		want = append(want, p.value(sequence))
	}
	values, err := valuesOf(batches)
	if err == nil && !slices.Equal(values, want) {
		err = fmt.Errorf("read %q; want %q", values, want)
	}
	return err
}

func fetchRequest(partitions []*partition, offset int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxBytes = 11, math.MaxInt32
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
			Partition: p.index, FetchOffset: offset, CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 20,
		})
	}
	return request
}
