package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func exactArgs(count int, advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("%s: %s", advice, cmd.UseLine())
		}
		return nil
	}
}

// oneName takes an empty argument, such as an unset shell variable, for a missing one.
func oneName(advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			args = nil
		}
		return exactArgs(1, advice)(cmd, args)
	}
}

func someArgs(advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || slices.Contains(args, "") {
			return fmt.Errorf("%s: %s", advice, cmd.UseLine())
		}
		return nil
	}
}

func someTopics(cmd *cobra.Command, args []string) error { return someArgs("name a topic")(cmd, args) }

func oneTopic(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("name one topic, not %d: %s", len(args), cmd.UseLine())
	}
	return someTopics(cmd, args)
}

func parseID(what, text string) (int32, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a %s; use a number from 0 to 2147483647", text, what)
	}
	return int32(id), nil
}

// distinct drops repeats, which a broker would refuse.
func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
