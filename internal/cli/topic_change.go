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

// brokerDefault, as a count of partitions or replicas, leaves the choice to the broker.
const brokerDefault = -1

type creation struct {
	partitions  int32
	replicas    int16
	configs     []string
	ifNotExists bool
}

func topicCreateCommand(flags *common) *cobra.Command {
	var c creation
	cmd := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics",
		Example: `  klamm topic create orders
  klamm topic create clicks views -p 12 -c retention.ms=3600000`,
		Args: someTopics,
		RunE: func(cmd *cobra.Command, topics []string) error {
			configs, err := c.topicConfigs()
			if err != nil {
				return err
			}
			return flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
				responses, err := cluster.Admin.CreateTopics(ctx, c.partitions, c.replicas, configs, distinct(topics)...)
				if err != nil {
					return fmt.Errorf("creating topics: %w", err)
				}
				var outcomes []outcome
				for _, response := range responses {
					outcomes = append(outcomes, c.outcome(response))
				}
				return flags.report(cmd, outcomes)
			})(cmd, topics)
		},
	}
	f := cmd.Flags()
	f.Int32VarP(&c.partitions, "partitions", "p", brokerDefault, "`COUNT` of partitions; -1 takes the broker's default")
	f.Int16VarP(&c.replicas, "replicas", "r", brokerDefault, "`COUNT` of replicas; -1 takes the broker's default")
	f.StringArrayVarP(&c.configs, "config", "c", nil, "a topic setting, as `KEY=VALUE`; may be repeated")
	f.BoolVar(&c.ifNotExists, "if-not-exists", false, "accept a topic that exists, and leave it as it is")
	return cmd
}

func (c *creation) topicConfigs() (map[string]*string, error) {
	pairs, err := client.LoadProperties("", c.configs)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	configs := map[string]*string{}
	for key, value := range pairs {
		configs[key] = &value
	}
	return configs, nil
}

func (c *creation) outcome(response kadm.CreateTopicResponse) outcome {
	switch exists := errors.Is(response.Err, kerr.TopicAlreadyExists); {
	case response.Err == nil:
		return outcome{Name: response.Topic, Status: "created"}
	case exists && c.ifNotExists:
		return outcome{Name: response.Topic, Status: "exists"}
	case exists:
		return failed(response.Topic, fmt.Errorf("topic %q already exists; --if-not-exists accepts that", response.Topic))
	default:
		return failed(response.Topic, refusal(response.Topic, response.Err, response.ErrMessage))
	}
}

func topicDeleteCommand(flags *common) *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics and their records",
		Example: `  klamm topic delete orders
  klamm topic delete clicks views --if-exists`,
		Args: someTopics,
		RunE: flags.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, topics []string) error {
			responses, err := cluster.Admin.DeleteTopics(ctx, distinct(topics)...)
			if err != nil {
				return fmt.Errorf("deleting topics: %w", err)
			}
			var outcomes []outcome
			for _, response := range responses {
				outcomes = append(outcomes, deletionOutcome(response, ifExists))
			}
			return flags.report(cmd, outcomes)
		}),
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "accept a topic that does not exist")
	return cmd
}

func deletionOutcome(response kadm.DeleteTopicResponse, ifExists bool) outcome {
	switch {
	case response.Err == nil:
		return outcome{Name: response.Topic, Status: "deleted"}
	case ifExists && errors.Is(response.Err, kerr.UnknownTopicOrPartition):
		return outcome{Name: response.Topic, Status: "absent"}
	default:
		return failed(response.Topic, refusal(response.Topic, response.Err, response.ErrMessage))
	}
}
