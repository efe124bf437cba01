package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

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
