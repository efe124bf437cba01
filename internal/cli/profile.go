package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
)

func profileCommand() *cobra.Command {
	cmd, flags := offlineGroup("profile", "Save how to reach each cluster, and choose one")
	cmd.AddCommand(profileSetCommand(flags), profileUseCommand(flags), profileListCommand(flags),
		profileDescribeCommand(flags), profileDeleteCommand(flags))
	return cmd
}

func withProfiles(work func(*cobra.Command, profiles, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		saved, err := openProfiles()
		if err != nil {
			return err
		}
		return work(cmd, saved, args)
	}
}

func profileSetCommand(flags *common) *cobra.Command {
	var removed []string
	cmd := &cobra.Command{
		Use:   "set PROFILE [KEY=VALUE...]",
		Short: "Create a profile, or change some of its client properties",
		Example: `  klamm profile set dev -b localhost:9092
  klamm profile set prod -b kafka.example:9093 --command-config admin.properties
  klamm profile set prod client.id=ann --delete ssl.truststore.location`,
		Args: someArgs("name a profile"),
		RunE: withProfiles(func(cmd *cobra.Command, saved profiles, args []string) error {
			values, err := saved.load(args[0])
			if errors.Is(err, errNoProfile) {
				values, err = client.Properties{}, nil
			}
			if err != nil {
				return err
			}
			for _, key := range removed {
				delete(values, strings.ToLower(key))
			}
			if err := flags.amend(values, args[1:]); err != nil {
				return err
			}
			if err := saved.store(args[0], values); err != nil {
				return fmt.Errorf("saving profile %q: %w", args[0], err)
			}
			return flags.print(cmd.OutOrStdout(), []outcome{{Name: args[0], Status: "set"}},
				fmt.Sprintf("Saved. Name it with --profile %s, or choose it with \"klamm profile use %[1]s\".\n", args[0]))
		}),
	}
	cmd.Flags().StringVarP(&flags.bootstrap, "bootstrap-server", "b", "", "brokers to ask first, as `HOST:PORT,...`")
	cmd.Flags().StringVar(&flags.configFile, "command-config", "", "a `FILE` of Java client properties to copy, passwords included")
	cmd.Flags().StringArrayVar(&removed, "delete", nil, "a `KEY` to take out; may be repeated")
	return cmd
}

// amend lays the flags and pairs over a profile. It makes paths absolute, since a profile is used from anywhere.
func (c *common) amend(values client.Properties, pairs []string) error {
	added, err := client.LoadProperties(c.configFile, pairs)
	if err != nil {
		return err
	}
	for key, value := range added {
		if values[key] = value; strings.HasSuffix(key, ".location") && value != "" && !strings.Contains(value, "${") {
			if values[key], err = filepath.Abs(value); err != nil {
				return err
			}
		}
	}
	if values[bootstrapKey] = cmp.Or(c.bootstrap, values[bootstrapKey]); values[bootstrapKey] == "" {
		return errors.New("a profile needs brokers; give --bootstrap-server HOST:PORT")
	}
	return nil
}

func profileUseCommand(flags *common) *cobra.Command {
	var none bool
	cmd := &cobra.Command{
		Use:   "use PROFILE",
		Short: "Choose the profile of commands that have neither --bootstrap-server nor --command-config",
		Example: `  klamm profile use prod
  klamm profile use --none`,
		Args: func(cmd *cobra.Command, args []string) error {
			if none {
				return exactArgs(0, "--none takes no profile")(cmd, args)
			}
			return oneName("name one profile, or pass --none")(cmd, args)
		},
		RunE: withProfiles(func(cmd *cobra.Command, saved profiles, args []string) error {
			name, text := "", "Commands now use no profile.\n"
			if !none {
				values, err := profileProperties(args[0])
				if err != nil {
					return err
				}
				name, text = args[0], fmt.Sprintf("Commands now go to %s.\n", printable(values[bootstrapKey], ""))
			}
			if err := saved.choose(name); err != nil {
				return err
			}
			if _, isSet := os.LookupEnv(profileVariable); isSet {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s is set, and wins in this shell\n", profileVariable)
			}
			return flags.print(cmd.OutOrStdout(), []outcome{{Name: name, Status: "chosen"}}, text)
		}),
	}
	cmd.Flags().BoolVar(&none, "none", false, "go back to 127.0.0.1:9092")
	return cmd
}

type profileSummary struct {
	Name      string `json:"name"`
	Bootstrap string `json:"bootstrap_servers"`
	Protocol  string `json:"security_protocol"`
	Current   bool   `json:"current"`
}

func profileListCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List profiles", Example: "  klamm profile list", Args: cobra.NoArgs,
		RunE: withProfiles(func(cmd *cobra.Command, saved profiles, _ []string) error {
			names, failure := saved.names()
			current, err := profileInUse()
			failure = errors.Join(failure, err)
			summaries, rows := []profileSummary{}, table{{"NAME", "BROKERS", "PROTOCOL", "CURRENT"}}
			for _, name := range names {
				values, err := saved.load(name)
				s := profileSummary{name, values[bootstrapKey], cmp.Or(values["security.protocol"], "PLAINTEXT"), name == current}
				summaries, failure = append(summaries, s), errors.Join(failure, err)
				rows = append(rows, []any{name, cmp.Or(s.Bootstrap, "-"), s.Protocol, yesOrNo(s.Current)})
			}
			return errors.Join(flags.print(cmd.OutOrStdout(), summaries, rows.String()), failure)
		}),
	}
}

func profileDescribeCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "describe PROFILE", Short: "Show a profile's file and properties, without its secrets",
		Example: "  klamm profile describe prod", Args: oneName("name one profile"),
		RunE: withProfiles(func(cmd *cobra.Command, saved profiles, args []string) error {
			values, err := saved.load(args[0])
			if err != nil {
				return err
			}
			path, _ := saved.path(args[0])
			rows := table{{"KEY", "VALUE"}}
			for _, key := range slices.Sorted(maps.Keys(values)) {
				if values[key] = hideURLSecrets(values[key]); !isPublicProperty(key) {
					values[key] = hidden
				}
				rows = append(rows, []any{key, values[key]})
			}
			return flags.print(cmd.OutOrStdout(), map[string]any{"name": args[0], "file": path, "properties": values},
				sections(table{{"NAME", args[0]}, {"FILE", path}}, rows))
		}),
	}
}

// isPublicProperty goes by what is known to be no secret, since a file may have any key.
func isPublicProperty(key string) bool {
	return slices.ContainsFunc([]string{
		".servers", ".id", ".protocol", ".protocols", ".mechanism", ".location", ".type", ".algorithm", ".suites", ".name",
		".url", ".scope", ".rack", ".level", ".ms", ".bytes", ".size",
	}, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

func profileDeleteCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "delete PROFILE", Short: "Delete a profile", Example: "  klamm profile delete dev", Args: oneName("name one profile"),
		RunE: withProfiles(func(cmd *cobra.Command, saved profiles, args []string) error {
			path, err := saved.path(args[0])
			if err != nil {
				return err
			}
			if _, err := saved.load(args[0]); errors.Is(err, errNoProfile) {
				return err
			}
			chosen, err := saved.chosen()
			if err == nil && chosen == args[0] {
				err = saved.choose("")
			}
			if err = errors.Join(err, os.Remove(path)); err != nil {
				return err
			}
			return flags.report(cmd, []outcome{{Name: args[0], Status: "deleted"}})
		}),
	}
}
