package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/doctor"
)

// DoctorCommand needs no cluster. It is given what lists the directories that a node uses.
func DoctorCommand(usedPaths func(*config.Broker) []string) *cobra.Command {
	input, flags, noMeasure := config.Input{Environment: os.Environ()}, &common{}, false
	command := &cobra.Command{
		Use:   "doctor [server.properties]",
		Short: "Check this host and measure its disks, changing nothing",
		Long: `Check the kernel, the limits and the disks that a node with these settings would use. The settings are read as serve
reads them. Each disk is measured for about 4 s at most, with up to 512 MiB in a file that has no name.
The exit code is 0 if there are notices at most, 3 if there is a warning, and 1 if the settings are refused.`,
		Example: `  klamm doctor /etc/klamm/server.properties
  klamm doctor --override log.dirs=/srv/klamm2 --no-measure --json`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneName("name one settings file, or none")(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				input.File = args[0]
			}
			settings, err := config.Load(input)
			if err != nil {
				return err
			}
			host, err := doctor.ThisHost(command.Context(), input.File)
			if err != nil {
				return err
			}
			options := doctor.Options{Settings: settings.Broker, Dirs: usedPaths(settings.Broker)}
			if !noMeasure {
				options.Budget = doctor.DefaultBudget
			}
			report, err := doctor.Examine(command.Context(), host, options)
			if err != nil {
				return err
			}
			warnings := int64(report.Count(doctor.Warning))
			if err := flags.print(command.OutOrStdout(), report, doctorText(report)); err != nil || warnings == 0 {
				return err
			}
			return foundProblems(fmt.Errorf("the host has %s", counted(warnings, "warning")))
		},
	}
	command.Flags().StringArrayVar(&input.Overrides, "override", nil, "a setting as `key=value`; may be repeated")
	command.Flags().BoolVar(&noMeasure, "no-measure", false, "do not measure the disks, and so write nothing at all")
	command.Flags().BoolVar(&flags.json, "json", false, "print JSON")
	return command
}

func doctorText(report *doctor.Report) string {
	rows := table{{"CHECK", "OF", "VERDICT", "VALUE"}}
	var remedies strings.Builder
	for _, f := range report.Findings {
		rows = append(rows, []any{f.Check, cmp.Or(f.Subject, "-"), f.Verdict, f.Value})
		if f.Remedy != "" {
			what := strings.TrimSuffix(f.Check+" of "+f.Subject, " of ")
			fmt.Fprintf(&remedies, "%-8s %s\n", strings.ToUpper(string(f.Verdict)), printable(what+": "+f.Remedy, ""))
		}
	}
	return fmt.Sprintf("%s\n%s%d ok, %s, %s, %d unknown.\n", rows, &remedies, report.Count(doctor.OK),
		counted(int64(report.Count(doctor.Notice)), "notice"), counted(int64(report.Count(doctor.Warning)), "warning"),
		report.Count(doctor.Unknown))
}
