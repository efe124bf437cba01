package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type consumer struct {
	common
	from         string
	partitions   []int32
	count        int64
	untilEnd     bool
	keySeparator string

	topic   string
	cluster *client.Client
	printed int64
	// unfinished has the end offset, as it was at the start, of each partition that is still being read.
	unfinished map[int32]int64
}

func consumeCommand() *cobra.Command {
	c := &consumer{}
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print a topic's records, one a line, and wait for more until interrupted.

The command joins no group and commits no offset. --from applies to each partition:
  beginning, end         the oldest record; only new records
  42, -10                offset 42; ten offsets before the end
  2026-01-31T09:00:00Z   the first record from that time on
  15m                    the first record of the last 15 minutes`,
		Example: `  klamm consume greetings
  klamm consume orders --from -10 --until-end --json
  klamm consume orders -p 0,3 --from 1h -n 100`,
		Args: oneTopic,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.topic = args[0]
			if err := c.run(cmd); !errors.Is(err, context.Cause(cmd.Context())) {
				return err
			}
			return nil // An interrupt is the usual way to stop.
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
	cmd.MarkFlagsMutuallyExclusive("json", "key-separator")
	return cmd
}

func (c *consumer) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("count") && c.count < 1 {
		return fmt.Errorf("--count is %d; use 1 or more", c.count)
	}
	from, err := parsePosition(c.from, time.Now())
	if err != nil {
		return err
	}
	// A transaction's marker can be the last thing in a partition, so reaching the end means seeing those too.
	if c.cluster, err = c.connect(cmd, client.Config{Role: client.Consumes}, kgo.KeepControlRecords()); err != nil {
		return err
	}
	defer c.cluster.Close()
	if err := c.assign(cmd.Context(), from); err != nil {
		return err
	}
	printer := newRecordPrinter(cmd.OutOrStdout(), c.json, unescapeTab(c.keySeparator))
	for !c.finished() {
		fetches, err := c.cluster.Poll(cmd.Context(), 0, c.timeout)
		if errors.Is(err, client.ErrIdle) && !c.untilEnd {
			// Quiet is normal, unless the cluster or the topic has gone.
			_, err = c.cluster.Partitions(cmd.Context(), c.topic, 0)
		}
		if err != nil {
			return err
		}
		if err := c.printFetched(printer, fetches); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) assign(ctx context.Context, from position) error {
	count, err := c.cluster.Partitions(ctx, c.topic, 0)
	if err != nil {
		return err
	}
	for _, partition := range c.partitions {
		if err := checkPartition(c.topic, partition, count); err != nil {
			return err
		}
	}
	if len(c.partitions) == 0 {
		for partition := range int32(count) {
			c.partitions = append(c.partitions, partition)
		}
	}
	var spans map[int32]span
	if err := c.cluster.Ask(ctx, func(ctx context.Context) (err error) {
		spans, err = from.resolve(ctx, c.cluster.Admin, c.topic, c.partitions)
		return err
	}); err != nil {
		return err
	}
	c.unfinished = map[int32]int64{}
	offsets := map[int32]kgo.Offset{}
	for partition, span := range spans {
		if span.first < span.end || !c.untilEnd {
			c.unfinished[partition] = span.end
			offsets[partition] = kgo.NewOffset().At(span.first)
		}
	}
	c.cluster.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: offsets})
	return nil
}

func (c *consumer) finished() bool {
	return len(c.unfinished) == 0 || c.count > 0 && c.printed == c.count
}

func (c *consumer) printFetched(printer *recordPrinter, fetches kgo.Fetches) error {
	for record := range fetches.RecordsAll() {
		end, wanted := c.unfinished[record.Partition]
		if c.untilEnd && wanted && record.Offset >= end-1 {
			delete(c.unfinished, record.Partition)
			c.cluster.PauseFetchPartitions(map[string][]int32{c.topic: {record.Partition}})
			wanted = record.Offset < end
		}
		if wanted && !record.Attrs.IsControl() {
			if err := printer.print(record); err != nil {
				return err
			}
			c.printed++
		}
		if c.finished() {
			break
		}
	}
	return printer.out.Flush()
}
