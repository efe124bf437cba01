package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/netio"
)

func serveCommand() *cobra.Command {
	input := config.Input{Environment: os.Environ()}
	command := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run a broker",
		Long: "Run a broker until SIGTERM or SIGINT. Settings come from the file, then KAFKA_* variables, then --override.\n" +
			"With none, it keeps its data in ./data and listens on 127.0.0.1:9092.",
		Example: "  klamm serve\n  klamm serve server.properties --override log.dirs=/var/lib/klamm",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("serve takes one settings file, and %q follows it; give a setting as --override key=value", args[1])
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				input.File = args[0]
			}
			return serve(command, input)
		},
	}
	command.Flags().StringArrayVar(&input.Overrides, "override", nil, "a setting as `key=value`; may be repeated")
	return command
}

func serve(command *cobra.Command, input config.Input) error {
	settings, err := config.Load(input)
	if err != nil {
		return err
	}
	// A busy event loop starves every other goroutine's sockets unless there is a processor to spare.
	if loops := netio.LoopCount(settings.Broker); runtime.GOMAXPROCS(0) <= loops {
		runtime.GOMAXPROCS(loops + 1)
	}
	signal.Ignore(syscall.SIGPIPE) // the node must outlive whatever reads its log
	ctx := command.Context()
	running, err := node.Start(ctx, node.Options{Settings: settings, Files: disk.OS{}, Log: command.ErrOrStderr()})
	if err != nil && ctx.Err() != nil {
		return nil // told to stop while starting
	}
	if err != nil {
		return err
	}
	greet(command.OutOrStdout(), running, settings.Broker)
	select {
	case <-ctx.Done():
	case err = <-running.Failed():
	}
	return errors.Join(err, running.Close())
}

// greet is for people, and goes to standard output. With JSON logs nobody is watching.
func greet(w io.Writer, running *node.Node, settings *config.Broker) {
	if settings.LogJSON {
		return
	}
	fmt.Fprintf(w, "Klamm %s is ready.\n", version())
	fmt.Fprintf(w, "  Data:      %s\n", strings.Join(settings.LogDirs, ", "))
	for _, listener := range running.Listeners() {
		fmt.Fprintf(w, "  Listener:  %s on %s, advertised as %s\n", listener.Name, listener.Bound, listener.Advertised)
	}
	if address := running.HTTPAddress(); address != "" {
		fmt.Fprintf(w, "  Metrics:   http://%s/metrics\n", address)
	}
	program, bootstrap := os.Args[0], running.Listeners()[0].Advertised
	fmt.Fprintf(w, "  Try:       echo hello | %s produce greetings -b %s\n", program, bootstrap)
}
