package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type consumer struct {
	common
	from                 string
	partitions           []int32
	count                int64
	untilEnd             bool
	keySeparator         string
	committedOnly, share bool
	group, groupProtocol string

	topic   string
	cluster *client.Client
	printed int64
	// unfinished has what is left of each partition that is still being read, up to its end as it was at the start.
	unfinished map[int32]span
	// starts has the partitions in which the group had no offset.
	starts map[int32]span
}

func consumeCommand() *cobra.Command {
	c := &consumer{}
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print a topic's records, one a line, and wait for more until interrupted.

Without --group, the command commits no offset. --from applies to each partition in which the group has none:
` + positionHelp,
		Example: `  klamm consume greetings
  klamm consume orders --from -10 --until-end --json
  klamm consume orders -p 0,3 --from 1h -n 100
  klamm consume orders --group billing --read-committed
  klamm consume jobs --group workers --share`,
		Args: oneTopic,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.topic = args[0]
			return c.run(cmd)
		},
	}
	c.register(cmd)
	f := cmd.Flags()
	f.StringVar(&c.from, "from", "beginning", "`WHERE` to start: beginning, end, an offset or a time")
	f.Int32SliceVarP(&c.partitions, "partition", "p", nil, "read only these `PARTITIONS`, such as 0,3")
	f.Lookup("partition").DefValue = ""
	f.Int64VarP(&c.count, "count", "n", 0, "stop after `COUNT` records")
	f.BoolVarP(&c.untilEnd, "until-end", "e", false, "stop after the records that exist now")
	f.StringVar(&c.keySeparator, "key-separator", "", "print the key and this `TEXT` before each value; \\t is a tab")
	f.BoolVar(&c.committedOnly, "read-committed", false, "leave out the records of open and aborted transactions")
	f.StringVarP(&c.group, "group", "g", "", "read as a member of this `GROUP`, and commit what is printed")
	f.StringVar(&c.groupProtocol, "group-protocol", "classic", "the group's `PROTOCOL`: classic or consumer")
	f.BoolVar(&c.share, "share", false, "the group is a share group: read the topic as a queue, and accept what is printed")
	cmd.MarkFlagsMutuallyExclusive("json", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	return cmd
}

func (c *consumer) check(cmd *cobra.Command) error {
	switch changed := cmd.Flags().Changed; {
	case changed("count") && c.count < 1:
		return fmt.Errorf("--count is %d; use 1 or more", c.count)
	case c.share:
		return c.checkShare(cmd)
	case c.group == "" && (changed("group") || changed("group-protocol")):
		return errors.New("name a group with --group")
	case c.groupProtocol != "classic" && c.groupProtocol != "consumer":
		return fmt.Errorf("--group-protocol is %q; use classic or consumer", c.groupProtocol)
	}
	return nil
}

func (c *consumer) open(cmd *cobra.Command) (err error) {
	config := client.Config{Role: client.Consumes, Properties: client.Properties{}}
	// A transaction's marker can be the last thing in a partition, so reaching the end means seeing those too.
	options := []kgo.Opt{kgo.KeepControlRecords()}
	if c.committedOnly {
		config.Properties["isolation.level"] = "read_committed"
	}
	if c.group != "" {
		config.Role |= client.JoinsGroup
		config.Properties["group.id"], config.Properties["group.protocol"] = c.group, c.groupProtocol
		// A short command should not wait seconds for the others to notice it, or to show how far they are.
		config.Properties["heartbeat.interval.ms"], config.Properties["auto.commit.interval.ms"] = "500", "500"
		options = append(options, c.groupOptions(cmd.ErrOrStderr())...)
	}
	if c.cluster, err = c.connect(cmd, config, options...); err != nil {
		return err
	}
	c.committedOnly = c.cluster.ReadsCommitted() // a file or a profile may have said so too
	return nil
}

func (c *consumer) run(cmd *cobra.Command) error {
	if err := c.check(cmd); err != nil {
		return err
	}
	if c.share {
		return unlessStopped(cmd.Context(), c.readQueue(cmd))
	}
	from, err := parsePosition(c.from, time.Now())
	if err != nil {
		return fmt.Errorf("--from %w", err)
	}
	if err := c.open(cmd); err != nil {
		return unlessStopped(cmd.Context(), err)
	}
	defer c.cluster.Close()
	if c.group == "" {
		return unlessStopped(cmd.Context(), c.read(cmd, from))
	}
	// A closed pipe would otherwise kill the process before it has committed and left.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	return errors.Join(unlessStopped(cmd.Context(), c.read(cmd, from)), c.commitPrinted(cmd.Context()))
}

// unlessStopped drops the error of an interrupt, which is the usual way to stop.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (c *consumer) read(cmd *cobra.Command, from position) error {
	switch err := c.assign(cmd, from); {
	case errors.Is(err, errPastEnd) && c.group != "":
		return fmt.Errorf(`%w; lower --from, or set each partition's offset with "klamm group seek"`, err)
	case errors.Is(err, errPastEnd):
		return fmt.Errorf("%w; lower --from, or choose partitions with --partition", err)
	case err != nil:
		return err
	}
	printer := newRecordPrinter(cmd.OutOrStdout(), c.json, unescapeTab(c.keySeparator))
	for !c.finished() {
		fetches, err := c.poll(cmd.Context())
		if err != nil {
			return err
		}
		if err := c.printFetched(printer, fetches); errors.Is(err, syscall.EPIPE) {
			return nil // The reader has had enough.
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) poll(ctx context.Context) (kgo.Fetches, error) {
	if c.untilEnd {
		return c.pollUntilEnd(ctx)
	}
	fetches, err := c.cluster.Poll(ctx, 0, c.timeout)
	if errors.Is(err, client.ErrIdle) {
		// Quiet is normal, unless the cluster or the topic has gone.
		_, err = c.cluster.Partitions(ctx, c.topic, 0)
	}
	return fetches, err
}

func (c *consumer) assign(cmd *cobra.Command, from position) error {
	spans, err := c.spans(cmd, from)
	if err != nil {
		return err
	}
	c.unfinished = map[int32]span{}
	offsets := map[int32]kgo.Offset{}
	for partition, span := range spans {
		if span.first < span.end || !c.untilEnd {
			c.unfinished[partition] = span
			offsets[partition] = kgo.NewOffset().At(span.first)
		}
	}
	if c.group == "" {
		c.cluster.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: offsets})
	} else if !c.finished() {
		c.cluster.AddConsumeTopics(c.topic)
	}
	return nil
}

