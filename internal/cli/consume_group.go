package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

// groupOptions commit only what is marked, which is what has been printed. No partition is given up between a poll
// and its marks, and giving one up commits them.
func (c *consumer) groupOptions(warnings io.Writer) []kgo.Opt {
	return []kgo.Opt{
		kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(), kgo.AdjustFetchOffsetsFn(c.startUncommitted),
		kgo.AutoCommitCallback(func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, r *kmsg.OffsetCommitResponse, err error) {
			if err = cmp.Or(err, commitError(r)); err != nil && !errors.Is(err, context.Canceled) {
				fmt.Fprintf(warnings, "warning: a commit failed, so group %q may read some records again: %v\n",
					c.group, err)
			}
		}),
	}
}

func commitError(response *kmsg.OffsetCommitResponse) (err error) {
	if response != nil {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	}
	return err
}

// committedOffsets is the group's, by partition of the topic.
func (c *consumer) committedOffsets(ctx context.Context) (map[int32]int64, error) {
	positions, err := readPositions(ctx, c.cluster, survey.Group{Name: c.group})
	offsets := map[int32]int64{}
	for at, position := range positions {
		if at.Topic == c.topic {
			offsets[at.Partition] = position.Offset
		}
	}
	return offsets, err
}

// groupSpans start at the group's offsets, and at from where it has none.
func (c *consumer) groupSpans(ctx context.Context, from position, warnings io.Writer) (map[int32]span, error) {
	committed, err := c.committedOffsets(ctx)
	if err != nil {
		return nil, err
	}
	if len(committed) > 0 && from != (position{}) {
		fmt.Fprintf(warnings, "warning: --from has no effect where group %q has an offset; see \"klamm group seek\"\n",
			c.group)
	}
	spans, err := position{}.resolve(ctx, c.cluster, c.topic, c.partitions, c.committedOnly)
	if err != nil {
		return nil, err
	}
	fresh := slices.DeleteFunc(slices.Clone(c.partitions), func(p int32) bool { _, has := committed[p]; return has })
	if c.starts, err = from.resolve(ctx, c.cluster, c.topic, fresh, c.committedOnly); err != nil {
		return nil, err
	}
	for partition, s := range spans {
		spans[partition] = span{max(s.first, committed[partition], c.starts[partition].first), s.end}
	}
	return spans, nil
}

func (c *consumer) startUncommitted(
	_ context.Context, offsets map[string]map[int32]kgo.Offset,
) (map[string]map[int32]kgo.Offset, error) {
	for partition, offset := range offsets[c.topic] {
		if start, found := c.starts[partition]; found && offset.EpochOffset().Offset < 0 {
			offsets[c.topic][partition] = kgo.NewOffset().At(start.first)
		}
	}
	return offsets, nil
}

// followGroup counts what the group's other members have committed as read.
func (c *consumer) followGroup(ctx context.Context) error {
	committed, err := c.committedOffsets(ctx)
	for partition, offset := range committed {
		c.advance(partition, offset)
	}
	return err
}

// commitPrinted outlasts an interrupt.
func (c *consumer) commitPrinted(ctx context.Context) error {
	c.cluster.AllowRebalance()
	if err := c.cluster.Ask(context.WithoutCancel(ctx), c.cluster.CommitMarkedOffsets); err != nil {
		return fmt.Errorf("the last commit failed, so group %q may read some records again: %w", c.group, err)
	}
	return nil
}
