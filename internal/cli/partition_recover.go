package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

// A recovery is one run of the recover command.
type recovery struct {
	*common
	cmd     *cobra.Command
	cluster *client.Client
	yes     bool
}

func recoverCommand(flags *common) *cobra.Command {
	r := recovery{common: flags}
	r.cmd = &cobra.Command{
		Use:   "recover TOPIC PARTITION",
		Short: "Give an offline partition its best surviving replica as leader, after showing what may be lost",
		Example: `  klamm partition recover orders 3
  klamm partition recover orders 3 --yes --json`,
		Args: exactArgs(2, "name a topic and a partition"),
		RunE: func(cmd *cobra.Command, args []string) error {
			partition, err := parseID("partition", args[1])
			if err != nil {
				return err
			}
			if r.cluster, err = flags.connect(cmd, client.Config{}); err != nil {
				return err
			}
			defer r.cluster.Close()
			return r.run(cmd.Context(), args[0], partition)
		},
	}
	r.cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "elect without asking")
	return r.cmd
}

func (r *recovery) run(ctx context.Context, topic string, partition int32) error {
	shown, err := surveyPartition(ctx, r.cluster, topic, partition)
	switch {
	case err != nil:
		return err
	case shown.Leader != noLeader:
		return r.finish(shown)
	case shown.best() == nil:
		return fmt.Errorf("%s awaits %s, and no replica of it is running; start one", shown.name(), shown.Awaits)
	}
	if err := r.confirm(shown); err != nil {
		return err
	}
	// The answer may have taken long, and it holds only for the loss that was shown.
	now, err := surveyPartition(ctx, r.cluster, topic, partition)
	switch {
	case err != nil:
		return err
	case now.Leader != noLeader:
		return r.finish(now)
	case now.best() == nil || compareLogs(*now.best(), *shown.best()) < 0:
		return fmt.Errorf("broker %d no longer answers, so nothing was changed; run this again", shown.best().Broker)
	}
	if err := r.cluster.Ask(ctx, func(ctx context.Context) error { return r.elect(ctx, now) }); err != nil {
		return err
	}
	state, err := currentState(ctx, r.cluster, topic, partition)
	if err != nil {
		return fmt.Errorf("the election was held, but its outcome is unknown: %w", err)
	}
	if now.Leader, now.Awaits = state.LeaderID, state.Awaits(); now.Leader == noLeader {
		return fmt.Errorf("%s has lost its new leader, and awaits %s", now.name(), now.Awaits)
	}
	return r.finish(now)
}

func (r *recovery) confirm(s *remains) error {
	out := r.cmd.OutOrStdout()
	if r.json {
		out = r.cmd.ErrOrStderr()
	}
	if _, err := io.WriteString(out, s.plan()); err != nil || r.yes {
		return err
	}
	return confirm(r.cmd, r.cluster, "Elect it?")
}

func (r *recovery) elect(ctx context.Context, s *remains) error {
	results, err := r.cluster.Admin.ElectLeaders(ctx, kadm.ElectLiveReplica, kadm.TopicsSet{s.Topic: {s.Partition: {}}})
	if err != nil {
		return fmt.Errorf("electing a leader for %s: %w", s.name(), err)
	}
	result := results[s.Topic][s.Partition]
	if s.Elected = result.Err == nil; s.Elected || errors.Is(result.Err, kerr.ElectionNotNeeded) {
		return nil
	}
	return refusal(s.Topic, result.Err, result.ErrMessage)
}

func (r *recovery) finish(s *remains) error {
	text := fmt.Sprintf("Broker %d leads %s, so there is nothing to recover.\n", s.Leader, s.name())
	if s.Elected {
		text = fmt.Sprintf("Broker %d now leads %s.\n", s.Leader, s.name())
	}
	return r.print(r.cmd.OutOrStdout(), s, text)
}
