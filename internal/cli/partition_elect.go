package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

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
