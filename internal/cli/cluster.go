package cli

import "github.com/spf13/cobra"

func clusterCommand() *cobra.Command {
	cmd, flags := commandGroup("cluster", "Inspect, configure and look after a cluster")
	cmd.AddCommand(clusterDescribeCommand(flags), clusterConfigCommand(flags), logDirsCommand(flags), logLevelCommand(flags),
		connectionsCommand(flags), unregisterCommand(flags), addVoterCommand(flags), removeVoterCommand(flags))
	cmd.AddCommand(balanceCommand(flags), drainCommand(flags))
	cmd.AddCommand(healthCommand(flags), canStopCommand(flags), upgradeCommand(flags))
	return cmd
}
