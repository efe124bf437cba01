package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/bench/internal/profiles"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/servers"
	"github.com/klamm-io/klamm/bench/internal/trial"
)

func profileCommand() *cobra.Command {
	f := &trialFlags{}
	cmd := &cobra.Command{
		Use:   "profile [PATTERN...]",
		Short: "Take CPU, allocation and mutex profiles of Klamm, merged over nodes and cases",
		Example: "  go build -tags profile -o .cache/profile/klamm ./cmd/klamm\n" +
			"  compare profile 'linkedin*' && go tool pprof -top .cache/profile/cpu.pprof",
		RunE: f.profile,
	}
	f.register(cmd, ".cache/profile/klamm", 1)
	cmd.Flags().StringVar(&f.out, "out", ".cache/profile", "the `DIRECTORY` of the profiles")
	return cmd
}

func (f *trialFlags) profile(cmd *cobra.Command, patterns []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	cases, err := f.read(cmd, patterns)
	if err != nil {
		return err
	}
	if f.Klamm.Program, err = servers.FindKlamm(ctx, f.klamm); err != nil {
		return err
	}
	var collector profiles.Collector
	f.Watch = func(ctx context.Context, cluster *servers.Cluster, phase func() error) error {
		return collector.During(ctx, cluster.Profilers, phase)
	}
	var failures []string
	f.Done = func(c report.Case) error {
		c.Verdicts = nil // profiling has slowed the nodes
		failures = append(failures, c.Shortfalls()...)
		fmt.Fprintln(out, c.Text())
		return nil
	}
	if err := trial.Run(ctx, f.Options, cases); err != nil {
		return err
	}
	paths, err := collector.Write(f.out)
	for _, path := range paths {
		fmt.Fprintln(out, "go tool pprof -top", path)
	}
	return errors.Join(err, conclude(out, failures))
}
