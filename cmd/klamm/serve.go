package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/web/profiles"
	"github.com/klamm-io/klamm/netio"
)

func serveCommand() *cobra.Command {
	input := config.Input{Environment: os.Environ()}
	command := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run a broker, a controller or both",
		Long: "Run a node until SIGTERM or SIGINT. Settings come from the file, then KAFKA_* variables, then --override.\n" +
			"With none, it keeps its data in ./data and listens on 127.0.0.1:9092.",
		Example: "  klamm serve\n  klamm serve server.properties --override log.dirs=/var/lib/klamm",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("serve takes one settings file, and %q follows it; give a setting as --override key=value",
					args[1])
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
	overrideFlag(command, &input)
	return command
}

func serve(command *cobra.Command, input config.Input) error {
	input.MemoryLimit = limitMemory()
	settings, err := config.Load(input)
	if err != nil {
		return err
	}
	leaveProcessorSpare(netio.LoopCount(settings.Broker))
	signal.Ignore(syscall.SIGPIPE) // the node must outlive whatever reads its log
	ctx := command.Context()
	systemd := &notifier{log: command.ErrOrStderr()}
	systemd.starting("")
	running, err := node.Start(ctx, node.Options{
		Settings: settings, Files: disk.OS{}, Log: command.ErrOrStderr(), Profiles: profiles.Serve, Waiting: systemd.starting,
	})
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	go returnGarbage(ctx)
	greet(command.OutOrStdout(), running, settings.Broker)
	if settings.Broker.InImage {
		announceAsKafka(command.OutOrStdout(), settings.Broker)
	}
	return running.CloseAfter(systemd.attend(ctx, running))
}

// unlessInterrupted drops an error that only says that the program was told to stop.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

// greet is for people, and goes to standard output. With JSON logs nobody is watching.
func greet(w io.Writer, running *node.Node, settings *config.Broker) {
	if settings.LogJSON {
		return
	}
	fmt.Fprintf(w, "Klamm %s is ready.\n", version())
	fmt.Fprintf(w, "  Data:      %s\n", strings.Join(node.UsedPaths(settings), ", "))
	for _, listener := range slices.Concat(running.Listeners(), running.ControllerListeners()) {
		fmt.Fprintf(w, "  Listener:  %s on %s, advertised as %s\n", listener.Name, listener.Bound, listener.Advertised)
	}
	if address := running.HTTPAddress(); address != "" {
		root := "http://" + address
		if settings.Security.HTTP.TLS != nil {
			root = "https://" + address
		}
		fmt.Fprintf(w, "  Metrics:   %s/metrics\n", root)
		if settings.IsBroker && settings.Security.Console.Mode != config.ConsoleOff {
			fmt.Fprintf(w, "  Console:   %s/console/\n", root)
		}
	}
	if settings.IsBroker {
		suggest(w, running.Listeners()[0].Advertised)
	}
}

func suggest(w io.Writer, bootstrap string) {
	fmt.Fprintf(w, "  Try:       echo hello | %s produce greetings -b %s\n", os.Args[0], bootstrap)
}
