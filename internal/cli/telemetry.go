package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

func telemetryCommand() *cobra.Command {
	cmd, flags := commandGroup("telemetry", "Subscribe to the metrics that clients push")
	cmd.AddCommand(flags.settingsCommand(&cobra.Command{
		Use:   "config NAME [KEY=VALUE...]",
		Short: "Show, create or change a subscription; one whose last setting is deleted is gone",
		Example: `  klamm telemetry config producers metrics=org.apache.kafka.producer. interval.ms=30000
  klamm telemetry config producers --delete metrics --delete interval.ms`,
	}, 1, byName(kmsg.ConfigResourceTypeClientMetrics)),
		&cobra.Command{
			Use: "list", Short: "List subscriptions", Example: "  klamm telemetry list", Args: cobra.NoArgs,
			RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
				request := kmsg.NewPtrListConfigResourcesRequest()
				request.ResourceTypes = []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}
				response, err := request.RequestWith(ctx, cluster)
				if err == nil {
					err = refusedWithout("DescribeConfigs", response.ErrorCode, nil)
				}
				if err != nil {
					return err
				}
				names, rows := []map[string]string{}, table{{"NAME"}}
				for _, listed := range response.ConfigResources {
					names, rows = append(names, map[string]string{"name": listed.Name}), append(rows, []any{listed.Name})
				}
				return flags.print(cmd.OutOrStdout(), names, rows.String())
			}),
		})
	return cmd
}
