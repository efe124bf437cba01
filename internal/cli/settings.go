package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/config"
)

// A configurable is something that has settings.
type configurable struct {
	kind kmsg.ConfigResourceType
	name string
}

// A settingsEdit leaves alone the settings that it does not name.
type settingsEdit struct {
	pairs, deleted []string
	dryRun         bool
}

func (e *settingsEdit) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&e.deleted, "delete", nil, "a `KEY` to put back to its default; may be repeated")
	cmd.Flags().BoolVar(&e.dryRun, "dry-run", false, "have the change checked, and not made")
}

func (e *settingsEdit) isEmpty() bool { return len(e.pairs)+len(e.deleted) == 0 }

func (c configurable) alter(ctx context.Context, whom kmsg.Requestor, edit settingsEdit) error {
	if edit.isEmpty() {
		return nil
	}
	values, err := client.LoadProperties("", edit.pairs)
	if err != nil {
		return err
	}
	type change = kmsg.IncrementalAlterConfigsRequestResourceConfig
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: c.kind, ResourceName: c.name}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		resource.Configs = append(resource.Configs, change{Name: key, Value: new(values[key])})
	}
	for _, key := range distinct(edit.deleted) {
		resource.Configs = append(resource.Configs, change{Name: strings.ToLower(key), Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources, request.ValidateOnly = append(request.Resources, resource), edit.dryRun
	response, err := request.RequestWith(ctx, whom)
	if err != nil {
		return err
	}
	for _, result := range response.Resources {
		err = errors.Join(err, c.refused(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

func (c configurable) refused(code int16, message *string) error {
	err := refused(code, message)
	switch {
	case err == nil || c.kind != kmsg.ConfigResourceTypeTopic:
		return err
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return client.NoTopic(c.name)
	}
	return fmt.Errorf("topic %q: %w", c.name, err)
}

// describe leaves out what has its default, unless all is asked for. A secret has no value.
func (c configurable) describe(ctx context.Context, whom kmsg.Requestor, all bool) ([]configDescription, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: c.kind, ResourceName: c.name}}
	response, err := request.RequestWith(ctx, whom)
	if err != nil {
		return nil, err
	}
	described := []configDescription{}
	for _, result := range response.Resources {
		err = errors.Join(err, c.refused(result.ErrorCode, result.ErrorMessage))
		for _, setting := range result.Configs {
			if all || setting.Source != kmsg.ConfigSourceDefaultConfig {
				described = append(described, configDescription{setting.Name, setting.Value, setting.Source.String()})
			}
		}
	}
	slices.SortFunc(described, func(a, b configDescription) int { return cmp.Compare(a.Key, b.Key) })
	return described, err
}

// settingsCommand completes a command that changes the settings it is given, and then shows what is set. Its first
// arguments, which choose reads, are names, and the rest are pairs.
func (c *common) settingsCommand(
	cmd *cobra.Command, names int, choose func(context.Context, *client.Client, []string) (configurable, error),
) *cobra.Command {
	var edit settingsEdit
	var all bool
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) < names || slices.ContainsFunc(args[:names], func(name string) bool { return name == "" }) {
			return fmt.Errorf("a name is missing: %s", cmd.UseLine())
		}
		_, err := client.LoadProperties("", args[names:])
		return err
	}
	cmd.RunE = c.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error {
		chosen, err := choose(ctx, cluster, args)
		if edit.pairs = args[names:]; err != nil {
			return err
		}
		if err := chosen.alter(ctx, cluster, edit); err != nil {
			return err
		}
		settings, err := chosen.describe(ctx, cluster, all)
		if err != nil {
			return err
		}
		if chosen.kind == kmsg.ConfigResourceTypeBroker {
			warnOfSlips(cmd.ErrOrStderr(), edit.pairs)
		}
		return c.print(cmd.OutOrStdout(), settings, settingsTable(settings).String()+noteIf(edit.dryRun))
	})
	edit.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show settings that have their default value too")
	return cmd
}

// warnOfSlips names the keys that a broker takes, as Kafka does, although it has no such setting.
func warnOfSlips(warnings io.Writer, pairs []string) {
	for _, pair := range pairs {
		// A key that cannot stand alone is a real one, and one of a listener depends on the node.
		settings, err := config.Load(config.Input{Overrides: []string{pair}})
		if err != nil {
			continue
		}
		for _, notice := range settings.Notices() {
			if notice.IsWarning && notice.Key != "" && !strings.HasPrefix(notice.Key, "listener.name.") {
				fmt.Fprintln(warnings, "warning:", notice)
			}
		}
	}
}

func byName(kind kmsg.ConfigResourceType) func(context.Context, *client.Client, []string) (configurable, error) {
	return func(_ context.Context, _ *client.Client, args []string) (configurable, error) {
		return configurable{kind, args[0]}, nil
	}
}

func settingsTable(settings []configDescription) table {
	rows := table{{"CONFIG", "VALUE", "SOURCE"}}
	for _, setting := range settings {
		rows = append(rows, []any{setting.Key, orDash(setting.Value), setting.Source})
	}
	return rows
}

func clusterConfigCommand(flags *common) *cobra.Command {
	var broker brokerChoice
	cmd := flags.settingsCommand(&cobra.Command{
		Use:   "config [KEY=VALUE...]",
		Short: "Show or change the live settings of all brokers, or every setting of one",
		Example: `  klamm cluster config
  klamm cluster config log.retention.ms=86400000 --delete max.connections
  klamm cluster config --broker 2 --all`,
	}, 0, func(ctx context.Context, cluster *client.Client, _ []string) (configurable, error) {
		_, err := broker.resolve(ctx, cluster)
		return configurable{kmsg.ConfigResourceTypeBroker, broker.String()}, err
	})
	cmd.Flags().Var(&broker, "broker", "the `ID` of one broker, in place of the defaults of all")
	return cmd
}

func groupConfigCommand(flags *common) *cobra.Command {
	return flags.settingsCommand(&cobra.Command{
		Use:   "config GROUP [KEY=VALUE...]",
		Short: "Show or change a group's settings",
		Example: `  klamm group config billing --all
  klamm group config billing consumer.session.timeout.ms=60000`,
	}, 1, byName(kmsg.ConfigResourceTypeGroupConfig))
}
