package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/health"
)

func healthCommand(flags *common) *cobra.Command {
	var options health.Options
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Say what is wrong with a cluster, and what to do",
		Long: `Check the brokers, the quorum, the disks, the partitions, transactions, groups and mirrors. Nothing is changed.
The exit code is 0 if there are notices at most, 3 if there is a warning or worse, and 1 if no broker answers.`,
		Example: `  klamm cluster health
  klamm cluster health --max-lag 1h --json | jq -r '.findings[].cause'`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if options.MaxLag <= 0 {
				return fmt.Errorf("--max-lag is %s; use a time above 0, such as 5m", options.MaxLag)
			}
			return nil
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, _ []string) error {
			var report *health.Report
			if err := cluster.Ask(cmd.Context(), func(ctx context.Context) (err error) {
				report, err = health.Check(ctx, cluster.Client, options)
				return errors.Join(err, cmd.Context().Err())
			}); err != nil {
				return err
			}
			if err := flags.print(cmd.OutOrStdout(), report, healthText(report)); err != nil || report.Healthy() {
				return err
			}
			return foundProblems(errors.New("the cluster is not healthy"))
		}),
	}
	cmd.Flags().DurationVar(&options.MaxLag, "max-lag", health.DefaultMaxLag,
		"how long a record may wait for a group, or behind an open transaction")
	return cmd
}

func healthText(report *health.Report) string {
	var text strings.Builder
	for _, f := range report.Findings {
		fmt.Fprintf(&text, "%-9s %s\n  remedy: %s\n\n", strings.ToUpper(string(f.Severity)), f.Cause, f.Remedy)
	}
	verdict := "Healthy"
	if !report.Healthy() {
		verdict = counted(int64(len(report.Findings)), "finding")
	}
	fmt.Fprintf(&text, "%s: checked %s, %s and %s.\n", verdict, counted(int64(report.Brokers), "broker"),
		counted(int64(report.Topics), "topic"), counted(int64(report.Partitions), "partition"))
	return text.String()
}
