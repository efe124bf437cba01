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

func evictCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:     "evict GROUP INSTANCE...",
		Short:   "Remove static members that have stopped, without waiting for their sessions to time out",
		Example: "  klamm group evict billing billing-3",
		Args: func(cmd *cobra.Command, args []string) error {
			return someArgs("name a group and the instance id of a member")(cmd, args[min(1, len(args)):])
		},
		RunE: flags.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error {
			instances := distinct(args[1:])
			responses, err := cluster.Admin.LeaveGroup(ctx, kadm.LeaveGroup(args[0]).InstanceIDs(instances...).Reason("klamm group evict"))
			if err != nil && !errors.Is(err, kerr.UnknownMemberID) {
				return fmt.Errorf("group %q: %w", args[0], err)
			}
			var outcomes []outcome
			for _, instance := range instances {
				switch response, answered := responses[instance]; {
				case !answered || errors.Is(response.Err, kerr.UnknownMemberID):
					outcomes = append(outcomes, failed(instance,
						fmt.Errorf(`group %q has no instance %q; see "klamm group describe"`, args[0], instance)))
				case response.Err != nil:
					outcomes = append(outcomes, failed(instance, fmt.Errorf("instance %q: %w", instance, response.Err)))
				default:
					outcomes = append(outcomes, outcome{Name: instance, Status: "evicted"})
				}
			}
			return flags.report(cmd, outcomes)
		}),
	}
}
