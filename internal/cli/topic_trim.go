package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type trimmed struct {
	topicPartition
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

func topicTrimCommand(flags *common) *cobra.Command {
	var before string
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "trim TOPIC",
		Short: "Delete a topic's oldest records, for good",
		Long: "Delete the records before a place in each partition, or in those named as in orders:0,3. --before names the first\n" +
			"record to keep:\n" + positionHelp,
		Example: `  klamm topic trim orders --before 72h --dry-run
  klamm topic trim orders:3 --before 4711 --yes`,
		Args: oneTopic,
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			kept, err := parsePosition(before, time.Now())
			if err != nil {
				return fmt.Errorf("--before %w", err)
			}
			plan, doomed, err := planTrim(cmd.Context(), cluster, args, kept)
			if err != nil {
				return err
			}
			if !dryRun && !yes && doomed > 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), trimTable(plan))
				if err := confirm(cmd, cluster, fmt.Sprintf("Delete %s for good?", counted(doomed, "offset"))); err != nil {
					return err
				}
			}
			if !dryRun {
				err = cluster.Ask(cmd.Context(), func(ctx context.Context) error { return trim(ctx, cluster, plan) })
			}
			return errors.Join(flags.print(cmd.OutOrStdout(), plan, trimTable(plan).String()+noteIf(dryRun)), err)
		}),
	}
	cmd.Flags().StringVar(&before, "before", "", "`WHERE` the records that stay begin")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would go, and change nothing")
	_ = cmd.MarkFlagRequired("before") // it exists
	return cmd
}

func planTrim(ctx context.Context, cluster *client.Client, topic selection, kept position) (plan []trimmed, doomed int64, err error) {
	chosen, err := topic.resolve(ctx, cluster)
	if err != nil {
		return nil, 0, err
	}
	only := chosen.Sorted()[0]
	present, err := position{}.resolve(ctx, cluster, only.Topic, only.Partitions, false)
	if err != nil {
		return nil, 0, err
	}
	staying, err := kept.resolve(ctx, cluster, only.Topic, only.Partitions, false)
	for _, p := range sortedPartitions(chosen) {
		from := present[p.Partition].first
		to := max(from, staying[p.Partition].first)
		plan, doomed = append(plan, trimmed{p, from, to}), doomed+to-from
	}
	return plan, doomed, err
}

// trim amends the plan to what has become of it.
func trim(ctx context.Context, cluster *client.Client, plan []trimmed) error {
	var offsets kadm.Offsets
	for _, p := range plan {
		if p.To > p.From {
			offsets.AddOffset(p.Topic, p.Partition, p.To, -1)
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	responses, failure := cluster.Admin.DeleteRecords(ctx, offsets)
	for i, p := range plan {
		response, answered := responses.Lookup(p.Topic, p.Partition)
		if plan[i].To = p.From; answered && response.Err == nil {
			plan[i].To = response.LowWatermark
		} else if answered {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", p.Name(), explainTrim(response.Err)))
		}
	}
	return failure
}

func explainTrim(err error) error {
	if errors.Is(err, kerr.PolicyViolation) {
		return reword(err, "records can be deleted only if cleanup.policy has delete, and the topic is neither internal nor mirrored (%s)",
			kerr.PolicyViolation.Message)
	}
	return err
}

func trimTable(plan []trimmed) table {
	rows := table{{"TOPIC", "PARTITION", "OLD START", "NEW START"}}
	for _, p := range plan {
		rows = append(rows, []any{p.Topic, p.Partition, p.From, p.To})
	}
	return rows
}
