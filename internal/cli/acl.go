package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/meta"
)

func aclCommand() *cobra.Command {
	cmd, flags := commandGroup("acl", "Add, list and remove ACLs")
	cmd.AddCommand(aclAddCommand(flags), aclListCommand(flags), aclRemoveCommand(flags))
	return cmd
}

func aclAddCommand(flags *common) *cobra.Command {
	var choice aclChoice
	var acls []meta.ACL
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Allow or deny operations",
		Example: `  klamm acl add --principal User:shop --producer --topic orders
  klamm acl add --principal User:billing --consumer --topic orders --group billing --host 10.0.0.0/8
  klamm acl add --principal User:ann --operation all --topic team-a. --group team-a. --prefixed
  klamm acl add --principal 'User:*' --operation delete --topic '*' --deny`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) { acls, err = choice.additions(); return err },
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			added, err := createACLs(ctx, cluster, acls)
			return flags.printACLs(cmd, added, "", err)
		}),
	}
	choice.register(cmd)
	choice.registerRights(cmd, "every host")
	return cmd
}

func aclListCommand(flags *common) *cobra.Command {
	var choice aclChoice
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List all ACLs, or those that apply to some principals or resources",
		Example: `  klamm acl list
  klamm acl list --principal User:billing --topic orders`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return choice.checkNames() },
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			found, err := describeACLs(ctx, cluster, choice.applying())
			return flags.printACLs(cmd, found, "", err)
		}),
	}
	choice.register(cmd)
	return cmd
}

func aclRemoveCommand(flags *common) *cobra.Command {
	var choice aclChoice
	var filters []meta.ACL
	var dryRun, ifExists bool
	cmd := &cobra.Command{
		Use:   "remove",
		Short: "Remove the ACLs that fit all of the flags, and show them; denials go only with --deny",
		Example: `  klamm acl remove --principal User:shop --producer --topic orders
  klamm acl remove --principal User:ann --dry-run`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) { filters, err = choice.removals(); return err },
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			remove, note := deleteACLs, ""
			if dryRun {
				remove, note = describeACLs, dryRunNote
			}
			removed, err := remove(ctx, cluster, filters)
			if err == nil && len(removed) == 0 && !ifExists {
				err = errors.New(`no ACL fits; see "klamm acl list", and whether it needs --prefixed or --deny`)
			}
			return flags.printACLs(cmd, removed, note, err)
		}),
	}
	choice.register(cmd)
	choice.registerRights(cmd, "whichever")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would go, and change nothing")
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "accept that no ACL fits")
	return cmd
}

func createACLs(ctx context.Context, cluster *client.Client, acls []meta.ACL) (added []meta.ACL, failure error) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Resource, ResourcePatternType: a.Pattern, ResourceName: a.Name,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("adding ACLs: %w", err)
	}
	if len(response.Results) != len(acls) {
		return nil, fmt.Errorf("the broker answered for %d of %d ACLs", len(response.Results), len(acls))
	}
	for i, result := range response.Results {
		if result.ErrorCode == 0 {
			added = append(added, acls[i])
		}
		failure = cmp.Or(failure, refusedWithout("Alter", result.ErrorCode, result.ErrorMessage))
	}
	return added, failure
}

// describeACLs takes ACLs as filters, in which an empty text fits every text.
func describeACLs(ctx context.Context, cluster *client.Client, filters []meta.ACL) (found []meta.ACL, err error) {
	for _, f := range filters {
		request := &kmsg.DescribeACLsRequest{
			ResourceType: f.Resource, ResourcePatternType: f.Pattern, ResourceName: orAny(f.Name),
			Principal: orAny(f.Principal), Host: orAny(f.Host), Operation: f.Operation, PermissionType: f.Permission,
		}
		response, err := request.RequestWith(ctx, cluster)
		if err == nil {
			err = refusedWithout("Describe", response.ErrorCode, response.ErrorMessage)
		}
		if err != nil {
			return nil, fmt.Errorf("listing ACLs: %w", err)
		}
		for _, r := range response.Resources {
			for _, a := range r.ACLs {
				found = append(found, meta.ACL{
					Resource: r.ResourceType, Pattern: r.ResourcePatternType, Name: r.ResourceName,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
				})
			}
		}
	}
	return found, nil
}

// deleteACLs takes filters as describeACLs does.
func deleteACLs(ctx context.Context, cluster *client.Client, filters []meta.ACL) (removed []meta.ACL, failure error) {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: f.Resource, ResourcePatternType: f.Pattern, ResourceName: orAny(f.Name),
			Principal: orAny(f.Principal), Host: orAny(f.Host), Operation: f.Operation, PermissionType: f.Permission,
		})
	}
	response, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("removing ACLs: %w", err)
	}
	for _, result := range response.Results {
		failure = cmp.Or(failure, refusedWithout("Alter", result.ErrorCode, result.ErrorMessage))
		for _, a := range result.MatchingACLs {
			if failure = cmp.Or(failure, refused(a.ErrorCode, a.ErrorMessage)); a.ErrorCode == 0 {
				removed = append(removed, meta.ACL{
					Resource: a.ResourceType, Pattern: a.ResourcePatternType, Name: a.ResourceName,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
				})
			}
		}
	}
	return removed, failure
}

func orAny(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

type shownACL struct {
	Principal  string `json:"principal"`
	Host       string `json:"host"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Pattern    string `json:"pattern"`
	Name       string `json:"name"`
}

func (s shownACL) cells() []string {
	return []string{s.Principal, s.Resource, s.Pattern, s.Name, s.Permission, s.Operation, s.Host}
}

// printACLs prints what was done even if the rest failed, and returns that failure.
func (c *common) printACLs(cmd *cobra.Command, acls []meta.ACL, note string, failure error) error {
	if failure != nil && len(acls) == 0 {
		return failure
	}
	shown := []shownACL{}
	for _, a := range acls {
		shown = append(shown, shownACL{
			a.Principal, a.Host, spelled(a.Permission), spelled(a.Operation), spelled(a.Resource), spelled(a.Pattern), a.Name,
		})
	}
	slices.SortFunc(shown, func(a, b shownACL) int { return slices.Compare(a.cells(), b.cells()) })
	shown = slices.Compact(shown)
	rows := table{{"PRINCIPAL", "RESOURCE", "PATTERN", "NAME", "PERMISSION", "OPERATION", "HOST"}}
	for _, s := range shown {
		rows = append(rows, []any{s.Principal, s.Resource, s.Pattern, s.Name, s.Permission, s.Operation, s.Host})
	}
	return errors.Join(failure, c.print(cmd.OutOrStdout(), shown, rows.String()+note))
}

// spelled writes a constant of the protocol as the flags do.
func spelled(constant fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", "-")
}
