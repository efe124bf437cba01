// Command compare measures Klamm beside Apache Kafka, and profiles it. See perf/README.md.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/bench/internal/perf"
)

func main() { os.Exit(perf.Main(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "compare",
		Short:         "Measure Klamm beside Apache Kafka",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(runCommand(), listCommand(), profileCommand(), agentCommand())
	return root
}
