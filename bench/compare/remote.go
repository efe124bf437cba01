package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/bench/internal/load"
	"github.com/klamm-io/klamm/bench/internal/report"
	"github.com/klamm-io/klamm/bench/internal/trial"
	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/config"
)

// tokenVariable holds the secret that agents ask for. A flag would show in the list of processes.
const tokenVariable = "COMPARE_AGENT_TOKEN"

type remoteFlags struct {
	bootstrap, rivalBootstrap, agents []string
	commandConfig                     string
}

func (f *remoteFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.bootstrap, "bootstrap", nil, "use a Klamm that is running at these `HOST:PORT,...`")
	flags.StringSliceVar(&f.rivalBootstrap, "rival-bootstrap", nil, "and a Kafka at these `HOST:PORT,...`")
	flags.StringSliceVar(&f.agents, "agents", nil, "make the load on the agents at these `HOST:PORT,...`")
	flags.StringVar(&f.commandConfig, "command-config", "", "a `FILE` of Java client properties, for TLS")
}

// aimAtRemote returns the cases that make sense on clusters whose settings are not ours to change.
func (f *runFlags) aimAtRemote(ctx context.Context, cases []workload.Case) ([]workload.Case, report.Setup, error) {
	setup := report.Setup{Hardware: "remote clusters; load from this host", Klamm: "Klamm at " + f.bootstrap[0]}
	if len(f.agents) > 0 {
		setup.Hardware = "remote clusters; load from " + strings.Join(f.agents, ", ")
	}
	encryption, err := readTLS(f.commandConfig)
	if err != nil {
		return nil, setup, err
	}
	target := load.Target{
		Bootstrap: f.bootstrap, TLS: encryption, Agents: f.agents, AgentToken: os.Getenv(tokenVariable),
	}
	f.Klamm.Remote, f.ClientConfig = target, f.commandConfig
	if target.Bootstrap = f.rivalBootstrap; len(f.rivalBootstrap) > 0 {
		f.Rival, setup.Rival = &trial.Contender{Remote: target, IsKafka: true}, "Kafka at "+f.rivalBootstrap[0]
	}
	setup.Method = f.method()
	cases = slices.DeleteFunc(cases, func(c workload.Case) bool {
		switch {
		case c.ACLs > 0:
			fmt.Fprintf(f.Progress, "Leaving out %s: it would change the cluster's ACLs.\n", c.Name)
		case c.TLS && encryption == nil:
			fmt.Fprintf(f.Progress, "Leaving out %s: it needs --command-config with security.protocol=SSL.\n", c.Name)
		default:
			return false
		}
		return true
	})
	if len(cases) == 0 {
		return nil, setup, errors.New("no case is left to run")
	}
	if slices.ContainsFunc(cases, func(c workload.Case) bool { return c.Tool != "" }) && !f.onlyKlamm {
		err = f.findKafka(ctx)
	}
	return cases, setup, err
}

// readTLS returns nil unless the file of client properties asks for TLS.
func readTLS(path string) (*tls.Config, error) {
	properties, err := client.LoadProperties(path, nil)
	if err != nil {
		return nil, err
	}
	security, err := config.ReadClient(properties)
	if err == nil && security.Mechanism != "" {
		err = errors.New("the load does not log in with SASL; use a listener with security.protocol SSL or PLAINTEXT")
	}
	if err != nil || security.TLS == nil {
		return nil, err
	}
	source, err := certs.Open(security.TLS, slog.Default())
	if err != nil {
		return nil, err
	}
	defer source.Close()
	// The source checks the name of one host. crypto/tls checks that of whichever broker is dialled.
	encryption := source.Client("")
	encryption.InsecureSkipVerify, encryption.VerifyConnection = false, nil
	return encryption, nil
}

func agentCommand() *cobra.Command {
	var address, commandConfig string
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Make load for a 'compare run --agents' on another host",
		Long: "Make load for a 'compare run --agents' on another host, until interrupted.\n" +
			"To listen beyond loopback, set " + tokenVariable + " to the same secret here and there.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			encryption, err := readTLS(commandConfig)
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Listening on", listener.Addr())
			options := load.AgentOptions{Token: os.Getenv(tokenVariable), TLS: encryption}
			return load.ServeAgent(cmd.Context(), listener, options)
		},
	}
	cmd.Flags().StringVar(&address, "listen", load.DefaultAgentAddress, "the `HOST:PORT` to listen on")
	cmd.Flags().StringVar(&commandConfig, "command-config", "", "a `FILE` of Java client properties, for TLS")
	return cmd
}
