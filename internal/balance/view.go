package balance

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/survey"
)

// A view is where partitions are, as one broker sees it after catching up with the metadata log.
type view struct {
	live       []int32
	moving     map[ID]RunningMove
	partitions map[ID]Partition
}

// look views some topics, or with nil all.
func look(ctx context.Context, client *kgo.Client, topics []string) (*view, error) {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	cluster, err := ask[*kmsg.MetadataResponse](ctx, client, request)
	if err != nil {
		return nil, err
	}
	witness := client.Broker(int(cluster.ControllerID))
	if err := catchUp(ctx, witness); err != nil {
		return nil, err
	}
	moves, err := listMoves(ctx, witness)
	if err != nil {
		return nil, err
	}
	if topics == nil {
		request.Topics = nil
	}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	if cluster, err = ask[*kmsg.MetadataResponse](ctx, witness, request); err != nil {
		return nil, err
	}
	v := &view{live: liveBrokers(cluster), moving: map[ID]RunningMove{}, partitions: map[ID]Partition{}}
	for _, move := range moves {
		v.moving[move.ID] = move
	}
	for _, topic := range cluster.Topics {
		if err := survey.Refused(topic.ErrorCode, nil); survey.IsDenial(err) {
			return nil, fmt.Errorf("topic %q: %w", *topic.Topic, err)
		}
		for _, p := range topic.Partitions {
			partition := Partition{
				ID: ID{*topic.Topic, p.Partition}, Replicas: p.Replicas, ISR: p.ISR, Leader: p.Leader,
				Growing: meta.IsInternal(*topic.Topic) && len(p.Replicas) < meta.InternalReplicas,
			}
			if move, moving := v.moving[partition.ID]; moving {
				partition.Replicas, partition.Leaving, partition.Moving = move.Target, move.Removing, true
			}
			v.partitions[partition.ID] = partition
		}
	}
	return v, nil
}

// catchUp has a broker describe the quorum, which it does only once it has all that was committed. Its other answers
// may be stale, and a move that has just begun would then look cancelled.
func catchUp(ctx context.Context, broker kmsg.Requestor) error {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	_, err := survey.DescribeQuorum(ctx, broker)
	return err
}
