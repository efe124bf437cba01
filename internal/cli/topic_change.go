package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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

func createCommand(flags *common) *cobra.Command {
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

func deleteCommand(flags *common) *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics and their records",
		Example: `  klamm topic delete orders
  klamm topic delete clicks views --if-exists`,
		Args: someTopics,
		RunE: func(cmd *cobra.Command, topics []string) error {
			return flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
				responses, err := cluster.Admin.DeleteTopics(ctx, distinct(topics)...)
				if err != nil {
					return fmt.Errorf("deleting topics: %w", err)
				}
				var outcomes []outcome
				for _, response := range responses {
					outcomes = append(outcomes, deletionOutcome(response, ifExists))
				}
				return flags.report(cmd, outcomes)
			})(cmd, topics)
		},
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

// An outcome is what became of one topic or group of several.
type outcome struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	cause  error
}

func failed(name string, err error) outcome {
	return outcome{Name: name, Status: "failed", Error: err.Error(), cause: err}
}

// report prints every outcome, and returns the failures.
func (c *common) report(cmd *cobra.Command, outcomes []outcome) error {
	slices.SortFunc(outcomes, func(a, b outcome) int { return strings.Compare(a.Name, b.Name) })
	rows := table{{"NAME", "STATUS"}}
	var failures []error
	for _, each := range outcomes {
		rows = append(rows, []any{each.Name, each.Status})
		if each.Error != "" {
			failures = append(failures, reworded{each.Error, each.cause})
		}
	}
	return errors.Join(append(failures, c.print(cmd.OutOrStdout(), outcomes, rows.String()))...)
}

// refusal words a broker's error about a topic. The broker's own message says more than the code's description.
func refusal(topic string, err error, message string) error {
	var code *kerr.Error
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return client.NoTopic(topic)
	case message != "" && errors.As(err, &code):
		return reword(err, "topic %q: %s (%s)", topic, printable(strings.TrimSuffix(message, "."), ""), code.Message)
	default:
		return fmt.Errorf("topic %q: %w", topic, err)
	}
}

// distinct drops repeats, which a broker would refuse.
func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
