package load

import (
	"context"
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

	"github.com/klamm-io/klamm/internal/batch"
)

// createTopic returns a topic whose every replica has taken a batch, so that no start-up work is timed.
func (r *Run) createTopic(ctx context.Context) (*topic, error) {
	r.created++
	t := &topic{Name: fmt.Sprintf("%s-%d", r.name, r.created)}
	settings := map[string]*string{}
	for key, value := range r.c.TopicSettings {
		settings[key] = &value
	}
	if err := r.persist(ctx, "creating "+t.Name, func(ctx context.Context) error {
		created, err := r.admin.CreateTopic(ctx, int32(r.c.Partitions), int16(r.c.Replicas), settings, t.Name)
		if errors.Is(err, kerr.InvalidReplicationFactor) { // brokers may still be registering
			err = fmt.Errorf("%w: %w", errNotYet, err)
		}
		if err != nil {
			return fmt.Errorf("%w %s", err, created.ErrMessage)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	r.topics = append(r.topics, t.Name)
	if err := r.persist(ctx, "waiting for the leaders of "+t.Name, func(ctx context.Context) (err error) {
		if t.Partitions, err = r.describe(ctx, t.Name); err != nil {
			return err
		}
		_, err = r.offsets(ctx, t, latest)
		return err
	}); err != nil {
		return nil, err
	}
	return t, r.fill(ctx, t, 1)
}

// describe returns a topic's leaders, if all its replicas are in sync.
func (r *Run) describe(ctx context.Context, name string) ([]partition, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return nil, err
	}
	addresses := map[int32]string{}
	for _, broker := range response.Brokers {
		addresses[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	partitions, found := make([]partition, r.c.Partitions), 0
	for _, t := range response.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range t.Partitions {
			if len(p.ISR) != r.c.Replicas {
				return nil, fmt.Errorf("%w: partition %d has %d of %d replicas in sync",
					errNotYet, p.Partition, len(p.ISR), r.c.Replicas)
			}
			if uint(p.Partition) < uint(len(partitions)) && addresses[p.Leader] != "" {
				partitions[p.Partition].Leader = addresses[p.Leader]
				found++
			}
		}
	}
	if found != len(partitions) {
		return nil, fmt.Errorf("%w: %d of %d partitions have a leader", errNotYet, found, len(partitions))
	}
	return partitions, nil
}

// The timestamps that ask for a log's high watermark and for its start.
const latest, earliest = -1, -2

func (r *Run) offsets(ctx context.Context, t *topic, which int64) ([]int64, error) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
	for i := range t.Partitions {
		asked.Partitions = append(asked.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: int32(i), CurrentLeaderEpoch: -1, Timestamp: which})
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, asked)
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, len(t.Partitions))
	for _, answered := range response.Topics {
		for _, p := range answered.Partitions {
			if p.ErrorCode != 0 {
				return nil, refusal("ListOffsets", p.Partition, p.ErrorCode)
			}
			if uint(p.Partition) < uint(len(offsets)) {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	return offsets, nil
}

// fill writes so many batches to every partition, with acks=all.
func (r *Run) fill(ctx context.Context, t *topic, batches int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var all errgroup.Group
	routes, _ := t.routes(everyPartition)
	for _, to := range routes {
		all.Go(func() error {
			c, err := dial(ctx, to.leader, r.target.TLS, r.target.timeout(), maxWriteBufferBytes)
			if err != nil {
				return err
			}
			p := newProducer(c, r.stock, t.Name, -1, to.partitions)
			if len(to.partitions)*r.stock.largest <= 4<<20 {
				p.perRequest = len(to.partitions)
			}
			times := &schedule{start: time.Now(), duration: math.MaxInt64}
			times.budget.Store(math.MaxInt64)
			limited := &firstRequests{p, batches * int64(len(to.partitions)/p.perRequest)}
			err = (&lane{conn: c, traffic: limited, inFlight: 5, latency: newHistogram()}).saturate(times)
			for slot, partition := range to.partitions {
				t.Partitions[partition].End = p.ends[slot]
			}
			return err
		})
	}
	return all.Wait()
}

// firstRequests is traffic that ends after some requests.
type firstRequests struct {
	traffic
	left int64
}

func (f *firstRequests) request(now time.Time) (bytes int, ok bool) {
	if f.left == 0 {
		return 0, false
	}
	f.left--
	return f.traffic.request(now)
}

func (r *Run) deleteTopic(ctx context.Context, name string) error {
	r.topics = slices.DeleteFunc(r.topics, func(other string) bool { return other == name })
	return within(ctx, r.target.timeout(), "deleting "+name, func(ctx context.Context) error {
		_, err := r.admin.DeleteTopic(ctx, name)
		return err
	})
}

// identities gives each producer a new id, if they are idempotent, so that its sequences start at 0.
func (r *Run) identities(ctx context.Context) ([]batch.Producer, error) {
	identities := slices.Repeat([]batch.Producer{notIdempotent()}, r.c.Producers)
	for i := 0; r.c.Idempotent && i < len(identities); i++ {
		if err := r.persist(ctx, "getting a producer id", func(ctx context.Context) error {
			response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, r.client)
			if err != nil {
				return err
			}
			identities[i] = batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
			return kerr.ErrorForCode(response.ErrorCode)
		}); err != nil {
			return nil, err
		}
	}
	return identities, nil
}
