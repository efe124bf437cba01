package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

type groupDescription struct {
	survey.Group
	Partitions []groupPartition `json:"partitions"`
	// Lag is the sum over the partitions where it is known.
	Lag int64 `json:"lag"`
}

type groupPartition struct {
	topicPartition
	Committed *int64  `json:"committed"`
	End       *int64  `json:"end"`
	Lag       *int64  `json:"lag"`
	Owner     *string `json:"owner"`
}

func groupDescribeCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Example: `  klamm group describe billing
  klamm group describe billing --json | jq .lag`,
		Args: oneName("name one group"),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			description, err := describeGroup(cmd.Context(), cluster, args[0])
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), description, description.text())
		}),
	}
}

func describeGroup(ctx context.Context, cluster *client.Client, name string) (*groupDescription, error) {
	group, err := readGroup(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	positions, err := readPositions(ctx, cluster, group)
	if err != nil {
		return nil, err
	}
	group.Members = append([]survey.Member{}, group.Members...)
	partitions, owners := positions.partitions(), map[topicPartition]*string{}
	for _, member := range group.Members {
		member.Assigned.Each(func(topic string, partition int32) {
			partitions.Add(topic, partition)
			if group.Type != survey.Share { // in which several members read a partition
				owners[partitionOf(topic, partition)] = &member.ID
			}
		})
	}
	// The ends are read last, so that a commit cannot pass them.
	ends, err := endOffsets(ctx, cluster, partitions)
	if err != nil {
		return nil, err
	}

	d := &groupDescription{Group: group, Partitions: []groupPartition{}}
	for _, at := range sortedPartitions(partitions) {
		p := groupPartition{topicPartition: at, Owner: owners[at], Committed: positions.offset(at)}
		if end, known := ends[at]; known {
			p.End = &end
		}
		switch position, begun := positions[at]; {
		case !begun:
		case position.Lag != survey.Unknown:
			p.Lag = &position.Lag
		case group.Type != survey.Share && p.End != nil: // a share group may have finished with later records too
			p.Lag = new(max(*p.End-position.Offset, 0))
		}
		if p.Lag != nil {
			d.Lag += *p.Lag
		}
		d.Partitions = append(d.Partitions, p)
	}
	return d, nil
}

func (d *groupDescription) text() string {
	total := fmt.Sprint(d.Lag)
	var unknown int64
	partitions := table{{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OWNER"}}
	for _, p := range d.Partitions {
		if p.Lag == nil {
			unknown++
		}
		partitions = append(partitions,
			[]any{p.Topic, p.Partition, orDash(p.Committed), orDash(p.End), orDash(p.Lag), orDash(p.Owner)})
	}
	if unknown > 0 {
		total += ", and unknown in " + counted(unknown, "partition")
	}
	members := table{{"MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"}}
	for _, m := range d.Members {
		members = append(members,
			[]any{m.ID, orDash(m.InstanceID), m.ClientID, m.Host, len(sortedPartitions(m.Assigned))})
	}
	return sections(table{
		{"NAME", d.Name}, {"TYPE", d.Type}, {"PROTOCOL TYPE", cmp.Or(d.ProtocolType, "-")}, {"STATE", d.State},
		{"COORDINATOR", d.Coordinator}, {"ASSIGNOR", cmp.Or(d.Assignor, "-")}, {"MEMBERS", len(d.Members)},
		{"TOTAL LAG", total},
	}, members, taskTable(d.Members), partitions)
}

// taskTable has no rows unless the members are a streams group's.
func taskTable(members []survey.Member) table {
	rows := table{{"MEMBER", "PROCESS", "ENDPOINT", "ACTIVE TASKS", "STANDBY TASKS"}}
	list := func(tasks []string) string { return cmp.Or(strings.Join(tasks, ","), "-") }
	for _, m := range members {
		if m.Thread != nil {
			rows = append(rows, []any{m.ID, m.Process, orDash(m.Endpoint), list(m.Active), list(m.Standby)})
		}
	}
	return rows
}
