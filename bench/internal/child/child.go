// Package child runs programs that end with this one, and measures them.
package child

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// tailLines is how much of a failed program's output goes into an error.
const tailLines = 12

// A Process is a running program.
type Process struct {
	command *exec.Cmd
	ended   chan struct{}
	err     error
}

// Start starts a command that Kill ends. On Linux it also ends when this program is killed.
func Start(command *exec.Cmd) (*Process, error) {
	command.SysProcAttr = attributes()
	p, started := &Process{command: command, ended: make(chan struct{})}, make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		if started <- err; err == nil {
			p.err = command.Wait()
		}
		close(p.ended)
	}()
	return p, <-started
}

// Ended is closed when the program has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Wait returns how the program ended.
func (p *Process) Wait() error {
	<-p.ended
	return p.err
}

// Kill ends the program, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.ended
}

// Output runs a program to its end, and returns all that it printed.
func Output(ctx context.Context, line ...string) (string, error) {
	var output bytes.Buffer
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Stdout, command.Stderr = &output, &output
	process, err := Start(command)
	if err != nil {
		return "", err
	}
	if err := process.Wait(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(line[0]), err, Tail(output.String()))
	}
	return strings.TrimSpace(output.String()), nil
}

// Tail returns the last lines of a program's output.
func Tail(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(len(lines)-tailLines, 0):], "\n")
}
