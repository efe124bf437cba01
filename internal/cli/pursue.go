package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/phrase"
)

// maxMovesShown keeps a large plan readable. JSON has all its moves.
const maxMovesShown = 20

// moveFlags are those of the commands that plan moves of replicas and carry them out.
type moveFlags struct {
	dryRun   bool
	throttle string
	maxMoves int
	sample   time.Duration
}

func (m *moveFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&m.dryRun, "dry-run", false, "show the plan, and change nothing")
	f.StringVar(&m.throttle, "throttle", "50MiB", "the `SIZE` that each broker copies in a second, or none")
	f.IntVar(&m.maxMoves, "max-moves", 5, "the `COUNT` of replicas that are copied to one broker at a time")
	f.DurationVar(&m.sample, "sample", 5*time.Second, "how long to watch traffic before planning; 0 leaves it out")
}

func (m *moveFlags) mover(cluster *client.Client) (*balance.Mover, error) {
	rate, err := parseThrottle(m.throttle)
	switch {
	case err != nil:
		return nil, err
	case m.maxMoves < 1 || m.maxMoves > balance.MaxMoves:
		return nil, fmt.Errorf("--max-moves is %d; use a number from 1 to %d", m.maxMoves, balance.MaxMoves)
	case m.sample < 0 || m.sample > 24*time.Hour:
		return nil, fmt.Errorf("--sample is %s; use a time from 0 to 24h", m.sample)
	}
	return &balance.Mover{
		Client: cluster.Client, Rate: rate, MovesPerBroker: m.maxMoves, StallTime: balance.DefaultStallTime,
	}, nil
}

// A pursuit is what one of those commands is after.
type pursuit struct {
	goal    func(context.Context, *balance.Mover) (balance.Goal, error)
	reached string
	// exact says that reached is true after the moves too, and not only when there are none.
	exact bool
}

type movesReport struct {
	DryRun bool            `json:"dry_run"`
	Plan   *balance.Plan   `json:"plan"`
	Result *balance.Result `json:"result"` // nil in a dry run
}

func (c *common) pursue(cmd *cobra.Command, cluster *client.Client, flags *moveFlags, p pursuit) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	mover, err := flags.mover(cluster)
	if err != nil {
		return err
	}
	mover.Notice = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), text) }
	goal, err := p.goal(ctx, mover)
	if err != nil {
		return err
	}
	if flags.sample > 0 && isTerminal(cmd.ErrOrStderr()) {
		mover.Notice(fmt.Sprintf("Watching traffic for %s.", flags.sample))
	}
	surveyed, err := balance.Survey(ctx, cluster.Client, flags.sample)
	if err != nil {
		return cluster.Explain(err)
	}
	plan, err := goal.Plan(surveyed)
	if err != nil {
		return err
	}
	report, text := movesReport{DryRun: flags.dryRun, Plan: plan}, planText(surveyed, plan)
	if flags.dryRun {
		return c.print(out, report, text+dryRunNote)
	}
	if !c.json {
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	bar := movesProgress(cmd, mover, plan)
	result, err := mover.Reach(ctx, goal, surveyed, plan)
	bar.finish()
	report.Result, text = &result, resultText(result)
	switch {
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("stopped early, and cancelled the moves in flight; run this again to go on: %w", err)
	case err != nil:
	case len(result.Skipped) > 0:
		err = foundProblems(fmt.Errorf("skipped %s; run this again for a new plan", counted(int64(len(result.Skipped)), "move")))
	case p.exact || len(plan.Moves) == 0:
		text += p.reached + "\n"
	}
	return errors.Join(err, c.print(out, report, text))
}

// movesProgress counts bytes, or moves if the plan copies none.
func movesProgress(cmd *cobra.Command, mover *balance.Mover, plan *balance.Plan) (bar progress) {
	if plan.Bytes > 0 {
		bar = newProgress(cmd, "Moving", plan.Bytes)
		mover.Progress = func(p balance.Progress) { bar.set(p.Copied, p.Bytes) }
	} else {
		bar = startProgress(cmd, "Moving", int64(len(plan.Moves)))
		mover.Progress = func(p balance.Progress) { bar.set(int64(p.Finished), int64(p.Moves)) }
	}
	return bar
}

func planText(surveyed *balance.Cluster, plan *balance.Plan) string {
	brokers := table{{"BROKER", "RACK", "STATE", "DISK", "WRITES", "REPLICAS", "LEADERS", "LEADER WRITES"}}
	rate := func(bytes int64) string { return phrase.Bytes(bytes) + "/s" }
	number := func(n int64) string { return fmt.Sprint(n) }
	for _, b := range plan.Brokers {
		brokers = append(brokers, []any{
			b.Broker, cmp.Or(b.Rack, "-"), b.State, becoming(phrase.Bytes, b.Before.Bytes, b.After.Bytes),
			becoming(rate, b.Before.Rate, b.After.Rate), becoming(number, b.Before.Replicas, b.After.Replicas),
			becoming(number, b.Before.Leaders, b.After.Leaders), becoming(rate, b.Before.LeaderRate, b.After.LeaderRate),
		})
	}
	moves := table{{"PARTITION", "FROM", "TO", "COPIES"}}
	for _, move := range plan.Moves[:min(len(plan.Moves), maxMovesShown)] {
		moves = append(moves, []any{move.ID, nodeList(move.From), nodeList(move.To), phrase.Bytes(move.Bytes)})
	}
	text := sections(brokers, moves)
	if more := len(plan.Moves) - maxMovesShown; more > 0 {
		text += fmt.Sprintf("and %d more, which --json lists\n", more)
	}
	text += fmt.Sprintf("\nThe plan has %s, with %s to copy.\n", counted(int64(len(plan.Moves)), "move"), phrase.Bytes(plan.Bytes))
	if unsettled := surveyed.Unsettled(); unsettled > 0 {
		text += fmt.Sprintf("The cluster has %s moving or short of a replica in sync.\n", counted(int64(unsettled), "partition"))
	}
	return text
}

func becoming(format func(int64) string, before, after int64) string {
	if format(before) == format(after) {
		return format(before)
	}
	return format(before) + " -> " + format(after)
}

func resultText(result balance.Result) (text string) {
	for _, skip := range result.Skipped[:min(len(result.Skipped), maxMovesShown)] {
		text += fmt.Sprintf("Skipped %s: %s.\n", skip.ID, skip.Reason)
	}
	if result.Done > 0 {
		text += fmt.Sprintf("Made %s, and copied %s.\n", counted(int64(result.Done), "move"), phrase.Bytes(result.Bytes))
	}
	return text
}
