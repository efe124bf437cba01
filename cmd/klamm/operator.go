package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

const operatorProgram = "klamm-operator"

func operatorCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "operator --cluster NAME",
		Short:              "Keep a cluster matching the resources in Kubernetes; runs " + operatorProgram,
		Example:            "  klamm operator --cluster events --command-config admin.properties\n  klamm operator --help",
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := findOperator()
			if err != nil {
				return err
			}
			return fmt.Errorf("running %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
		},
	}
}

// findOperator prefers the program beside this one, which is of the same release.
func findOperator() (string, error) {
	folder := "bin"
	if self, err := os.Executable(); err == nil {
		folder = filepath.Dir(self)
		if path, err := exec.LookPath(filepath.Join(folder, operatorProgram)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(operatorProgram)
	if err != nil {
		return "", fmt.Errorf("the operator is the program %s, which is neither beside klamm nor on PATH; "+
			"take it from the same release, or run this in the sources: go build -o %q ./cmd/%[1]s", operatorProgram, folder+"/")
	}
	return path, nil
}
