// Klamm is a broker that speaks Apache Kafka's protocol, and its command line.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/node"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once. A second SIGTERM must not: wrappers such as timeout deliver it twice.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	os.Exit(cli.Execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "klamm",
		Short:         "A drop-in replacement for Apache Kafka in one binary",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, command.CommandPath())
	})
	root.AddCommand(serveCommand(), devCommand(), formatCommand(), metadataCommand(), quorumCommand(), operatorCommand(), versionCommand())
	root.AddCommand(cli.ConfigCommand(node.CheckCredentials), cli.DoctorCommand(node.UsedPaths))
	root.AddCommand(cli.Commands()...)
	return root
}
