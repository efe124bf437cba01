package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type anchor int

const (
	atOffset anchor = iota
	beforeEnd
	atTime
)

// A position says where to start in each partition. Its zero value is the beginning.
type position struct {
	anchor anchor
	// value is an offset, a distance from the end or Unix milliseconds.
	value int64
}

const positionHelp = `  beginning, end         the oldest record; only new records
  42, -10                offset 42; ten offsets before the end
  2026-01-31T09:00:00Z   the first record from that time on
  15m                    the first record of the last 15 minutes`

// parsePosition's error reads on from the name of a flag.
func parsePosition(text string, now time.Time) (position, error) {
	switch strings.ToLower(text) {
	case "beginning", "start":
		return position{atOffset, 0}, nil
	case "end":
		return position{beforeEnd, 0}, nil
	}
	digits, fromEnd := strings.CutPrefix(text, "-")
	if number, err := strconv.ParseUint(digits, 10, 63); err == nil {
		if fromEnd {
			return position{beforeEnd, int64(number)}, nil
		}
		return position{atOffset, int64(number)}, nil
	}
	// Timestamps below 0 have other meanings to a broker.
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return position{atTime, max(moment.UnixMilli(), 0)}, nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return position{atTime, max(now.Add(-age.Abs()).UnixMilli(), 0)}, nil
	}
	return position{}, fmt.Errorf("is %q; use beginning, end, an offset (42), a distance from the end (-10), "+
		"a time with its zone (2026-01-31T09:00:00Z) or an age (15m, 72h)", text)
}

// A span is the offsets from first up to, but not including, end.
type span struct{ first, end int64 }

// errPastEnd marks an offset that a partition has not reached.
var errPastEnd = errors.New("ends at offset")

// resolve returns, for each partition, the offsets from the position to the present end. With stable, the end is
// where the first open transaction begins.
func (p position) resolve(
	ctx context.Context, cluster *client.Client, topic string, partitions []int32, stable bool,
) (spans map[int32]span, err error) {
	err = cluster.Ask(ctx, func(ctx context.Context) error {
		spans, err = p.spans(ctx, cluster.Admin, topic, partitions, stable)
		return err
	})
	return spans, err
}

func (p position) spans(
	ctx context.Context, admin *kadm.Client, topic string, partitions []int32, stable bool,
) (map[int32]span, error) {
	var listedFirsts kadm.ListedOffsets
	var err error
	if p.anchor == atTime {
		listedFirsts, err = listOffsetsFrom(ctx, admin, p.value, topic)
	} else {
		listedFirsts, err = admin.ListStartOffsets(ctx, topic)
	}
	listEnds := admin.ListEndOffsets
	if stable {
		listEnds = admin.ListCommittedOffsets
	}
	listedEnds, endsErr := listEnds(ctx, topic)

	spans := map[int32]span{}
	for _, partition := range partitions {
		// A failed listing matters only if it lacks a partition that is wanted.
		first, hasFirst := listedFirsts.Lookup(topic, partition)
		end, hasEnd := listedEnds.Lookup(topic, partition)
		if !hasFirst || !hasEnd || first.Err != nil || end.Err != nil {
			return nil, fmt.Errorf("finding the offsets of topic %q, partition %d: %w",
				topic, partition, cmp.Or(first.Err, end.Err, err, endsErr, error(kerr.UnknownTopicOrPartition)))
		}
		switch p.anchor {
		case atOffset:
			if p.value > end.Offset {
				return nil, fmt.Errorf("partition %d of topic %q %w %d, before %d",
					partition, topic, errPastEnd, end.Offset, p.value)
			}
			first.Offset = max(first.Offset, p.value)
		case beforeEnd:
			first.Offset = max(first.Offset, end.Offset-p.value)
		case atTime:
		}
		spans[partition] = span{first.Offset, end.Offset}
	}
	return spans, nil
}

// listOffsetsFrom reads the ends first. Where no record is as late as the time, kadm gives the end that it finds
// afterwards, which is past any record written meanwhile.
func listOffsetsFrom(ctx context.Context, admin *kadm.Client, millis int64, topic string) (kadm.ListedOffsets, error) {
	ends, endsErr := admin.ListEndOffsets(ctx, topic)
	firsts, err := admin.ListOffsetsAfterMilli(ctx, millis, topic)
	for partition, first := range firsts[topic] {
		if end, found := ends.Lookup(topic, partition); found {
			first.Offset, first.Err = min(first.Offset, end.Offset), cmp.Or(first.Err, end.Err)
			firsts[topic][partition] = first
		} else {
			delete(firsts[topic], partition)
		}
	}
	return firsts, cmp.Or(err, endsErr)
}
