package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type producerState struct {
	topicPartition
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	LastSequence  int32  `json:"last_sequence"`
	LastTimestamp int64  `json:"last_timestamp"`
	OpenSince     *int64 `json:"transaction_first_offset"`
}

func producersCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:   "producers TOPIC",
		Short: "List the idempotent and transactional producers that partitions remember",
		Example: `  klamm partition producers orders
  klamm partition producers orders:0,3 --json`,
		Args: oneTopic,
		RunE: flags.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error {
			chosen, err := selection(args).resolve(ctx, cluster)
			if err != nil {
				return err
			}
			described, failure := cluster.Admin.DescribeProducers(ctx, chosen)
			states, rows := []producerState{}, table{{"TOPIC", "PARTITION", "PRODUCER", "EPOCH", "SEQUENCE", "LAST WRITE", "OPEN SINCE"}}
			for _, partition := range described.SortedPartitions() {
				at := partitionOf(partition.Topic, partition.Partition)
				if partition.Err != nil {
					failure = errors.Join(failure, fmt.Errorf("%s: %w", at.Name(), partition.Err))
				}
				for _, p := range partition.ActiveProducers.Sorted() {
					state := producerState{at, p.ProducerID, p.ProducerEpoch, p.LastSequence, p.LastTimestamp, nil}
					if p.CurrentTxnStartOffset >= 0 {
						state.OpenSince = &p.CurrentTxnStartOffset
					}
					states = append(states, state)
					rows = append(rows, []any{
						p.Topic, p.Partition, p.ProducerID, p.ProducerEpoch, p.LastSequence, millisText(p.LastTimestamp), orDash(state.OpenSince),
					})
				}
			}
			return flags.printPartly(cmd, states, rows, failure)
		}),
	}
}
