// Package perf holds the benchmark programs. They take the arguments of Kafka's tools and print their lines.
package perf

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	// mebibyte is what Kafka's tools call MB.
	mebibyte = 1 << 20
	// maxRecordBytes bounds a generated record, below the size of request that brokers take by default.
	maxRecordBytes = 96 * mebibyte
	maxMillis      = math.MaxInt32
)

// Main runs a program until it ends or is interrupted, and returns its exit status.
func Main(cmd *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if build, found := debug.ReadBuildInfo(); found {
		cmd.Version = build.Main.Version
	}
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.Name(), err)
		return 1
	}
	return 0
}

// common holds the flags that all programs have.
type common struct {
	bootstrap  string
	topic      string
	records    int64
	configFile string
	pairs      []string
	json       bool
}

func (c *common) register(cmd *cobra.Command) {
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.CompletionOptions.DisableDefaultCmd = true
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&c.bootstrap, "bootstrap-server", "", "brokers to ask first, as `HOST:PORT,...`")
	f.StringVar(&c.topic, "topic", "", "the `TOPIC` to use")
	f.Int64Var(&c.records, "num-records", 0, "`COUNT` of records")
	f.StringVar(&c.configFile, "command-config", "", "a `FILE` of Java client properties")
	f.StringArrayVar(&c.pairs, "command-property", nil, "client properties, as `KEY=VALUE`; they win over the file")
	f.BoolVar(&c.json, "json", false, "print the result as one JSON object, and progress to standard error")
}

// oldSpelling adds a second name for a flag.
func oldSpelling(cmd *cobra.Command, old, current string) {
	cmd.Flags().Var(cmd.Flags().Lookup(current).Value, old, "old spelling of `--"+current+"`")
	cmd.Flags().Lookup(old).Hidden = true
	cmd.MarkFlagsMutuallyExclusive(old, current)
}

// require fails unless every named flag was given.
func require(cmd *cobra.Command, names ...string) error {
	var missing []string
	for _, name := range names {
		if !cmd.Flags().Changed(name) {
			missing = append(missing, "--"+name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("missing %s; see --help", strings.Join(missing, ", "))
	}
	return nil
}

func within(flag string, value, low, high int64) error {
	switch {
	case value < low:
		return fmt.Errorf("--%s is %d; use %d or more", flag, value, low)
	case value > high:
		return fmt.Errorf("--%s is %d; use %d or less", flag, value, high)
	}
	return nil
}

// config gathers the client's properties. Kafka's flag takes several pairs, so all but its first come as args.
func (c *common) config(cmd *cobra.Command, args []string, clientID string) (client.Config, error) {
	if len(args) > 0 && len(c.pairs) == 0 {
		return client.Config{}, fmt.Errorf("unexpected argument %q; see --help", args[0])
	}
	properties, err := client.LoadProperties(c.configFile, append(c.pairs, args...))
	if err != nil {
		return client.Config{}, err
	}
	if c.bootstrap != "" {
		properties["bootstrap.servers"] = c.bootstrap
	}
	properties.Default("client.id", clientID)
	return client.Config{Properties: properties, Timeout: client.DefaultTimeout, Warnings: cmd.ErrOrStderr()}, nil
}

// text returns where Kafka's lines go, which under --json is out of the result's way.
func (c *common) text(cmd *cobra.Command) io.Writer {
	if c.json {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// An ending is the part of a JSON result that says whether the run was cut short.
type ending struct {
	Error string `json:"error,omitempty"`
}

func endedBy(err error) ending {
	if err == nil {
		return ending{}
	}
	return ending{err.Error()}
}

// finish prints the result of a run, which err may have cut short.
func (c *common) finish(cmd *cobra.Command, result any, text string, err error) error {
	if c.json {
		return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
	}
	_, writeErr := io.WriteString(cmd.OutOrStdout(), text)
	return errors.Join(err, writeErr)
}

// A volume is an amount of records moved in some time.
type volume struct {
	Records          int64   `json:"records"`
	Bytes            int64   `json:"bytes"`
	Seconds          float64 `json:"seconds"`
	RecordsPerSecond float64 `json:"records_per_second"`
	MBPerSecond      float64 `json:"mb_per_second"`
}

func newVolume(records, bytes int64, elapsed time.Duration) volume {
	v := volume{Records: records, Bytes: bytes, Seconds: elapsed.Seconds()}
	v.RecordsPerSecond, v.MBPerSecond = ratio(float64(records), v.Seconds), ratio(float64(bytes)/mebibyte, v.Seconds)
	return v
}

// ratio divides, and gives 0 where there is nothing to divide by.
func ratio(amount, per float64) float64 {
	if per <= 0 {
		return 0
	}
	return amount / per
}

func millis(count int64) time.Duration { return time.Duration(count) * time.Millisecond }
