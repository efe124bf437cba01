package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/phrase"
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

type logDirectory struct {
	Broker     int32           `json:"broker"`
	Path       string          `json:"path"`
	State      string          `json:"state"`
	Bytes      int64           `json:"bytes"`
	FreeBytes  int64           `json:"free_bytes"`
	TotalBytes int64           `json:"total_bytes"`
	Replicas   []storedReplica `json:"replicas"`
}

type storedReplica struct {
	topicPartition
	Bytes  int64 `json:"bytes"`
	Future bool  `json:"future"`
}

func logDirsCommand(flags *common) *cobra.Command {
	var broker brokerChoice
	var topics selection
	cmd := &cobra.Command{
		Use:   "log-dirs",
		Short: "Show how full each broker's log directories are, or where a topic's replicas lie",
		Example: `  klamm cluster log-dirs
  klamm cluster log-dirs --topic orders --broker 2`,
		Args: cobra.NoArgs,
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, _ []string) error {
			chosen, err := topics.resolve(cmd.Context(), cluster)
			if err != nil {
				return err
			}
			dirs, failure := askBrokers(cmd.Context(), cluster, broker, func(ctx context.Context, id int32, _ kmsg.Requestor) ([]logDirectory, error) {
				return logDirectories(ctx, cluster, id, chosen)
			})
			if len(topics) > 0 {
				return flags.printPartly(cmd, dirs, replicasTable(dirs), failure)
			}
			rows := table{{"BROKER", "DIRECTORY", "STATE", "REPLICAS", "SIZE", "FREE", "DISK"}}
			for _, d := range dirs {
				rows = append(rows, []any{d.Broker, d.Path, d.State, len(d.Replicas), sizeText(d.Bytes), sizeText(d.FreeBytes), sizeText(d.TotalBytes)})
			}
			return flags.printPartly(cmd, dirs, rows, failure)
		}),
	}
	broker.register(cmd)
	topics.register(cmd, "list the replicas of")
	return cmd
}

func logDirectories(ctx context.Context, cluster *client.Client, broker int32, chosen kadm.TopicsSet) (dirs []logDirectory, err error) {
	described, err := cluster.Admin.DescribeBrokerLogDirs(ctx, broker, chosen)
	for _, d := range described.Sorted() {
		dir := logDirectory{broker, d.Dir, "online", d.Size(), d.UsableBytes, d.TotalBytes, []storedReplica{}}
		if d.Err != nil {
			dir.State = "offline"
		} else if d.IsCordoned {
			dir.State = "cordoned"
		}
		for _, p := range d.Topics.Sorted() {
			dir.Replicas = append(dir.Replicas, storedReplica{partitionOf(p.Topic, p.Partition), p.Size, p.IsFuture})
		}
		dirs = append(dirs, dir)
	}
	return dirs, err
}

func replicasTable(dirs []logDirectory) table {
	var rows table
	for _, d := range dirs {
		for _, r := range d.Replicas {
			rows = append(rows, []any{r.Topic, r.Partition, d.Broker, d.Path, sizeText(r.Bytes), yesOrNo(r.Future)})
		}
	}
	slices.SortStableFunc(rows, func(a, b []any) int {
		return cmp.Or(cmp.Compare(a[0].(string), b[0].(string)), cmp.Compare(a[1].(int32), b[1].(int32)))
	})
	return append(table{{"TOPIC", "PARTITION", "BROKER", "DIRECTORY", "SIZE", "BEING COPIED"}}, rows...)
}

// sizeText takes a negative size for an unknown one.
func sizeText(bytes int64) string {
	if bytes < 0 {
		return "-"
	}
	return phrase.Bytes(bytes)
}
