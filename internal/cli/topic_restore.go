package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/config"
)

func topicRestoreCommand(flags *common) *cobra.Command {
	var c creation
	var from string
	cmd := &cobra.Command{
		Use:   "restore NAME",
		Short: "Make a topic from what another cluster has left in the object store",
		Long: `Make a topic from what another cluster has left in the object store of klamm.tier.url, with its partitions,
offsets and settings. Nothing is copied: the topic reads the old objects, and never deletes them.`,
		Example: `  klamm topic restore orders -r 3
  klamm topic restore orders-2025 --from orders -c retention.ms=-1`,
		Args: oneTopic,
		RunE: func(cmd *cobra.Command, names []string) error {
			configs, err := c.topicConfigs()
			if err != nil {
				return err
			}
			configs[config.RestoreKey] = new(cmp.Or(from, names[0]))
			return flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
				responses, err := cluster.Admin.CreateTopics(ctx, brokerDefault, c.replicas, configs, names[0])
				if err != nil {
					return fmt.Errorf("restoring the topic: %w", err)
				}
				result := c.outcome(responses[names[0]])
				if result.Status == "created" {
					result.Status = "restored"
				}
				return flags.report(cmd, []outcome{result})
			})(cmd, names)
		},
	}
	f := cmd.Flags()
	f.StringVar(&from, "from", "", "the old topic's `NAME`, or its folder in the store if several have that name")
	f.Int16VarP(&c.replicas, "replicas", "r", brokerDefault, "`COUNT` of replicas; -1 takes the broker's default")
	f.StringArrayVarP(&c.configs, "config", "c", nil, "a setting to have in place of the stored one, as `KEY=VALUE`; may be repeated")
	f.BoolVar(&c.ifNotExists, "if-not-exists", false, "accept a topic that exists, and leave it as it is")
	return cmd
}
