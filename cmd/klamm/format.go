package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/raft"
)

// settingsFlags gives a command that works on a stopped node the settings that serve would have.
func settingsFlags(command *cobra.Command) *config.Input {
	input := &config.Input{Environment: os.Environ()}
	command.Flags().StringVarP(&input.File, "config", "c", "", "the node's settings `file`; KAFKA_* variables count too")
	overrideFlag(command, input)
	return input
}

func overrideFlag(command *cobra.Command, input *config.Input) {
	command.Flags().StringArrayVar(&input.Overrides, "override", nil, "a setting as `key=value`; may be repeated")
}

type formatFlags struct {
	node.FormatOptions
	input              *config.Input
	clusterID          string
	initialControllers string
	ignoreFormatted    bool
	releaseVersion     string
	features           []string
	users              []string
}

func formatCommand() *cobra.Command {
	var f formatFlags
	command := &cobra.Command{
		Use:   "format",
		Short: "Format a stopped node's blank directories",
		Long: "Format a stopped node's blank directories, with the flags of 'kafka-storage format'. A node formats itself\n" +
			"when it first starts, so this is needed only to found a dynamic quorum, and for a directory that is added\n" +
			"to a node or replaced.",
		Example: "  klamm format -c server.properties --standalone\n" +
			"  klamm format -c server.properties -t $CLUSTER_ID --initial-controllers 1@a:9093,2@b:9093,3@c:9093\n" +
			"  klamm format -c server.properties",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.input = settingsFlags(command)
	flags := command.Flags()
	flags.StringVarP(&f.clusterID, "cluster-id", "t", "", "the cluster's `id`, the same on every node")
	flags.BoolVarP(&f.Standalone, "standalone", "s", false, "found a dynamic quorum with this controller as its only voter")
	flags.StringVarP(&f.initialControllers, "initial-controllers", "I", "",
		"found a dynamic quorum with these voters, as `ID@HOST:PORT[:DIRECTORY-ID],...`")
	flags.BoolVarP(&f.NoInitialControllers, "no-initial-controllers", "N", false, "join a dynamic quorum that others found")
	flags.BoolVarP(&f.ignoreFormatted, "ignore-formatted", "g", false, "succeed even if no directory is blank")
	flags.StringVarP(&f.releaseVersion, "release-version", "r", "", "a `version` of Kafka's metadata; it has no effect here")
	flags.StringArrayVarP(&f.features, "feature", "f", nil, "a feature's first level as `name=level`; may be repeated")
	flags.StringArrayVarP(&f.users, "add-scram", "S", nil,
		"a first user, as `SCRAM-SHA-512=[name=NAME,password=PASSWORD]`, the same on every controller; may be repeated")
	command.MarkFlagsMutuallyExclusive("standalone", "initial-controllers", "no-initial-controllers")
	return command
}

func (f *formatFlags) run(command *cobra.Command) error {
	if f.clusterID != "" {
		f.input.Environment = append(f.input.Environment, "CLUSTER_ID="+f.clusterID)
	}
	settings, err := config.Load(*f.input)
	if err != nil {
		return err
	}
	notes, err := f.readLevels()
	if err != nil {
		return err
	}
	if f.InitialControllers, err = parseControllers(f.initialControllers); err != nil {
		return fmt.Errorf("--initial-controllers: %w", err)
	}
	if f.FirstUsers, err = meta.ParseCredentials(strings.Join(f.users, " ")); err != nil {
		return fmt.Errorf("--add-scram: %w", err)
	}
	f.Settings, f.Files = settings.Broker, disk.OS{}
	done, err := node.Format(f.FormatOptions)
	if err != nil {
		return err
	}
	if len(done.Fresh) == 0 && !f.ignoreFormatted {
		return fmt.Errorf("%s is formatted already, and no directory is blank; --ignore-formatted accepts that", done.Kept[0])
	}
	if len(f.FirstUsers) > 0 && !done.KeptUsers {
		notes = append(notes, "Ignoring --add-scram: only a new controller takes first users.")
	}
	out := command.OutOrStdout()
	for _, note := range notes {
		fmt.Fprintln(out, note)
	}
	for _, path := range done.Kept {
		fmt.Fprintf(out, "%s is formatted already.\n", path)
	}
	for _, path := range done.Fresh {
		fmt.Fprintf(out, "Formatted %s for node %d of cluster %s.\n", path, f.Settings.NodeID, done.ClusterID)
	}
	return nil
}

var (
	releasePattern      = regexp.MustCompile(`^\d+\.\d+(\.\d+)?(-IV\d+)?$`)
	kafkaFeaturePattern = regexp.MustCompile(`^[a-z.]+\.version$`)
	controllerPattern   = regexp.MustCompile(`^(\d+)@(\[[^\[\]]+\]|[^:@\s\[\]]+):(\d+)(?::(\S+))?$`)
)

// readLevels returns a note on each flag that is accepted only so that scripts work.
func (f *formatFlags) readLevels() (notes []string, err error) {
	ignore := func(name string) {
		notes = append(notes, fmt.Sprintf("Ignoring %s: Klamm has one feature, %s.", name, meta.Feature))
	}
	if f.releaseVersion != "" {
		if !releasePattern.MatchString(f.releaseVersion) {
			return nil, fmt.Errorf("--release-version is %q; want a version such as 4.4 or 4.4-IV0", f.releaseVersion)
		}
		ignore("--release-version")
	}
	for _, feature := range f.features {
		name, text, _ := strings.Cut(feature, "=")
		name = strings.TrimSpace(name)
		level, err := strconv.ParseUint(strings.TrimSpace(text), 10, 15)
		switch {
		case err != nil || !kafkaFeaturePattern.MatchString(name):
			return nil, fmt.Errorf("--feature is %q; want a feature and a level, such as %s=1", feature, meta.Feature)
		case name != meta.Feature:
			ignore(name)
		case !meta.Supported().Contains(int16(level)):
			return nil, fmt.Errorf("--feature: this release runs %s at levels %s, not %d", name, meta.Supported(), level)
		default:
			f.FirstLevel = int16(level)
		}
	}
	return notes, nil
}

func parseControllers(list string) (controllers []raft.Member, err error) {
	for _, item := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		parts := controllerPattern.FindStringSubmatch(item)
		if parts == nil {
			return nil, fmt.Errorf("%q is not ID@HOST:PORT or ID@HOST:PORT:DIRECTORY-ID", item)
		}
		id, idErr := strconv.ParseUint(parts[1], 10, 31)
		port, portErr := strconv.ParseUint(parts[3], 10, 16)
		if errors.Join(idErr, portErr) != nil || port == 0 {
			return nil, fmt.Errorf("%q has an id or a port out of range", item)
		}
		member := raft.Member{NodeID: int32(id), Address: net.JoinHostPort(strings.Trim(parts[2], "[]"), parts[3])}
		if parts[4] != "" {
			if err := member.DirectoryID.UnmarshalText([]byte(parts[4])); err != nil {
				return nil, err
			}
		}
		controllers = append(controllers, member)
	}
	return controllers, nil
}
