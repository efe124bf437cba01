package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
)

func quorumCommand() *cobra.Command {
	return cli.Group("quorum", "Repair the quorum of controllers", recoverCommand())
}

func recoverCommand() *cobra.Command {
	var from string
	var execute bool
	command := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild a lost quorum from one controller or a backup",
		Long: "Make a stopped controller the only voter of a new quorum, with its own metadata or that of a backup. Use it\n" +
			"only when most voters have lost their metadata for good, and stop every node first. Without --execute it\n" +
			"only says what it would do.",
		Example: "  klamm quorum recover -c server.properties\n" +
			"  klamm quorum recover -c server.properties --from cluster.backup --execute",
		Args: cobra.NoArgs,
	}
	input := settingsFlags(command)
	command.Flags().StringVar(&from, "from", "", "a `file` from 'klamm metadata backup', in place of the node's own log")
	command.Flags().BoolVar(&execute, "execute", false, "carry the plan out")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return recoverQuorum(command.OutOrStdout(), *input, from, execute)
	}
	return command
}

func recoverQuorum(w io.Writer, input config.Input, from string, execute bool) (err error) {
	settings, err := config.Load(input)
	if err != nil {
		return err
	}
	var backup *node.Backup
	if from != "" {
		if backup, err = readBackup(from); err != nil {
			return err
		}
	}
	plan, err := node.PlanRecovery(disk.OS{}, settings.Broker, backup)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plan.Close()) }()
	describePlan(w, plan, settings.Broker.NodeID, from)
	if !execute {
		fmt.Fprintln(w, "\nNothing has been changed. Stop every node, then run this again with --execute.")
		return nil
	}
	if err := plan.Execute(); err != nil {
		return err
	}
	fmt.Fprint(w, "\nRecovered. Next:\n"+
		"  1. On every other controller, move the directory \"metadata\" out of metadata.log.dir. Keep all else.\n"+
		"  2. Start this node, then the others.\n"+
		"  3. Static voters get their votes back by themselves. Add dynamic ones with 'klamm cluster add-voter'.\n")
	return nil
}

func describePlan(w io.Writer, plan *node.Recovery, nodeID int32, from string) {
	if from == "" {
		fmt.Fprintf(w, "Source: the log in %s: %s.\n", plan.MetadataPath(), summary(plan.Source.Image))
	} else {
		fmt.Fprintf(w, "Source: %s, taken %s: %s.\n", from, plan.Source.Taken.Format(time.RFC3339), summary(plan.Source.Image))
	}
	if plan.Own != nil && plan.Own.Image.Index > plan.Source.Image.Index {
		fmt.Fprintf(w, "Warning: this node's own log is newer (%s). Leave out --from to use it.\n", summary(plan.Own.Image))
	}
	fmt.Fprintf(w, "Plan:\n  Node %d becomes the only voter of a new quorum, which refuses the old one's members.\n", nodeID)
	fmt.Fprint(w, "  Changes of metadata after the source are lost. Brokers set aside, and do not delete, the files of\n"+
		"  partitions that it does not give them.\n"+
		"  Each partition waits for all of its replicas, and elects the one with the longest log.\n")
	if plan.Own != nil {
		fmt.Fprintf(w, "  The node's present metadata is kept in %s.\n", plan.Saved)
	}
}
