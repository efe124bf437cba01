package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/mirror"
)

const mirrorPoll = 500 * time.Millisecond

func mirrorCommand() *cobra.Command {
	group, flags := commandGroup("mirror", "Copy topics from another cluster at the same offsets, and take them over")
	group.AddCommand(mirrorStartCommand(flags), mirrorStatusCommand(flags), mirrorPromoteCommand(flags),
		mirrorEndCommand(flags, mirror.Stop, "Pause a mirror; its topics stay read-only", `Stopped mirror %[1]s; "klamm mirror start %[1]s" resumes it.`),
		mirrorEndCommand(flags, mirror.Delete, "Forget a mirror that has no topics left, and its login", "Deleted mirror %s."))
	return group
}

// mirroring is connected for commands that the cluster may work on for the whole timeout.
func (c *common) mirroring(work func(*cobra.Command, *mirrors, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		patience := strconv.FormatInt(max(c.timeout, time.Second).Milliseconds(), 10)
		cluster, err := c.connect(cmd, client.Config{Properties: client.Properties{"request.timeout.ms": patience}})
		if err != nil {
			return err
		}
		defer cluster.Close()
		return work(cmd, &mirrors{cmd, cluster}, args)
	}
}

// mirrors is a command's way to a cluster's mirrors.
type mirrors struct {
	cmd     *cobra.Command
	cluster *client.Client
}

func (m *mirrors) sendAll(command mirror.Command) (all []mirror.Status, err error) {
	err = m.cluster.Ask(m.cmd.Context(), func(ctx context.Context) (err error) {
		all, err = mirror.Send(ctx, m.cluster, command)
		return err
	})
	return all, err
}

func (m *mirrors) send(command mirror.Command) (mirror.Status, error) {
	all, err := m.sendAll(command)
	if err == nil && len(all) != 1 {
		err = fmt.Errorf("the broker described %d mirrors when asked for one", len(all))
	}
	if err != nil {
		return mirror.Status{}, err
	}
	return all[0], nil
}

// repeat sends a command until its status will do or the time is up, and shows how the lag shrinks meanwhile.
func (m *mirrors) repeat(command mirror.Command, wait time.Duration, done func(mirror.Status) bool) (mirror.Status, error) {
	deadline := time.Now().Add(wait)
	status, err := m.send(command)
	if err != nil || done(status) || wait <= 0 {
		return status, err
	}
	total := max(status.Lag, 1)
	bar := startProgress(m.cmd, "Copying offsets", total)
	defer bar.finish()
	for err == nil && !done(status) && time.Now().Before(deadline) {
		if status.Lag != mirror.Unknown {
			total = max(total, status.Lag)
			bar.set(total-status.Lag, total)
		}
		select {
		case <-time.After(mirrorPoll):
			status, err = m.send(command)
		case <-m.cmd.Context().Done():
			err = context.Cause(m.cmd.Context())
		}
	}
	return status, err
}

// mirrorDefinition is the flags of start.
type mirrorDefinition struct {
	source, sourceConfig, include, exclude, throttle string
	topics                                           []string
	refresh                                          time.Duration
}

func mirrorStartCommand(flags *common) *cobra.Command {
	var d mirrorDefinition
	cmd := &cobra.Command{
		Use:   "start NAME",
		Short: "Have the brokers copy topics from a running Kafka, or change or resume a mirror",
		Long: "The topics are created here, read-only, and follow the source with their settings, ACLs, quotas and groups' offsets.\n" +
			"With no choice of topics, all are copied. For a mirror that exists, flags that are left out keep their values.\n" +
			"A password or key in --source-config is stored encrypted, which needs the same klamm.secrets.key on every broker.",
		Example: "  klamm mirror start old --source kafka:9093 --source-config kafka.properties --throttle 50MiB\n" +
			"  klamm mirror start old --source kafka:9092 --topic orders --include 'billing\\..*'\n" +
			"  klamm mirror start old --throttle none",
		Args: oneName("name the mirror"),
		RunE: flags.mirroring(func(cmd *cobra.Command, cluster *mirrors, args []string) error {
			command, err := d.command(cmd, args[0])
			if err != nil {
				return err
			}
			status, err := cluster.send(command)
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), status, describeMirror(status, false))
		}),
	}
	set := cmd.Flags()
	set.StringVar(&d.source, "source", "", "the other cluster's brokers, as `HOST:PORT,...`")
	set.StringVar(&d.sourceConfig, "source-config", "", "a `FILE` of Java client properties, for its TLS and SASL")
	set.StringSliceVar(&d.topics, "topic", nil, "copy the topic of this `NAME`; may be repeated")
	set.StringVar(&d.include, "include", "", "copy the topics whose whole names match this `EXPRESSION`, also future ones")
	set.StringVar(&d.exclude, "exclude", "", "leave out the topics that match this `EXPRESSION`")
	set.StringVar(&d.throttle, "throttle", "none", "the `SIZE` that each broker may copy in a second, such as 50MiB")
	set.DurationVar(&d.refresh, "refresh", 10*time.Second, "how often to read the source's topics, settings, ACLs and groups")
	return cmd
}

