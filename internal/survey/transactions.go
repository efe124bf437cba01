package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
)

// The statuses of an open transaction.
const (
	StatusOpen    = "open"    // its coordinator will end it
	StatusHanging = "hanging" // nothing will
)

// An OpenTransaction is a producer's transaction on one partition, as that partition's leader sees it.
type OpenTransaction struct {
	Topic         string  `json:"topic"`
	Partition     int32   `json:"partition"`
	ProducerID    int64   `json:"producer_id"`
	ProducerEpoch int16   `json:"producer_epoch"`
	FirstOffset   int64   `json:"first_offset"`
	LastTimestamp int64   `json:"last_timestamp"`
	ID            *string `json:"id"`
	Status        string  `json:"status"`

	CoordinatorEpoch int32 `json:"-"`
	// Owner is what the coordinator says of ID.
	Owner *kadm.DescribedTransaction `json:"-"`
}

// At is the transaction's partition.
func (o OpenTransaction) At() Partition { return Partition{o.Topic, o.Partition} }

type openTransactions []OpenTransaction

// OpenTransactions finds what is open on the chosen partitions, or on all. A transaction hangs if it was open both
// before and after its coordinator denied it; one look would mistake any that had just ended.
// With an error it returns what it could learn of the other partitions.
func OpenTransactions(ctx context.Context, cluster *kgo.Client, partitions kadm.TopicsSet) ([]OpenTransaction, error) {
	if len(partitions) == 0 {
		all, err := kadm.NewClient(cluster).Metadata(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing topics: %w", err)
		}
		partitions = all.Topics.TopicsSet()
	}
	open, unread := readOpenTransactions(ctx, cluster, partitions)
	if len(open) == 0 {
		return open, unread
	}
	if err := open.askCoordinators(ctx, cluster); err != nil {
		return nil, Gravest(fmt.Errorf("cannot tell which transactions hang: %w", err), unread)
	}
	err := open.dropEnded(ctx, cluster)
	return open, Gravest(unread, err)
}

// IsOngoing reports whether the producer may still write to a transaction.
func IsOngoing(t kadm.DescribedTransaction) bool { return t.State == "Ongoing" }

// IsEnding reports whether the outcome is decided, and its markers are on their way.
func IsEnding(t kadm.DescribedTransaction) bool {
	return t.State == "PrepareCommit" || t.State == "PrepareAbort" || t.State == "PrepareEpochFence"
}

// readOpenTransactions does without kadm, which drops a whole reply at the first topic that the client may not read.
func readOpenTransactions(ctx context.Context, cluster *kgo.Client, partitions kadm.TopicsSet) (_ openTransactions, err error) {
	open, request := openTransactions{}, kmsg.NewPtrDescribeProducersRequest()
	for _, topic := range partitions.Sorted() {
		request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	if len(request.Topics) == 0 {
		return open, nil
	}
	for _, shard := range cluster.RequestSharded(ctx, request) {
		if shard.Err != nil {
			err = Gravest(err, fmt.Errorf("describing producers: %w", shard.Err))
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.DescribeProducersResponse).Topics {
			for _, partition := range topic.Partitions {
				err = Gravest(err, open.add(Partition{topic.Topic, partition.Partition}, partition))
			}
		}
	}
	slices.SortFunc(open, func(a, b OpenTransaction) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.ProducerID, b.ProducerID))
	})
	return open, err
}

func (open *openTransactions) add(at Partition, described kmsg.DescribeProducersResponseTopicPartition) error {
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		return fmt.Errorf("describing the producers of %s: %w", at.Name(), err)
	}
	for _, p := range described.ActiveProducers {
		if p.CurrentTxnStartOffset >= 0 {
			*open = append(*open, OpenTransaction{
				Topic: at.Topic, Partition: at.Partition,
				ProducerID: p.ProducerID, ProducerEpoch: int16(p.ProducerEpoch), Status: StatusHanging,
				FirstOffset: p.CurrentTxnStartOffset, LastTimestamp: p.LastTimestamp,
				CoordinatorEpoch: p.CoordinatorEpoch,
			})
		}
	}
	return nil
}

// askCoordinators marks the transactions that a coordinator knows. Silence is no denial: a list lacks the ids of a
// coordinator's partition that has no leader, or that moves meanwhile.
func (open openTransactions) askCoordinators(ctx context.Context, cluster *kgo.Client) error {
	before, err := coordinatorEpochs(ctx, cluster)
	if err != nil {
		return err
	}
	known, err := open.describeOwners(ctx, kadm.NewClient(cluster))
	if err != nil {
		return err
	}
	if after, err := coordinatorEpochs(ctx, cluster); err != nil || !maps.Equal(before, after) {
		return cmp.Or(err, errors.New("a coordinator has just moved; run this again"))
	}
	for i := range open {
		o := &open[i]
		if t, found := known[o.ProducerID]; found {
			o.ID, o.Owner = &t.TxnID, &t
			if IsEnding(t) || IsOngoing(t) && t.Topics.Lookup(o.Topic, o.Partition) {
				o.Status = StatusOpen
			}
		}
	}
	return nil
}

// describeOwners is by producer id.
func (open openTransactions) describeOwners(
	ctx context.Context, admin *kadm.Client,
) (map[int64]kadm.DescribedTransaction, error) {
	var producers []int64
	for _, o := range open {
		producers = append(producers, o.ProducerID)
	}
	listed, err := admin.ListTransactions(ctx, slices.Compact(slices.Sorted(slices.Values(producers))), nil)
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	described, err := admin.DescribeTransactions(ctx, listed.TransactionalIDs()...)
	owners := map[int64]kadm.DescribedTransaction{}
	for _, t := range described {
		owners[t.ProducerID], err = t, cmp.Or(err, t.Err)
	}
	return owners, err
}

// coordinatorEpochs returns the leader epoch of each partition of the coordinators' topic, if all have a leader.
func coordinatorEpochs(ctx context.Context, cluster *kgo.Client) (map[int32]int32, error) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(meta.TransactionsTopic)}}}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return nil, err
	}
	epochs := map[int32]int32{}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("topic %q: %w", meta.TransactionsTopic, err)
		}
		for _, p := range topic.Partitions {
			if p.Leader == NoLeader {
				return nil, fmt.Errorf("%s-%d has no leader; bring its brokers back", meta.TransactionsTopic, p.Partition)
			}
			epochs[p.Partition] = p.LeaderEpoch
		}
	}
	return epochs, nil
}

func (open *openTransactions) dropEnded(ctx context.Context, cluster *kgo.Client) error {
	var partitions kadm.TopicsSet
	for _, o := range *open {
		partitions.Add(o.Topic, o.Partition)
	}
	again, err := readOpenTransactions(ctx, cluster, partitions)
	type start struct {
		Partition
		offset int64
	}
	stillOpen := map[start]bool{}
	for _, o := range again {
		stillOpen[start{o.At(), o.FirstOffset}] = true
	}
	*open = slices.DeleteFunc(*open, func(o OpenTransaction) bool {
		return o.Status == StatusHanging && !stillOpen[start{o.At(), o.FirstOffset}]
	})
	return err
}

const fencePollGap = 50 * time.Millisecond

// Fence does what a new producer of a transactional id would, so that its coordinator aborts what is open.
func Fence(ctx context.Context, cluster *kgo.Client, t kadm.DescribedTransaction) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &t.TxnID, t.TimeoutMillis
	for {
		response, err := request.RequestWith(ctx, cluster)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) || !await.Sleep(ctx, fencePollGap) {
			return err
		}
	}
}