func (c *consumer) spans(cmd *cobra.Command, from position) (map[int32]span, error) {
	count, err := c.cluster.Partitions(cmd.Context(), c.topic, 0)
	if err != nil {
		return nil, err
	}
	for _, partition := range c.partitions {
		if err := checkPartition(c.topic, partition, count); err != nil {
			return nil, err
		}
	}
	if len(c.partitions) == 0 {
		c.partitions = everyPartition(count)
	}
	if c.group != "" {
		return c.groupSpans(cmd.Context(), from, cmd.ErrOrStderr())
	}
	return from.resolve(cmd.Context(), c.cluster, c.topic, c.partitions, c.committedOnly)
}

func (c *consumer) finished() bool {
	return len(c.unfinished) == 0 || c.count > 0 && c.printed == c.count
}

// printFetched marks records for the group's next commit only once they have left the process.
func (c *consumer) printFetched(printer *recordPrinter, fetches kgo.Fetches) error {
	var passed []*kgo.Record
	for record := range fetches.RecordsAll() {
		if c.finished() {
			break
		}
		if c.untilEnd && !c.precedesEnd(record) {
			continue
		}
		if !record.Attrs.IsControl() {
			if err := printer.print(record); err != nil {
				return err
			}
			c.printed++
		}
		if c.group != "" {
			passed = append(passed, record)
		}
	}
	if err := printer.out.Flush(); err != nil {
		return err
	}
	c.cluster.MarkCommitRecords(passed...)
	return nil
}

// precedesEnd also counts the record as read.
func (c *consumer) precedesEnd(record *kgo.Record) bool {
	end := c.unfinished[record.Partition].end
	c.advance(record.Partition, record.Offset+1)
	return record.Offset < end
}
