package promise

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands lists a program's commands and every flag that each takes, wherever that is declared.
func Commands(command *cobra.Command) []string {
	path := command.CommandPath()
	lines := []string{path}
	for _, alias := range command.Aliases {
		lines = append(lines, fmt.Sprintf("%s is also called %s", path, alias))
	}
	for _, child := range command.Commands() {
		lines = append(lines, Commands(child)...)
	}
	if command.HasSubCommands() {
		return lines
	}
	for _, flags := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s = %q", path, f.Name, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
			}
		})
	}
	return lines
}
