package broker

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Command is a program to run. It inherits no variable that would configure a broker.
type Command struct {
	Args  []string
	Env   []string
	Dir   string
	Stdin string
	// Input, if set, replaces Stdin.
	Input *os.File
	// Log, if set, takes both output streams. Unlike Stdout, it holds a line as soon as the process has written it.
	Log *os.File
}

// Process is a running or finished command.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start starts the command. A test that fails shows what it wrote to standard error.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.Command(c.Args[0], c.Args[1:]...), exited: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "KAFKA_") || strings.HasPrefix(variable, "CLUSTER_ID=")
	})
	p.command.Env, p.command.Dir, p.command.SysProcAttr = slices.Concat(inherited, c.Env), c.Dir, diesWithParent()
	p.command.Stdin, p.command.Stdout, p.command.Stderr = strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	if c.Input != nil {
		p.command.Stdin = c.Input
	}
	if c.Log != nil {
		p.command.Stdout, p.command.Stderr = c.Log, c.Log
	}
	Must(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.command.Process.Kill() // it may have ended
		<-p.exited
		ForbidPanics(t, p.command.String(), p.Stderr())
		if t.Failed() && p.Stderr() != "" {
			t.Logf("%s wrote:\n%s", p.command, p.Stderr())
		}
	})
	return p
}

// ForbidPanics fails a test whose broker has logged a panic from which it recovered. Its clients may just have retried.
func ForbidPanics(t testing.TB, source, log string) {
	t.Helper()
	if _, rest, found := strings.Cut(log, "a bug in the broker"); found {
		t.Errorf("%s tells of a bug in the broker%.4000s", source, rest)
	}
}

// Run runs a command that must succeed, and returns its standard output.
func (c Command) Run(t testing.TB) string {
	t.Helper()
	p := c.Start(t)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s exited with %d:\n%s", p.command, code, p.Stdout())
	}
	return p.Stdout()
}

// ID is the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Stdout is what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// AwaitOutput returns once the process has written the text to either stream, and fails if it ends without.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	written := func() bool { return strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text) }
	Await(p.t, text, func() bool { return p.Exited() || written() })
	if !written() {
		p.t.Fatalf("%s exited with %d before it wrote %q", p.command, p.Wait(), text)
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	Await(p.t, "the end of "+p.command.String(), p.Exited)
	return p.command.ProcessState.ExitCode()
}

// Signal signals a process that must still be running.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	Must(p.t, p.command.Process.Signal(signal))
}

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// End signals a process that may have ended by itself, and returns once it is gone.
func (p *Process) End(signal syscall.Signal) {
	p.t.Helper()
	_ = p.command.Process.Signal(signal)
	p.Wait()
}

// Stop sends SIGTERM and expects a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("exit code after SIGTERM: %d", code)
	}
}
