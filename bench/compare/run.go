package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/bench/internal/child"
	"github.com/klamm-io/klamm/bench/internal/machine"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/servers"
	"github.com/klamm-io/klamm/bench/internal/trial"
)

const (
	// publishedResults is for Klamm beside Kafka by the standard method, and otherResults for every other run.
	publishedResults = "perf/results"
	otherResults     = ".cache/results"
)

type runFlags struct {
	trialFlags
	remoteFlags
	onlyKlamm bool
	against   string
}

func runCommand() *cobra.Command {
	f := &runFlags{}
	cmd := &cobra.Command{
		Use:   "run [PATTERN...]",
		Short: "Run the workloads on Klamm and on Kafka, and hold the ratios against their targets",
		Long: "Run the cases whose name or file matches a pattern, or all of them.\n" +
			"Kafka's jars come from KAFKA_HOME or through Maven, and Java from JAVA_HOME or the path.\n" +
			"The exit status is 1 if a case fails or misses a target.",
		Example: "  compare run\n  compare run 'linkedin*' --against /tmp/klamm-before\n" +
			"  compare run --bootstrap a:9092 --rival-bootstrap a:19092 --agents load1:9099,load2:9099",
		RunE: f.run,
	}
	f.trialFlags.register(cmd, "bin/klamm", 3)
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "", "the `DIRECTORY` of results (default "+publishedResults+
		" for Klamm beside Kafka by the standard method, else "+otherResults+")")
	flags.BoolVar(&f.onlyKlamm, "only-klamm", false, "leave out Kafka and its tools")
	flags.StringVar(&f.against, "against", "", "another Klamm `PROGRAM`, in place of Kafka")
	flags.DurationVar(&f.Warmup, "warmup", 30*time.Second,
		"the `TIME` of warming for each Kafka node; each case adds a sixth")
	f.remoteFlags.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("only-klamm", "against", "rival-bootstrap")
	for _, local := range []string{"klamm", "against", "set"} {
		cmd.MarkFlagsMutuallyExclusive("bootstrap", local)
	}
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, patterns []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	cases, err := f.read(cmd, patterns)
	if err != nil {
		return err
	}
	if f.Warmup < 0 {
		return fmt.Errorf("--warmup is %s; use 0s or more", f.Warmup)
	}
	var setup report.Setup
	if len(f.bootstrap) > 0 {
		cases, setup, err = f.aimAtRemote(ctx, cases)
	} else {
		setup, err = f.findPrograms(ctx)
	}
	if err != nil {
		return err
	}
	dir := publishedResults
	departures := []string{"only-klamm", "against", "bootstrap", "rounds", "duration", "warmup", "set", "workloads"}
	if slices.ContainsFunc(departures, cmd.Flags().Changed) {
		dir = otherResults
	}
	dir = cmp.Or(f.out, dir)
	results, err := report.Open(dir)
	if err != nil {
		return err
	}
	commit, _ := child.Output(ctx, "git", "describe", "--always", "--exclude=*") // the sources may have no history
	var shortfalls []string
	f.Done = func(c report.Case) error {
		c.Setup, c.Commit, shortfalls = setup, commit, append(shortfalls, c.Shortfalls()...)
		fmt.Fprintln(out, c.Text())
		return results.Save(c)
	}
	if err := trial.Run(ctx, f.Options, cases); err != nil {
		return err
	}
	fmt.Fprintln(out, "The results are in", filepath.Join(dir, report.TableFile))
	return conclude(out, shortfalls)
}

func conclude(out io.Writer, shortfalls []string) error {
	if len(shortfalls) == 0 {
		return nil
	}
	fmt.Fprintln(out, strings.Join(shortfalls, "\n"))
	return fmt.Errorf("cases failed or targets missed: %d", len(shortfalls))
}

func (f *runFlags) findPrograms(ctx context.Context) (setup report.Setup, err error) {
	if len(f.rivalBootstrap)+len(f.agents) > 0 || f.commandConfig != "" {
		return setup, errors.New("--rival-bootstrap, --agents and --command-config need --bootstrap")
	}
	klamm, err := servers.FindKlamm(ctx, f.klamm)
	if err != nil {
		return setup, err
	}
	switch f.Klamm.Program = klamm; {
	case f.against != "":
		f.Rival = &trial.Contender{}
		f.Rival.Program, err = servers.FindKlamm(ctx, f.against)
	case !f.onlyKlamm:
		err = f.findKafka(ctx)
		f.Rival = &trial.Contender{Program: f.KafkaTools, IsKafka: true}
	}
	if err != nil {
		return setup, err
	}
	setup = report.Setup{
		Hardware: machine.Describe() + "; brokers and load share it, over loopback",
		Klamm:    klamm.Version(), Settings: f.settings, Method: f.method() + "; page cache warmed",
	}
	if f.Rival != nil {
		setup.Rival = f.Rival.Program.Version()
	}
	return setup, nil
}

func (f *runFlags) findKafka(ctx context.Context) (err error) {
	if f.KafkaTools, err = servers.FindKafka(ctx, f.Progress); err != nil {
		return fmt.Errorf("%w\n--only-klamm needs neither Java nor Kafka", err)
	}
	return nil
}

func (f *runFlags) method() string {
	text := fmt.Sprintf("interleaved rounds: %d; records read back", f.Rounds)
	if f.Rival != nil && f.Rival.IsKafka {
		text += fmt.Sprintf("; Kafka warmed for %s a node", f.Warmup)
	}
	return text
}
