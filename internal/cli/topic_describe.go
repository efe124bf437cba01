package cli

import (
	"context"
	"encoding/base64"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

type topicDescription struct {
	Name       string                 `json:"name"`
	ID         string                 `json:"id"`
	Internal   bool                   `json:"internal"`
	Partitions []partitionDescription `json:"partitions"`
	Configs    []configDescription    `json:"configs"`
}

type partitionDescription struct {
	Partition    int32           `json:"partition"`
	Leader       int32           `json:"leader"`
	LeaderEpoch  int32           `json:"leader_epoch"`
	Replicas     []int32         `json:"replicas"`
	ISR          []int32         `json:"isr"`
	ELR          []int32         `json:"elr"`
	LastKnownELR []int32         `json:"last_known_elr"`
	Awaits       *survey.Awaited `json:"awaits"`
	StartOffset  *int64          `json:"start_offset"`
	EndOffset    *int64          `json:"end_offset"`
}

type configDescription struct {
	Key    string  `json:"key"`
	Value  *string `json:"value"`
	Source string  `json:"source"`
}

func topicDescribeCommand(flags *common) *cobra.Command {
	var allConfigs bool
	cmd := &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show a topic's partitions, offsets and settings",
		Example: `  klamm topic describe orders
  klamm topic describe orders --all-configs --json`,
		Args: oneTopic,
		RunE: flags.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error {
			description, err := describeTopic(ctx, cluster, args[0], allConfigs)
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), description, description.text())
		}),
	}
	cmd.Flags().BoolVar(&allConfigs, "all-configs", false, "show settings that have their default value too")
	return cmd
}

func describeTopic(ctx context.Context, cluster *client.Client, name string, allConfigs bool) (*topicDescription, error) {
	topics, err := cluster.Admin.ListTopicsWithInternal(ctx, name)
	topic := topics[name]
	if err == nil {
		err = topic.Err
	}
	if err != nil {
		return nil, refusal(name, err, "")
	}
	configs, err := configurable{kmsg.ConfigResourceTypeTopic, name}.describe(ctx, cluster, allConfigs)
	if err != nil {
		return nil, err
	}
	return &topicDescription{
		Name: name, ID: base64.RawURLEncoding.EncodeToString(topic.ID[:]), Internal: topic.IsInternal,
		Partitions: describePartitions(ctx, cluster, topic), Configs: configs,
	}, nil
}

func describePartitions(ctx context.Context, cluster *client.Client, topic kadm.TopicDetail) []partitionDescription {
	states, _ := survey.PartitionStates(ctx, cluster.SeedBrokers()[0], topic.Topic) // older brokers cannot give them
	var partitions []partitionDescription
	for _, p := range topic.Partitions.Sorted() {
		state, described := states[p.Partition]
		if !described {
			state = survey.PartitionState{LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR}
		}
		partitions = append(partitions, partitionDescription{
			Partition: p.Partition, Leader: state.LeaderID, LeaderEpoch: state.LeaderEpoch, Awaits: state.Awaits(),
			Replicas: append([]int32{}, state.Replicas...), ISR: append([]int32{}, state.ISR...),
			ELR: append([]int32{}, state.EligibleLeaderReplicas...), LastKnownELR: append([]int32{}, state.LastKnownELR...),
		})
	}
	addOffsets(ctx, cluster, topic.Topic, partitions)
	return partitions
}

func (d *topicDescription) text() string {
	summary := table{{"NAME", d.Name}, {"ID", d.ID}, {"PARTITIONS", len(d.Partitions)}}
	partitions := table{{"PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "ELR", "START", "END"}}
	offline := table{{"OFFLINE", "AWAITS", "LAST KNOWN ELR"}}
	for _, p := range d.Partitions {
		leader := any(p.Leader)
		if p.Awaits != nil {
			leader = "none"
			offline = append(offline, []any{p.Partition, p.Awaits, nodeList(p.LastKnownELR)})
		}
		partitions = append(partitions, []any{
			p.Partition, leader, p.LeaderEpoch, nodeList(p.Replicas), nodeList(p.ISR), nodeList(p.ELR),
			orDash(p.StartOffset), orDash(p.EndOffset),
		})
	}
	return sections(summary, partitions, offline, settingsTable(d.Configs))
}
