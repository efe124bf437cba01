package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// A seek is one run of the seek command.
type seek struct {
	to     string
	by     int64
	topics selection
	dryRun bool
	share  bool

	group     string
	cluster   *client.Client
	shifts    bool
	committed groupPositions
}

type seekResult struct {
	Group      string     `json:"group"`
	Created    bool       `json:"created"`
	DryRun     bool       `json:"dry_run"`
	Partitions []seekMove `json:"partitions"`
}

type seekMove struct {
	topicPartition
	From *int64 `json:"from"`
	To   int64  `json:"to"`
}

func seekCommand(flags *common) *cobra.Command {
	var s seek
	cmd := &cobra.Command{
		Use:   "seek GROUP",
		Short: "Move the offsets of a group that has no members",
		Long: `Move the offsets of a group that has no members. --to applies to each partition:
` + positionHelp,
		Example: `  klamm group seek billing --to beginning
  klamm group seek billing --to 2026-01-31T09:00:00Z --topic orders --dry-run
  klamm group seek billing --by 1 --topic orders:3`,
		Args: oneName("name one group"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") == cmd.Flags().Changed("by") {
				return errors.New("say where to go with either --to, such as --to beginning, or --by, such as --by -10")
			}
			return nil
		},
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			s.group, s.cluster, s.shifts = args[0], cluster, cmd.Flags().Changed("by")
			result, err := s.run(cmd.Context())
			if err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), result, result.text())
		}),
	}
	f := cmd.Flags()
	f.StringVar(&s.to, "to", "", "`WHERE` to go: beginning, end, an offset or a time")
	f.Int64Var(&s.by, "by", 0, "go forward by this `COUNT` of offsets, or back if it is negative")
	f.BoolVar(&s.dryRun, "dry-run", false, "show the new offsets, and change nothing")
	f.BoolVar(&s.share, "share", false, "make a group that does not exist a share group")
	s.topics.register(cmd, "move only")
	return cmd
}

func (s *seek) run(ctx context.Context) (*seekResult, error) {
	state, err := readGroup(ctx, s.cluster, s.group)
	result := &seekResult{Group: s.group, DryRun: s.dryRun, Created: errors.Is(err, errNoGroup) && len(s.topics) > 0}
	switch {
	case err != nil && !result.Created:
		return nil, err
	case len(state.Members) > 0 && !s.dryRun:
		return nil, groupIsActive(s.group)
	case result.Created:
		state = survey.Group{Name: s.group}
	case s.share && state.Type != survey.Share:
		return nil, checkShareGroup(ctx, s.cluster, s.group)
	}
	s.share = s.share || state.Type == survey.Share
	if s.committed, err = readPositions(ctx, s.cluster, state); err != nil {
		return nil, err
	}
	if result.Partitions, err = s.plan(ctx); err != nil || s.dryRun {
		return result, err
	}
	return result, s.cluster.Ask(ctx, func(ctx context.Context) error { return s.commit(ctx, result.Partitions) })
}

func (s *seek) plan(ctx context.Context) (moves []seekMove, err error) {
	var to position // For a shift, the beginning gives each partition's bounds.
	if !s.shifts {
		if to, err = parsePosition(s.to, time.Now()); err != nil {
			return nil, fmt.Errorf("--to %w", err)
		}
	}
	topics := s.topics
	if len(topics) == 0 {
		topics = s.committed.partitions().Topics()
	}
	partitions, err := topics.resolve(ctx, s.cluster)
	if err != nil {
		return nil, err
	}
	for _, topic := range partitions.Sorted() {
		spans, err := to.resolve(ctx, s.cluster, topic.Topic, topic.Partitions, false)
		if errors.Is(err, errPastEnd) {
			return nil, fmt.Errorf("%w; lower --to, or choose partitions with --topic", err)
		} else if err != nil {
			return nil, err
		}
		moves = append(moves, s.moves(topic, spans)...)
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("group %q has no offset to move; give it some with --to and --topic", s.group)
	}
	return moves, nil
}

func (s *seek) moves(topic kadm.TopicPartitions, spans map[int32]span) (moves []seekMove) {
	for _, partition := range topic.Partitions {
		at := partitionOf(topic.Topic, partition)
		span, from := spans[partition], s.committed.offset(at)
		move := seekMove{at, from, span.first}
		if s.shifts {
			if from == nil {
				continue
			}
			move.To = *from + min(max(s.by, span.first-*from), span.end-*from)
		}
		moves = append(moves, move)
	}
	return moves
}

func (s *seek) commit(ctx context.Context, moves []seekMove) error {
	var offsets kadm.Offsets
	for _, move := range moves {
		offsets.AddOffset(move.Topic, move.Partition, move.To, -1)
	}
	var err error
	if s.share {
		err = moveShareGroup(ctx, s.cluster.Admin, s.group, offsets)
	} else {
		err = s.cluster.Admin.CommitAllOffsets(ctx, s.group, offsets)
	}
	switch {
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.NonEmptyGroup):
		return groupIsActive(s.group)
	case err != nil:
		return fmt.Errorf(`committing offsets, of which some may have moved; see "klamm group describe": %w`, err)
	}
	return nil
}

func (r *seekResult) text() string {
	rows := table{{"TOPIC", "PARTITION", "FROM", "TO"}}
	for _, move := range r.Partitions {
		rows = append(rows, []any{move.Topic, move.Partition, orDash(move.From), move.To})
	}
	switch {
	case r.DryRun:
		return rows.String() + dryRunNote
	case r.Created:
		return rows.String() + fmt.Sprintf("Group %q did not exist, and was created.\n", r.Group)
	}
	return rows.String()
}
