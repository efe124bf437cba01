package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const maxAnswerBytes = 1024

// confirm asks a question on standard error, and fails unless standard input says yes. It names the cluster, which
// a profile may have chosen.
func confirm(cmd *cobra.Command, cluster *client.Client, question string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "This is the cluster at %s.\n%s [y/N] ", printable(cluster.Bootstrap(), ""), question)
	line, err := readInput(cmd.Context(), func() (string, error) {
		line, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), maxAnswerBytes)).ReadString('\n')
		return line, nil
	})
	if answer := strings.ToLower(strings.TrimSpace(line)); err == nil && answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer yes, or pass --yes")
	}
	return err
}

// readInput leaves a read behind if ctx ends first, since that of a pipe or a terminal cannot be interrupted.
func readInput[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var input T
	done := make(chan error, 1)
	go func() {
		var err error
		input, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case err := <-done:
		return input, err
	}
}
