package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/survey"
)

const maxPasswordBytes = 4096

func userCommand() *cobra.Command {
	cmd, flags := commandGroup("user", "Create, list and delete SCRAM users")
	cmd.AddCommand(userSetCommand(flags), userListCommand(flags), userDeleteCommand(flags))
	return cmd
}

func userSetCommand(flags *common) *cobra.Command {
	var iterations int32
	cmd := &cobra.Command{
		Use:   "set USER",
		Short: "Create a user, or change its password, which is read from standard input",
		Example: `  klamm user set ann < ann.password
  printf %s "$PASSWORD" | klamm user set ann --command-config admin.properties`,
		Args: oneName("name one user, and pass its password on standard input"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if iterations < meta.MinIterations || iterations > meta.MaxIterations {
				return fmt.Errorf("--iterations is %d; use %d to %d", iterations, meta.MinIterations, meta.MaxIterations)
			}
			password, err := readPassword(cmd.Context(), cmd.InOrStdin())
			if err != nil {
				return err
			}
			return flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
				if err := survey.SetPassword(ctx, cluster, args[0], password, iterations); err != nil {
					return fmt.Errorf("user %q: %w", args[0], needing("Alter", err))
				}
				return flags.report(cmd, []outcome{{Name: args[0], Status: "set"}})
			})(cmd, args)
		},
	}
	cmd.Flags().Int32Var(&iterations, "iterations", meta.MinIterations, "the `COUNT` of rounds that salt the password")
	return cmd
}

// readPassword takes no argument and no terminal, where a password would show in a list of processes or on a screen.
func readPassword(ctx context.Context, input io.Reader) (string, error) {
	if isTerminal(input) {
		return "", errors.New("pass the password on standard input, from a file or a pipe: klamm user set USER < FILE")
	}
	text, err := readInput(ctx, func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), 2*maxPasswordBytes))
	})
	if err != nil {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || len(password) > maxPasswordBytes || strings.ContainsAny(password, "\r\n\x00") {
		return "", fmt.Errorf("standard input must be the password alone: one line of 1 to %d bytes of text", maxPasswordBytes)
	}
	return password, nil
}

type userSummary struct {
	Name string `json:"name"`
	// Iterations is by mechanism.
	Iterations map[string]int32 `json:"iterations"`
}

func userListCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List users and their mechanisms",
		Example: "  klamm user list",
		Args:    cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			response, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, cluster)
			if err == nil {
				err = refusedWithout("Describe", response.ErrorCode, response.ErrorMessage)
			}
			if err != nil {
				return fmt.Errorf("listing users: %w", err)
			}
			users, rows := []userSummary{}, table{{"NAME", "MECHANISM", "ITERATIONS"}}
			for _, result := range response.Results {
				user := userSummary{result.User, map[string]int32{}}
				for _, info := range result.CredentialInfos {
					user.Iterations[meta.Mechanism(info.Mechanism).String()] = info.Iterations
				}
				users = append(users, user)
			}
			slices.SortFunc(users, func(a, b userSummary) int { return strings.Compare(a.Name, b.Name) })
			for _, user := range users {
				for _, mechanism := range slices.Sorted(maps.Keys(user.Iterations)) {
					rows = append(rows, []any{user.Name, mechanism, user.Iterations[mechanism]})
				}
			}
			return flags.print(cmd.OutOrStdout(), users, rows.String())
		}),
	}
}

func userDeleteCommand(flags *common) *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use:     "delete USER...",
		Short:   "Delete users' passwords; their open connections, ACLs and quotas stay",
		Example: `  klamm user delete ann bob --if-exists`,
		Args:    someArgs("name a user"),
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, users []string) error {
			var outcomes []outcome
			for _, user := range distinct(users) {
				switch existed, err := deleteUser(cmd.Context(), cluster, user); {
				case err != nil:
					outcomes = append(outcomes, failed(user, fmt.Errorf("user %q: %w", user, err)))
				case existed:
					outcomes = append(outcomes, outcome{Name: user, Status: "deleted"})
				case ifExists:
					outcomes = append(outcomes, outcome{Name: user, Status: "absent"})
				default:
					outcomes = append(outcomes, failed(user, fmt.Errorf(`user %q does not exist; see "klamm user list"`, user)))
				}
			}
			return flags.report(cmd, outcomes)
		}),
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "accept a user that does not exist")
	return cmd
}

func deleteUser(ctx context.Context, cluster *client.Client, user string) (existed bool, err error) {
	err = cluster.Ask(ctx, func(ctx context.Context) error {
		deleted, err := survey.DeletePassword(ctx, cluster, user)
		existed = existed || deleted
		return needing("Alter", err)
	})
	return existed, err
}