func (d *mirrorDefinition) command(cmd *cobra.Command, name string) (command mirror.Command, err error) {
	command, given := mirror.Command{Verb: mirror.Start, Name: name}, cmd.Flags().Changed
	if given("topic") || given("include") {
		var choices []string
		for _, topic := range d.topics {
			choices = append(choices, regexp.QuoteMeta(topic))
		}
		if given("include") {
			choices = append(choices, d.include)
		}
		command.Include = new(strings.Join(choices, "|"))
	}
	if given("exclude") {
		command.Exclude = &d.exclude
	}
	if given("refresh") {
		command.RefreshMillis = new(d.refresh.Milliseconds())
	}
	if given("throttle") {
		rate, err := parseThrottle(d.throttle)
		if err != nil {
			return command, err
		}
		command.BytesPerSecond = &rate
	}
	if given("source") || given("source-config") {
		command.Source, err = d.readSource()
	}
	return command, err
}

func (d *mirrorDefinition) readSource() (*mirror.Source, error) {
	properties, err := client.LoadProperties(d.sourceConfig, nil)
	if err != nil {
		return nil, fmt.Errorf("--source-config: %w", err)
	}
	if d.source != "" {
		properties["bootstrap.servers"] = d.source
	}
	if strings.Trim(properties["bootstrap.servers"], ", ") == "" {
		return nil, errors.New("name the source's brokers with --source HOST:PORT")
	}
	bootstrap, security, err := properties.Connection()
	source := &mirror.Source{Bootstrap: bootstrap}
	if err == nil {
		source.Login, err = mirror.NewLogin(security)
	}
	if err != nil {
		return nil, fmt.Errorf("--source-config: %w", err)
	}
	return source, nil
}

func mirrorStatusCommand(flags *common) *cobra.Command {
	var wait time.Duration
	var partitions bool
	cmd := &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show the mirrors' lag, what stands in the way of a promotion, and what is not copied",
		Example: "  klamm mirror status\n  klamm mirror status old --partitions\n  klamm mirror status old --wait 2h",
		Args:    cobra.MaximumNArgs(1),
		RunE: flags.mirroring(func(cmd *cobra.Command, cluster *mirrors, args []string) (err error) {
			command, all := mirror.Command{Verb: mirror.Describe, Name: strings.Join(args, "")}, make([]mirror.Status, 1)
			switch {
			case command.Name != "":
				all[0], err = cluster.repeat(command, wait, func(status mirror.Status) bool { return status.Ready })
			case wait > 0:
				err = errors.New("name the mirror to wait for")
			default:
				all, err = cluster.sendAll(command)
			}
			if err != nil {
				return err
			}
			err = flags.print(cmd.OutOrStdout(), append([]mirror.Status{}, all...), describeMirrors(all, partitions))
			if err == nil && wait > 0 && !all[0].Ready {
				err = foundProblems(fmt.Errorf("mirror %s is not ready after %s", command.Name, wait))
			}
			return err
		}),
	}
	cmd.Flags().DurationVar(&wait, "wait", 0, "wait this long for the mirror to be ready for a promotion; exit with 3 if it is not")
	cmd.Flags().BoolVar(&partitions, "partitions", false, "list each partition, not each topic")
	return cmd
}

func mirrorPromoteCommand(flags *common) *cobra.Command {
	var wait time.Duration
	var force bool
	cmd := &cobra.Command{
		Use:   "promote NAME [TOPIC]...",
		Short: "Stop copying topics and make them writable, once they are complete",
		Long: "Stop the topics' producers and consumers first. The groups' offsets are copied once more, and then all of the topics\n" +
			"are promoted or none. With no topic, all are, and the mirror ends. A promotion cannot be undone.\n" +
			"It is refused, with exit status 3, while there is lag or an open transaction, or the source is still being written.",
		Example: "  klamm mirror promote old --wait 1m\n  klamm mirror promote old orders payments",
		Args: func(cmd *cobra.Command, args []string) error {
			return oneName("name the mirror")(cmd, args[:min(len(args), 1)])
		},
		RunE: flags.mirroring(func(cmd *cobra.Command, cluster *mirrors, args []string) error {
			promoted := func(status mirror.Status) bool { return status.Ready || force }
			status, err := cluster.repeat(mirror.Command{Verb: mirror.Promote, Name: args[0], Topics: args[1:], Force: force}, wait, promoted)
			if err != nil {
				return err
			}
			if promoted(status) {
				return flags.print(cmd.OutOrStdout(), status, describePromotion(status))
			}
			if err := flags.print(cmd.OutOrStdout(), status, describeMirror(status, false)); err != nil {
				return err
			}
			return foundProblems(errors.New("nothing was promoted: " + firstObstacle(status)))
		}),
	}
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep trying for this long")
	cmd.Flags().BoolVar(&force, "force", false, "take the topics as they are, and give up what has not been copied: for a source that is lost")
	return cmd
}

func mirrorEndCommand(flags *common, verb mirror.Verb, short, done string) *cobra.Command {
	return &cobra.Command{
		Use: string(verb) + " NAME", Short: short, Example: "  klamm mirror " + string(verb) + " old", Args: oneName("name the mirror"),
		RunE: flags.mirroring(func(cmd *cobra.Command, cluster *mirrors, args []string) error {
			status, err := cluster.send(mirror.Command{Verb: verb, Name: args[0]})
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), status, fmt.Sprintf(done, status.Name)+"\n")
		}),
	}
}
