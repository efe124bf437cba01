package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/cli/client"
)

const copyPollGap = 250 * time.Millisecond

// onePartition reads the arguments TOPIC PARTITION.
func onePartition(ctx context.Context, cluster *client.Client, args []string) (topicPartition, error) {
	partition, err := parseID("partition", args[1])
	if err != nil {
		return topicPartition{}, err
	}
	count, err := cluster.Partitions(ctx, args[0], 0)
	if err == nil {
		err = checkPartition(args[0], partition, count)
	}
	return partitionOf(args[0], partition), err
}

// awaitCopy shows a bar until look says that the work is done.
func awaitCopy(cmd *cobra.Command, cluster *client.Client, look func(context.Context) (copied, total int64, done bool, err error)) error {
	bar := newProgress(cmd, "Moving", 0)
	defer bar.finish()
	for {
		var copied, total int64
		var done bool
		err := cluster.Ask(cmd.Context(), func(ctx context.Context) (err error) {
			copied, total, done, err = look(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("no longer watching the move, which goes on: %w", err)
		} else if done {
			return nil
		}
		bar.set(copied, total)
		await.Sleep(cmd.Context(), copyPollGap)
	}
}

func moveCommand(flags *common) *cobra.Command {
	var to []int32
	var noWait, yes bool
	cmd := &cobra.Command{
		Use:   "move TOPIC PARTITION",
		Short: `Put one partition's replicas on the brokers given; "klamm cluster balance" chooses for you`,
		Example: `  klamm partition move orders 3 --to 2,3,4
  klamm partition move orders 3 --to 4,1,2 --no-wait`,
		Args: exactArgs(2, "name a topic and a partition"),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			p, err := onePartition(cmd.Context(), cluster, args)
			if err == nil && !yes {
				err = confirmFewerReplicas(cmd, cluster, p, len(to))
			}
			if err != nil {
				return err
			}
			if begun := reassign(cmd.Context(), cluster, p, to, "moving"); begun.Error != "" || noWait {
				return flags.report(cmd, []outcome{begun})
			}
			if err := awaitMove(cmd, cluster, p, to); err != nil {
				return err
			}
			return flags.report(cmd, []outcome{{Name: p.Name(), Status: "moved"}})
		}),
	}
	cmd.Flags().Int32SliceVar(&to, "to", nil, "the `BROKERS`, such as 2,3,4; the first is the preferred leader")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the move has begun")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "leave it with fewer replicas without asking")
	_ = cmd.MarkFlagRequired("to") // it exists
	return cmd
}

// confirmFewerReplicas asks only if the target has fewer. Those that a running move adds do not count.
func confirmFewerReplicas(cmd *cobra.Command, cluster *client.Client, p topicPartition, target int) error {
	state, err := currentState(cmd.Context(), cluster, p.Topic, p.Partition)
	count := len(state.Replicas)
	if err == nil && target < count {
		err = cluster.Ask(cmd.Context(), func(ctx context.Context) error {
			moves, err := cluster.Admin.ListPartitionReassignments(ctx, kadm.TopicsSet{p.Topic: {p.Partition: {}}})
			if move, running := moves[p.Topic][p.Partition]; running {
				count = len(move.Replicas) - len(move.AddingReplicas)
			}
			return err
		})
	}
	if err != nil || target >= count {
		return err
	}
	return confirm(cmd, cluster, fmt.Sprintf("%s has %d replicas, and --to names all that it is to have. Leave it with %d?", p.Name(), count, target))
}

// reassign cancels a move if the target is nil.
func reassign(ctx context.Context, cluster *client.Client, p topicPartition, target []int32, status string) outcome {
	err := cluster.Ask(ctx, func(ctx context.Context) error {
		responses, err := cluster.Admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{p.Topic: {p.Partition: target}})
		switch response := responses[p.Topic][p.Partition]; {
		case errors.Is(response.Err, kerr.NoReassignmentInProgress):
			return fmt.Errorf(`%s is not being moved; see "klamm partition moves"`, p.Name())
		case response.Err != nil:
			return refusal(p.Topic, response.Err, response.ErrMessage)
		}
		return err
	})
	if err != nil {
		return failed(p.Name(), err)
	}
	return outcome{Name: p.Name(), Status: status}
}

func awaitMove(cmd *cobra.Command, cluster *client.Client, p topicPartition, target []int32) error {
	err := awaitCopy(cmd, cluster, func(ctx context.Context) (copied, total int64, done bool, err error) {
		moves, err := balance.Running(ctx, cluster.Client)
		for _, move := range moves {
			if move.Topic == p.Topic && move.Partition == p.Partition {
				return move.Copied, move.Bytes, false, nil // a broker that gives no sizes does not end the move
			}
		}
		return 0, 0, true, err
	})
	if err != nil {
		return err
	}
	state, err := currentState(cmd.Context(), cluster, p.Topic, p.Partition)
	if err == nil && !slices.Equal(state.Replicas, target) {
		err = fmt.Errorf("someone has cancelled or changed the move: %s is on %s", p.Name(), nodeList(state.Replicas))
	}
	return err
}

func movesCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "moves", Short: "List the moves between brokers that are under way", Example: "  klamm partition moves", Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			moves, failure := balance.Running(ctx, cluster.Client)
			rows := table{{"TOPIC", "PARTITION", "TARGET", "ADDING", "REMOVING", "COPIED", "OF"}}
			for _, m := range moves {
				rows = append(rows, []any{
					m.Topic, m.Partition, nodeList(m.Target), nodeList(m.Adding), nodeList(m.Removing), sizeText(m.Copied), sizeText(m.Bytes),
				})
			}
			return flags.printPartly(cmd, moves, rows, failure)
		}),
	}
}

func cancelCommand(flags *common) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "cancel TOPIC PARTITION",
		Short: "Cancel a move between brokers, and keep the replicas where they were",
		Example: `  klamm partition cancel orders 3
  klamm partition cancel --all`,
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return exactArgs(0, "--all takes no partition")(cmd, args)
			}
			return exactArgs(2, "name a topic and a partition, or pass --all")(cmd, args)
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			partitions, err := partitionsToCancel(cmd.Context(), cluster, args)
			if err != nil {
				return err
			}
			outcomes := []outcome{}
			for _, p := range partitions {
				outcomes = append(outcomes, reassign(cmd.Context(), cluster, p, nil, "cancelled"))
			}
			return flags.report(cmd, outcomes)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cancel every move")
	return cmd
}

func partitionsToCancel(ctx context.Context, cluster *client.Client, args []string) (partitions []topicPartition, err error) {
	if len(args) > 0 {
		p, err := onePartition(ctx, cluster, args)
		return []topicPartition{p}, err
	}
	err = cluster.Ask(ctx, func(ctx context.Context) error {
		moves, err := balance.Running(ctx, cluster.Client)
		for _, move := range moves {
			partitions = append(partitions, partitionOf(move.Topic, move.Partition))
		}
		if len(moves) > 0 { // only their sizes are missing, which a dead broker causes
			return nil
		}
		return err
	})
	return partitions, err
}
