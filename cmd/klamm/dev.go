package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/web/profiles"
)

func devCommand() *cobra.Command {
	options := local.Options{Profiles: profiles.Serve}
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster on this machine",
		Long: "Run a cluster in one process, on 127.0.0.1, until SIGTERM or SIGINT. New topics get three replicas if\n" +
			"there are that many brokers. Controller listeners start 100 above --port, and HTTP listeners 200 above.",
		Example: "  klamm dev --brokers 3\n  klamm dev --dir ./cluster --override num.partitions=6",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return dev(command, options) },
	}
	flags := command.Flags()
	flags.IntVar(&options.Brokers, "brokers", 3, "how many brokers to run")
	flags.IntVar(&options.Port, "port", 9092, "the first broker's port, which the others follow; 0 picks free ones")
	flags.StringVar(&options.Dir, "dir", "", "keep the data in this `directory`; without it, the data goes at the end")
	flags.StringArrayVar(&options.Overrides, "override", nil, "a setting of every node as `key=value`; may be repeated")
	return command
}

func dev(command *cobra.Command, options local.Options) (err error) {
	data := options.Dir
	if options.Dir == "" {
		if options.Dir, err = os.MkdirTemp("", "klamm-dev-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(options.Dir)) }()
		data = options.Dir + " (removed at the end; --dir keeps it)"
	}
	options.Log, options.Overrides = command.ErrOrStderr(), append(local.Defaults(options.Brokers), options.Overrides...)
	cluster, err := local.New(options)
	if err != nil {
		return fmt.Errorf("%w (see --brokers, --port and --dir)", err)
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	leaveProcessorSpare(options.Brokers)
	if err := cluster.Start(command.Context(), cluster.IDs()...); err != nil {
		return unlessInterrupted(command.Context(), err)
	}
	greetCluster(command.OutOrStdout(), cluster, data)
	return awaitFailure(command.Context(), cluster)
}

func greetCluster(w io.Writer, cluster *local.Cluster, data string) {
	fmt.Fprintf(w, "Klamm %s is ready.\n", version())
	fmt.Fprintf(w, "  Data:      %s\n", data)
	for _, id := range cluster.IDs() {
		fmt.Fprintf(w, "  %-10s %s, metrics at http://%s/metrics\n",
			fmt.Sprintf("Broker %d:", id), cluster.Address(id), cluster.Node(id).HTTPAddress())
	}
	fmt.Fprintf(w, "  Console:   http://%s/console/\n", cluster.Node(1).HTTPAddress())
	fmt.Fprintf(w, "  Bootstrap: %s\n", strings.Join(cluster.Addresses(), ","))
	suggest(w, cluster.Address(1))
}

// awaitFailure returns nil if the context ends first.
func awaitFailure(ctx context.Context, cluster *local.Cluster) error {
	watching, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, id := range cluster.IDs() {
		failed := cluster.Node(id).Failed() // here, since a closed cluster has no nodes
		go func() {
			select {
			case err := <-failed:
				fail(fmt.Errorf("node %d: %w", id, err))
			case <-watching.Done():
			}
		}()
	}
	<-watching.Done()
	return unlessInterrupted(ctx, context.Cause(watching))
}
