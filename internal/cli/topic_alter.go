package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type alteration struct {
	settings   settingsEdit
	partitions int
}

func topicAlterCommand(flags *common) *cobra.Command {
	var a alteration
	var moving moveFlags
	var factor int
	cmd := &cobra.Command{
		Use:   "alter TOPIC...",
		Short: "Change topics' settings, or their number of partitions or replicas",
		Example: `  klamm topic alter orders -c retention.ms=86400000 --delete-config cleanup.policy
  klamm topic alter clicks views --partitions 24
  klamm topic alter orders --replication-factor 3 --dry-run`,
		Args: func(cmd *cobra.Command, topics []string) error {
			switch replicas, rest := cmd.Flags().Changed("replication-factor"), !a.settings.isEmpty() || cmd.Flags().Changed("partitions"); {
			case replicas && rest:
				return errors.New("--replication-factor moves data; make the other changes with a command of their own")
			case replicas:
				return oneTopic(cmd, topics)
			case !rest:
				return errors.New("say what to change: --config, --delete-config, --partitions or --replication-factor")
			}
			if cmd.Flags().Changed("partitions") && (a.partitions < 1 || a.partitions > math.MaxInt32) {
				return fmt.Errorf("--partitions is %d; use a number from 1 to %d", a.partitions, math.MaxInt32)
			}
			return someTopics(cmd, topics)
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, topics []string) error {
			if cmd.Flags().Changed("replication-factor") {
				return flags.changeFactor(cmd, cluster, &moving, topics[0], factor)
			}
			a.settings.dryRun = moving.dryRun
			var outcomes []outcome
			for _, topic := range distinct(topics) {
				outcomes = append(outcomes, a.outcome(cmd.Context(), cluster, topic))
			}
			return flags.report(cmd, outcomes)
		}),
	}
	f := cmd.Flags()
	f.StringArrayVarP(&a.settings.pairs, "config", "c", nil, "a topic setting, as `KEY=VALUE`; may be repeated")
	f.StringArrayVar(&a.settings.deleted, "delete-config", nil, "a `KEY` to put back to its default; may be repeated")
	f.IntVarP(&a.partitions, "partitions", "p", 0, "the new `COUNT` of partitions, which changes the partition that a key goes to")
	f.IntVar(&factor, "replication-factor", 0, "the `COUNT` of replicas that each partition is to have")
	moving.register(cmd)
	return cmd
}

func (a *alteration) outcome(ctx context.Context, cluster *client.Client, topic string) outcome {
	count, err := cluster.Partitions(ctx, topic, 0)
	if err != nil {
		return failed(topic, err)
	}
	// Both are checked first, so that a bad one does not leave the other made.
	err = cluster.Ask(ctx, func(ctx context.Context) error {
		if err := a.apply(ctx, cluster, topic, count, true); err != nil || a.settings.dryRun {
			return err
		}
		return a.apply(ctx, cluster, topic, count, false)
	})
	switch {
	case err != nil:
		return failed(topic, err)
	case a.settings.dryRun:
		return outcome{Name: topic, Status: "valid"}
	default:
		return outcome{Name: topic, Status: "altered"}
	}
}

func (a *alteration) apply(ctx context.Context, cluster *client.Client, topic string, count int, dryRun bool) error {
	edit := a.settings
	edit.dryRun = dryRun
	if err := (configurable{kmsg.ConfigResourceTypeTopic, topic}).alter(ctx, cluster, edit); err != nil {
		return err
	}
	if a.partitions == 0 || a.partitions == count {
		return nil
	}
	update := cluster.Admin.UpdatePartitions
	if dryRun {
		update = cluster.Admin.ValidateUpdatePartitions
	}
	responses, err := update(ctx, a.partitions, topic)
	if err = cmp.Or(err, responses[topic].Err); err != nil {
		return refusal(topic, err, responses[topic].ErrMessage)
	}
	return nil
}
