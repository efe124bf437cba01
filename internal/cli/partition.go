package cli

import "github.com/spf13/cobra"

func partitionCommand() *cobra.Command {
	cmd, flags := commandGroup("partition", "List, move and repair partitions")
	cmd.AddCommand(partitionListCommand(flags), producersCommand(flags), electCommand(flags), recoverCommand(flags),
		moveCommand(flags), movesCommand(flags), cancelCommand(flags), moveDirCommand(flags))
	return cmd
}
