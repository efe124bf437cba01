// Klamm-operator keeps a cluster matching the KafkaTopic and KafkaUser resources in Kubernetes. It is a program of its
// own so that the broker links no Kubernetes library.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/operator"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) }) // a second Ctrl-C ends the process at once
	if err := command().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "klamm-operator:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var o operator.Options
	var machine string
	cmd := &cobra.Command{
		Use:           "klamm-operator --cluster NAME",
		Short:         "Keep a cluster matching the KafkaTopic and KafkaUser resources of a Kubernetes namespace",
		Example:       "  klamm-operator --cluster events --command-config admin.properties --protected-user CN=events-node",
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if machine != "" {
				return operator.PrintZone(cmd.Context(), o, machine, os.Stdout)
			}
			return operator.Run(cmd.Context(), o, os.Stderr)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Cluster, "cluster", "", "manage the resources whose label strimzi.io/cluster is this `NAME`")
	f.StringVar(&o.Namespace, "namespace", "", "the `NAMESPACE` to watch, in place of the pod's or the kubeconfig's")
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "a kubeconfig `FILE`, in place of KUBECONFIG or the pod's service account")
	f.StringVarP(&o.Bootstrap, "bootstrap-server", "b", "", "brokers to ask first, as `HOST:PORT,...`")
	f.StringVar(&o.CommandConfig, "command-config", "", "a `FILE` of Java client properties, for TLS and SASL")
	f.StringArrayVar(&o.ProtectedUsers, "protected-user", nil, "a `USER` that no resource may manage, such as a node's; may be repeated")
	f.StringVar(&o.Issuer, "issuer", "", "the `NAME` of the cert-manager issuer for users of type tls")
	f.StringVar(&o.IssuerKind, "issuer-kind", "Issuer", "that issuer's `KIND`: Issuer or ClusterIssuer")
	f.BoolVar(&o.DeleteTopics, "delete-topics", false, "delete a topic and its records when its resource is deleted")
	f.DurationVar(&o.Resync, "resync", 2*time.Minute, "the longest time between two comparisons of a resource with the cluster")
	f.StringVar(&o.HealthListener, "health-listener", "", "serve /healthz and /readyz at this `HOST:PORT`")
	f.StringVar(&machine, "zone-of", "", "only print the zone of this Kubernetes `NODE`, as the Helm chart's pods do")
	return cmd
}
