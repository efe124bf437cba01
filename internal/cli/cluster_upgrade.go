package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/survey"
)

// upgradeOnly is the kind of feature update that never lowers a level.
const upgradeOnly = 1

type upgrade struct {
	From   int16 `json:"from"`
	To     int16 `json:"to"`
	DryRun bool  `json:"dry_run"`
}

func upgradeCommand(flags *common) *cobra.Command {
	var u upgrade
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Raise " + meta.Feature + " once every node runs the new release; it cannot be lowered again",
		Example: `  klamm cluster upgrade --dry-run
  klamm cluster upgrade`,
		Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			active, highest, err := featureLevels(ctx, cluster)
			if err != nil {
				return err
			}
			if u.From = active; !cmd.Flags().Changed("level") {
				u.To = highest
			}
			if err := u.request(ctx, cluster, int32(flags.timeout.Milliseconds())); err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), u, u.text())
		}),
	}
	cmd.Flags().Int16Var(&u.To, "level", 0, "the `LEVEL` to go to, if not the highest that a broker runs")
	cmd.Flags().BoolVar(&u.DryRun, "dry-run", false, "show the level and check every node, and change nothing")
	return cmd
}

// featureLevels asks every broker, so that in a half-upgraded cluster the answer does not depend on which is asked.
func featureLevels(ctx context.Context, cluster *client.Client) (active, highest int16, err error) {
	brokers, err := cluster.Admin.ListBrokers(ctx)
	if err != nil {
		return 0, 0, fmt.Errorf("listing brokers: %w", err)
	}
	ask := func(ctx context.Context, _ int32, broker kmsg.Requestor) (*kmsg.ApiVersionsResponse, error) {
		return survey.APIVersions(ctx, broker)
	}
	for _, response := range client.AskEach(ctx, cluster, brokers.NodeIDs(), ask) {
		for _, feature := range response.SupportedFeatures {
			if feature.Name == meta.Feature {
				highest = max(highest, feature.MaxVersion)
			}
		}
		for _, feature := range response.FinalizedFeatures {
			if feature.Name == meta.Feature {
				active = max(active, feature.MaxVersionLevel)
			}
		}
	}
	if active == 0 {
		return 0, 0, errors.New("no broker reports a level of " + meta.Feature + "; is this a Klamm cluster?")
	}
	return active, highest, nil
}

func (u upgrade) request(ctx context.Context, cluster *client.Client, timeoutMillis int32) error {
	request := kmsg.NewPtrUpdateFeaturesRequest()
	request.TimeoutMillis, request.ValidateOnly = timeoutMillis, u.DryRun
	request.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: meta.Feature, MaxVersionLevel: u.To, UpgradeType: upgradeOnly},
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return fmt.Errorf("raising %s: %w", meta.Feature, err)
	}
	return refused(response.ErrorCode, response.ErrorMessage)
}

func (u upgrade) text() string {
	switch {
	case u.From == u.To:
		return fmt.Sprintf("%s is already at level %d.\n", meta.Feature, u.To)
	case u.DryRun:
		return fmt.Sprintf("%s can be raised from level %d to %d, for good.\n", meta.Feature, u.From, u.To) + dryRunNote
	}
	return fmt.Sprintf("Raised %s from level %d to %d. A release without that level can no longer run this cluster.\n",
		meta.Feature, u.From, u.To)
}
