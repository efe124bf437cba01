package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// An outcome is what became of one topic or group of several.
type outcome struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	cause  error
}

func failed(name string, err error) outcome {
	return outcome{Name: name, Status: "failed", Error: err.Error(), cause: err}
}

// report prints every outcome, and returns the failures.
func (c *common) report(cmd *cobra.Command, outcomes []outcome) error {
	slices.SortFunc(outcomes, func(a, b outcome) int { return strings.Compare(a.Name, b.Name) })
	rows := table{{"NAME", "STATUS"}}
	var failures []error
	for _, each := range outcomes {
		rows = append(rows, []any{each.Name, each.Status})
		if each.Error != "" {
			failures = append(failures, reworded{each.Error, each.cause})
		}
	}
	return errors.Join(append(failures, c.print(cmd.OutOrStdout(), outcomes, rows.String()))...)
}
