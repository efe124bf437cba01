// Package cli holds the commands that are ordinary clients of a cluster.
package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

// Commands returns the client commands, for a root command to add.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		topicCommand(), produceCommand(), consumeCommand(), groupCommand(), txnCommand(), clusterCommand(),
		partitionCommand(), userCommand(), aclCommand(), quotaCommand(), tokenCommand(), telemetryCommand(),
		mirrorCommand(), applyCommand(), profileCommand(), logCommand(), debugCommand(),
	}
}

// commandGroup returns a command that only holds others, and the flags that they share.
func commandGroup(name, short string) (*cobra.Command, *common) {
	cmd, flags := Group(name, short), &common{}
	flags.register(cmd)
	return cmd, flags
}

// offlineGroup is commandGroup for commands that need no cluster.
func offlineGroup(name, short string) (*cobra.Command, *common) {
	cmd, flags := Group(name, short), &common{}
	cmd.PersistentFlags().BoolVar(&flags.json, "json", false, "print JSON")
	return cmd, flags
}

// Group returns a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if meant := cmd.SuggestionsFor(args[0]); len(meant) > 0 {
				return fmt.Errorf("unknown command %q for %q; did you mean %s?", args[0], cmd.CommandPath(), strings.Join(meant, " or "))
			}
			return fmt.Errorf("unknown command %q for %q (see '%[2]s --help')", args[0], cmd.CommandPath())
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// common holds the flags that every client command has.
type common struct {
	bootstrap  string
	configFile string
	profile    string
	timeout    time.Duration
	json       bool
}

func (c *common) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&c.bootstrap, "bootstrap-server", "b", "127.0.0.1:9092", "brokers to ask first, as `HOST:PORT,...`")
	flags.StringVar(&c.configFile, "command-config", "", "a `FILE` of Java client properties, for TLS and SASL")
	flags.StringVar(&c.profile, "profile", "", "the `NAME` of a saved profile, in place of the one in use")
	flags.DurationVar(&c.timeout, "timeout", client.DefaultTimeout, "how long to wait for the cluster to answer")
	flags.BoolVar(&c.json, "json", false, "print JSON")
}

func (c *common) connect(cmd *cobra.Command, config client.Config, extra ...kgo.Opt) (*client.Client, error) {
	if c.timeout < time.Millisecond || c.timeout > 24*time.Hour {
		return nil, fmt.Errorf("--timeout is %s; use a time from 1ms to 24h", c.timeout)
	}
	properties, err := c.properties(cmd)
	if err != nil {
		return nil, err
	}
	maps.Copy(properties, config.Properties)
	if cmd.Flags().Changed("bootstrap-server") || properties["bootstrap.servers"] == "" {
		properties["bootstrap.servers"] = c.bootstrap
	}
	config.Properties, config.Timeout, config.Warnings = properties, c.timeout, cmd.ErrOrStderr()
	return client.Connect(cmd.Context(), config, extra...)
}

// properties lays --command-config over a profile. A command that names its own cluster or login takes only a
// profile that it names too, so that a saved password never goes to a host that it was not meant for.
func (c *common) properties(cmd *cobra.Command) (client.Properties, error) {
	file, err := client.LoadProperties(c.configFile, nil)
	switch flags := cmd.Flags(); {
	case err != nil:
		return nil, fmt.Errorf("--command-config: %w", err)
	case flags.Changed("profile") && c.profile == "":
		return nil, errors.New("--profile is empty; name a profile, or leave the flag out")
	case c.profile == "" && (flags.Changed("bootstrap-server") || file[bootstrapKey] != ""):
		return file, nil
	case c.profile == "" && flags.Changed("command-config"):
		name, err := profileInUse()
		if name != "" { // neither its cluster nor the default one is surely meant
			err = fmt.Errorf("--command-config names no brokers, and profile %q is in use; add --profile %[1]s or -b HOST:PORT", name)
		}
		return file, err
	}
	saved, err := profileProperties(c.profile)
	if err == nil {
		maps.Copy(saved, file)
	}
	return saved, err
}

// connected makes a command's RunE of work that needs a client with no role.
func (c *common) connected(
	work func(cmd *cobra.Command, cluster *client.Client, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cluster, err := c.connect(cmd, client.Config{})
		if err != nil {
			return err
		}
		defer cluster.Close()
		return work(cmd, cluster, args)
	}
}

// askingAbout is connected for work that runs under one timeout.
func (c *common) askingAbout(
	work func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error,
) func(*cobra.Command, []string) error {
	return c.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
		return cluster.Ask(cmd.Context(), func(ctx context.Context) error { return work(ctx, cmd, cluster, args) })
	})
}

// asking is askingAbout for work that has no arguments.
func (c *common) asking(
	work func(context.Context, *cobra.Command, *client.Client) error,
) func(*cobra.Command, []string) error {
	return c.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, _ []string) error {
		return work(ctx, cmd, cluster)
	})
}
