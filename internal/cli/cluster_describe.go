package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

type clusterDescription struct {
	ID          string                  `json:"id"`
	Level       *int16                  `json:"level"`
	Brokers     []brokerDescription     `json:"brokers"`
	Controllers []controllerDescription `json:"controllers"`
}

type brokerDescription struct {
	ID      int32   `json:"id"`
	Address string  `json:"address"`
	Rack    *string `json:"rack"`
	Fenced  bool    `json:"fenced"`
}

type controllerDescription struct {
	ID   int32  `json:"id"`
	Role string `json:"role"`
	Lag  int64  `json:"lag"`
}

func clusterDescribeCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "describe", Short: "Show the cluster's brokers and controllers", Example: "  klamm cluster describe", Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			response, err := survey.DescribeCluster(ctx, cluster.SeedBrokers()[0])
			if err != nil {
				return err
			}
			d := clusterDescription{ID: response.ClusterID, Brokers: []brokerDescription{}, Controllers: []controllerDescription{}}
			for _, b := range response.Brokers {
				d.Brokers = append(d.Brokers, brokerDescription{b.NodeID, net.JoinHostPort(b.Host, fmt.Sprint(b.Port)), b.Rack, b.IsFenced})
			}
			if level, _, err := featureLevels(ctx, cluster); err == nil { // another kind of cluster has none
				d.Level = &level
			}
			failure := d.addControllers(ctx, cluster)
			return errors.Join(flags.print(cmd.OutOrStdout(), d, d.text()), failure)
		}),
	}
}

func (d *clusterDescription) addControllers(ctx context.Context, cluster *client.Client) error {
	quorum, nodes, err := survey.DescribeControllers(ctx, cluster.SeedBrokers()[0])
	if err != nil {
		return fmt.Errorf("describing the quorum: %w", err)
	}
	for i, member := range slices.Concat(quorum.CurrentVoters, quorum.Observers) {
		role := "voter"
		hasAddress := slices.ContainsFunc(nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID == member.ReplicaID })
		switch {
		case i < len(quorum.CurrentVoters) && member.ReplicaID == quorum.LeaderID:
			role = "leader"
		case i >= len(quorum.CurrentVoters) && !hasAddress: // a broker
			continue
		case i >= len(quorum.CurrentVoters):
			role = "observer"
		}
		d.Controllers = append(d.Controllers, controllerDescription{member.ReplicaID, role, max(0, quorum.HighWatermark-member.LogEndOffset)})
	}
	return nil
}

func (d *clusterDescription) text() string {
	brokers, controllers := table{{"BROKER", "ADDRESS", "RACK", "FENCED"}}, table{{"CONTROLLER", "ROLE", "LAG"}}
	for _, b := range d.Brokers {
		brokers = append(brokers, []any{b.ID, b.Address, orDash(b.Rack), yesOrNo(b.Fenced)})
	}
	for _, c := range d.Controllers {
		controllers = append(controllers, []any{c.ID, c.Role, c.Lag})
	}
	return sections(table{{"ID", d.ID}, {"LEVEL", orDash(d.Level)}}, brokers, controllers)
}
