package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/client"
)

func topicCommand() *cobra.Command {
	cmd, flags := commandGroup("topic", "Create, list, describe, change and delete topics")
	cmd.AddCommand(topicCreateCommand(flags), topicListCommand(flags), topicDescribeCommand(flags), topicAlterCommand(flags),
		topicTrimCommand(flags), topicDeleteCommand(flags), topicRestoreCommand(flags))
	return cmd
}

type topicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	Internal   bool   `json:"internal"`
}

func summarize(topic kadm.TopicDetail) topicSummary {
	return topicSummary{topic.Topic, len(topic.Partitions), topic.Partitions.NumReplicas(), topic.IsInternal}
}

func topicListCommand(flags *common) *cobra.Command {
	var internal bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Example: `  klamm topic list
  klamm topic list -b broker1:9092 --json`,
		Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			topics, err := cluster.Admin.ListTopicsWithInternal(ctx)
			if err != nil {
				return fmt.Errorf("listing topics: %w", err)
			}
			if !internal {
				topics.FilterInternal()
			}
			summaries, rows := []topicSummary{}, table{{"NAME", "PARTITIONS", "REPLICAS"}}
			for _, topic := range topics.Sorted() {
				summary := summarize(topic)
				summaries = append(summaries, summary)
				rows = append(rows, []any{summary.Name, summary.Partitions, summary.Replicas})
			}
			return flags.print(cmd.OutOrStdout(), summaries, rows.String())
		}),
	}
	cmd.Flags().BoolVar(&internal, "internal", false, "list the cluster's own topics too")
	return cmd
}
