package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

var errNoGroup = errors.New("does not exist")

func noGroup(group string) error {
	return fmt.Errorf(`group %q %w; see "klamm group list"`, group, errNoGroup)
}

func groupIsActive(group string) error {
	return fmt.Errorf(`group %q has members; stop the consumers that "klamm group describe" shows, and run this again. `+
		"One that was killed, or is static, stays a member until its session times out", group)
}

func groupCommand() *cobra.Command {
	cmd, flags := commandGroup("group", "List, describe, rewind and delete groups of every kind")
	cmd.AddCommand(groupListCommand(flags), groupDescribeCommand(flags), seekCommand(flags), groupDeleteCommand(flags))
	cmd.AddCommand(groupConfigCommand(flags), evictCommand(flags))
	return cmd
}

type groupSummary struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	ProtocolType string `json:"protocol_type"`
	State        string `json:"state"`
	Coordinator  int32  `json:"coordinator"`
}

func groupListCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List groups",
		Example: "  klamm group list",
		Args:    cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			groups, err := cluster.Admin.ListGroups(ctx)
			if err != nil {
				err = fmt.Errorf("some groups may be missing: %w", err)
			}
			summaries, rows := []groupSummary{}, table{{"NAME", "TYPE", "PROTOCOL TYPE", "STATE", "COORDINATOR"}}
			for _, g := range groups.Sorted() {
				kind := strings.ToLower(cmp.Or(g.GroupType, survey.Classic))
				summaries = append(summaries, groupSummary{g.Group, kind, g.ProtocolType, g.State, g.Coordinator})
				rows = append(rows, []any{g.Group, kind, cmp.Or(g.ProtocolType, "-"), g.State, g.Coordinator})
			}
			return errors.Join(err, flags.print(cmd.OutOrStdout(), summaries, rows.String()))
		}),
	}
}

type groupDeletion struct {
	topics   selection
	ifExists bool
}

func groupDeleteCommand(flags *common) *cobra.Command {
	var d groupDeletion
	cmd := &cobra.Command{
		Use:   "delete GROUP...",
		Short: "Delete groups that have no members, or only their offsets of some topics",
		Example: `  klamm group delete billing
  klamm group delete billing --topic clicks`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 { // an empty name is a group's too: old clients commit under it by default
				return fmt.Errorf("name a group: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, groups []string) error {
			partitions, err := d.topics.resolve(cmd.Context(), cluster)
			if err != nil {
				return err
			}
			var outcomes []outcome
			for _, group := range distinct(groups) {
				outcomes = append(outcomes, d.outcome(group, cluster.Ask(cmd.Context(), func(ctx context.Context) error {
					if len(partitions) > 0 {
						return deleteOffsets(ctx, cluster, group, partitions)
					}
					_, err := cluster.Admin.DeleteGroup(ctx, group)
					return err
				})))
			}
			return flags.report(cmd, outcomes)
		}),
	}
	d.topics.register(cmd, "keep the group, and delete its offsets of")
	cmd.Flags().BoolVar(&d.ifExists, "if-exists", false, "accept a group that does not exist")
	return cmd
}

func deleteOffsets(ctx context.Context, cluster *client.Client, group string, partitions kadm.TopicsSet) error {
	responses, err := cluster.Admin.DeleteOffsets(ctx, group, partitions)
	if errors.Is(err, kerr.GroupIDNotFound) { // as a share group is, to that request
		if state, failure := readGroup(ctx, cluster, group); failure == nil && state.Type == survey.Share {
			return deleteShareOffsets(ctx, cluster, group, partitions)
		}
	}
	partitions.Each(func(topic string, partition int32) {
		switch refused := responses[topic][partition]; {
		case errors.Is(refused, kerr.GroupSubscribedToTopic):
			err = fmt.Errorf("its members subscribe to topic %q; stop them, or take it out of their subscription", topic)
		case refused != nil:
			err = refusal(topic, refused, "")
		}
	})
	return err
}

func (d *groupDeletion) outcome(group string, err error) outcome {
	switch absent := errors.Is(err, kerr.GroupIDNotFound); {
	case err == nil && len(d.topics) > 0:
		return outcome{Name: group, Status: "cleared"}
	case err == nil:
		return outcome{Name: group, Status: "deleted"}
	case absent && d.ifExists:
		return outcome{Name: group, Status: "absent"}
	case absent:
		return failed(group, noGroup(group))
	case errors.Is(err, kerr.NonEmptyGroup):
		return failed(group, groupIsActive(group))
	default:
		return failed(group, fmt.Errorf("group %q: %w", group, err))
	}
}
