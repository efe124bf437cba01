package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/trial"
	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	defaultWorkloads = "perf/workloads"
	maxRounds        = 1000
	minDuration      = 10 * time.Millisecond
	// minLongDuration gives a long case a first and a last second to compare.
	minLongDuration = 2 * time.Second
)

// trialFlags are those that run and profile share.
type trialFlags struct {
	trial.Options
	klamm, workloads, out string
	settings              []string
	long                  bool
}

func (f *trialFlags) register(cmd *cobra.Command, klamm string, rounds int) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.klamm, "klamm", klamm, "the `PROGRAM` to measure")
	flags.IntVar(&f.Rounds, "rounds", rounds, "`COUNT` of rounds for each case")
	flags.DurationVar(&f.Duration, "duration", 0, "the `TIME` of each phase, in place of the workload's own")
	flags.BoolVar(&f.long, "long", false, "include the long cases")
	flags.StringArrayVar(&f.settings, "set", nil, "a setting of every broker, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.workloads, "workloads", defaultWorkloads, "the `DIRECTORY` of workload files")
	flags.StringVar(&f.Tools, "tools", "bin", "the `DIRECTORY` of producer-perf, consumer-perf and e2e-latency")
	flags.StringVar(&f.Data, "data", ".cache", "a `DIRECTORY` on the disk that the brokers are to use")
}

// read checks the flags, and returns the cases to run.
func (f *trialFlags) read(cmd *cobra.Command, patterns []string) (cases []workload.Case, err error) {
	switch {
	case f.Rounds < 1 || f.Rounds > maxRounds:
		return nil, fmt.Errorf("--rounds is %d; use 1 to %d", f.Rounds, maxRounds)
	case cmd.Flags().Changed("duration") && f.Duration < minDuration:
		return nil, fmt.Errorf("--duration is %s; use %s or more", f.Duration, minDuration)
	case cmd.Flags().Changed("duration") && f.long && f.Duration < minLongDuration:
		return nil, fmt.Errorf("--duration is %s; with --long, use %s or more", f.Duration, minLongDuration)
	}
	if f.Settings, err = client.LoadProperties("", f.settings); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	if cases, err = loadWorkloads(f.workloads, patterns); err != nil {
		return nil, err
	}
	if cases = slices.DeleteFunc(cases, func(c workload.Case) bool { return c.Long && !f.long }); len(cases) == 0 {
		return nil, fmt.Errorf("only long cases match %q; add --long", strings.Join(patterns, " "))
	}
	f.Progress = cmd.ErrOrStderr()
	f.Tools, err = filepath.Abs(f.Tools) // with "." a tool would be looked for on the path
	return cases, err
}

func loadWorkloads(dir string, patterns []string) ([]workload.Case, error) {
	cases, err := workload.Load(dir, patterns...)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; run this in the repository's root, or give --workloads", err)
	}
	return cases, err
}

func listCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "list [PATTERN...]",
		Short: "Name the cases",
		RunE: func(cmd *cobra.Command, patterns []string) error {
			cases, err := loadWorkloads(dir, patterns)
			columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, c := range cases {
				fmt.Fprintf(columns, "%s\t%s\n", c.Name, report.Printable(c.Title))
			}
			return errors.Join(err, columns.Flush())
		},
	}
	cmd.Flags().StringVar(&dir, "workloads", defaultWorkloads, "the `DIRECTORY` of workload files")
	return cmd
}
