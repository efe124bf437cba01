package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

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

func electCommand(flags *common) *cobra.Command {
	var topics selection
	cmd := &cobra.Command{
		Use:   "elect",
		Short: "Have each partition led by its first replica again",
		Example: `  klamm partition elect
  klamm partition elect --topic orders:0,3`,
		Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			chosen, err := topics.resolve(ctx, cluster)
			if err != nil {
				return err
			}
			results, err := cluster.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, chosen)
			if err != nil {
				return fmt.Errorf("electing leaders: %w", err)
			}
			outcomes := []outcome{}
			for topic, partitions := range results {
				for partition, result := range partitions {
					switch name := partitionOf(topic, partition).Name(); {
					case result.Err == nil:
						outcomes = append(outcomes, outcome{Name: name, Status: "elected"})
					case errors.Is(result.Err, kerr.PreferredLeaderNotAvailable):
						outcomes = append(outcomes, failed(name, reword(result.Err,
							"%s: its first replica is down or out of sync; run this again once it is back in the ISR", name)))
					case !errors.Is(result.Err, kerr.ElectionNotNeeded):
						outcomes = append(outcomes, failed(name, refusal(topic, result.Err, result.ErrMessage)))
					}
				}
			}
			return flags.report(cmd, outcomes)
		}),
	}
	topics.register(cmd, "only")
	return cmd
}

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
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			return cluster.Ask(cmd.Context(), func(ctx context.Context) error {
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
			})
		}),
	}
}
