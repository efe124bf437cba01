package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type partitionSummary struct {
	topicPartition
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
}

func partitionListCommand(flags *common) *cobra.Command {
	var topics selection
	var broker brokerChoice
	var underReplicated, offline bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the partitions of all topics, with their leaders and replicas",
		Example: `  klamm partition list --under-replicated
  klamm partition list --broker 2 --topic orders`,
		Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			partitions, err := chosenPartitions(ctx, cluster, topics)
			if err != nil {
				return err
			}
			summaries, rows := []partitionSummary{}, table{{"TOPIC", "PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR"}}
			for _, p := range partitions {
				if underReplicated && len(p.ISR) >= len(p.Replicas) || offline && p.Leader != noLeader ||
					broker.isOne && !slices.Contains(p.Replicas, broker.id) {
					continue
				}
				summaries = append(summaries, partitionSummary{
					partitionOf(p.Topic, p.Partition), p.Leader, p.LeaderEpoch, p.Replicas, append([]int32{}, p.ISR...),
				})
				leader := any(p.Leader)
				if p.Leader == noLeader {
					leader = "none"
				}
				rows = append(rows, []any{p.Topic, p.Partition, leader, p.LeaderEpoch, nodeList(p.Replicas), nodeList(p.ISR)})
			}
			return flags.print(cmd.OutOrStdout(), summaries, rows.String())
		}),
	}
	topics.register(cmd, "only")
	cmd.Flags().Var(&broker, "broker", "only those with a replica on the broker with this `ID`")
	cmd.Flags().BoolVar(&underReplicated, "under-replicated", false, "only those with a replica out of sync")
	cmd.Flags().BoolVar(&offline, "offline", false, "only those without a leader")
	return cmd
}

// chosenPartitions takes an empty selection for every partition.
func chosenPartitions(ctx context.Context, cluster *client.Client, topics selection) (partitions []kadm.PartitionDetail, err error) {
	chosen, err := topics.resolve(ctx, cluster)
	if err != nil {
		return nil, err
	}
	listed, err := cluster.Admin.ListTopicsWithInternal(ctx, chosen.Topics()...)
	if err != nil {
		return nil, fmt.Errorf("listing topics: %w", err)
	}
	for _, topic := range listed.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			if len(topics) == 0 || chosen.Lookup(p.Topic, p.Partition) {
				partitions = append(partitions, p)
			}
		}
	}
	return partitions, nil
}
